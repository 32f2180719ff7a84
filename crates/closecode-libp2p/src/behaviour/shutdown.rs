//! Tells every peer that the node is going down.

use std::{sync::Arc, time::Duration};

use closecode::CloseCode;
use futures::future::join_all;
use tokio::{task::JoinHandle, time::timeout};

use super::node::{Entry, Node};
use crate::connection::CloseReason;

/// How long direct connections stay open for the relayed ones, whose codes travel on them.
const RELAYED_HEAD_START: Duration = Duration::from_millis(500);
/// How long the codes get once the data has been given up.
const ABORT_TIMEOUT: Duration = Duration::from_secs(1);

/// Starts to close every connection. If some must wait, it returns the task that closes those.
pub(crate) fn begin(node: &Arc<Node>, message: &str) -> Option<JoinHandle<()>> {
    let reason = node.stop_admitting(CloseReason::new(CloseCode::SHUTDOWN, message));
    let (relayed, direct): (Vec<_>, _) = node.entries().into_iter().partition(|e| e.is_relayed);
    let close = {
        let node = node.clone();
        move |entries: &[Entry]| {
            for entry in entries {
                node.close(entry.connection.id, &reason);
            }
        }
    };

    close(&relayed);
    let relayed: Vec<_> = relayed.iter().filter_map(|entry| entry.connection.muxed()).collect();
    let Some(runtime) = relayed.first().map(|muxed| muxed.runtime.clone()) else {
        close(&direct);
        return None;
    };
    Some(runtime.spawn(async move {
        let flushed = join_all(relayed.iter().map(|muxed| muxed.flushed()));
        let _ = timeout(RELAYED_HEAD_START, flushed).await;
        close(&direct);
    }))
}

pub(crate) async fn run(node: &Arc<Node>, message: &str) {
    let rest = begin(node, message);
    let graceful = async {
        if let Some(rest) = rest {
            let _ = rest.await;
        }
        node.shared.closing.closed().await;
    };
    if timeout(node.shutdown_timeout, graceful).await.is_ok() {
        return;
    }
    node.shared.closing.send_replace(true);
    let reason = node.stop_admitting(CloseReason::new(CloseCode::SHUTDOWN, message));
    for entry in node.entries() {
        node.close(entry.connection.id, &reason);
    }
    let _ = timeout(ABORT_TIMEOUT, node.shared.closing.closed()).await;
}
