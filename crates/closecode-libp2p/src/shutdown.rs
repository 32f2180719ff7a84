//! Tells every peer that the node is going down.

use std::{sync::Arc, time::Duration};

use closecode::CloseCode;
use futures::future::join_all;
use tokio::{task::JoinHandle, time::timeout};

use crate::{
    link::Verdict,
    node::{Entry, Node},
};

/// How long direct connections stay open for the relayed ones, whose codes travel on them.
const RELAYED_HEAD_START: Duration = Duration::from_millis(500);
/// How long the codes get once the data has been given up.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// Starts to close every connection. If some must wait, it returns the task that closes those.
pub(crate) fn begin(node: &Arc<Node>, message: &str) -> Option<JoinHandle<()>> {
    let verdict = node.stop_admitting(Verdict::new(CloseCode::SHUTDOWN, message));
    let (relayed, direct): (Vec<_>, _) = node.entries().into_iter().partition(|e| e.is_relayed);
    let close = {
        let node = node.clone();
        move |entries: &[Entry]| {
            for entry in entries {
                node.close(entry.link.id, &verdict);
            }
        }
    };

    close(&relayed);
    let relayed: Vec<_> = relayed.iter().filter_map(|entry| entry.link.session()).collect();
    let Some(runtime) = relayed.first().map(|session| session.runtime.clone()) else {
        close(&direct);
        return None;
    };
    Some(runtime.spawn(async move {
        let flushed = join_all(relayed.iter().map(|session| session.flushed()));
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
        node.common.closing.closed().await;
    };
    if timeout(node.shutdown_timeout, graceful).await.is_ok() {
        return;
    }
    node.common.closing.send_replace(true);
    let verdict = node.stop_admitting(Verdict::new(CloseCode::SHUTDOWN, message));
    for entry in node.entries() {
        node.close(entry.link.id, &verdict);
    }
    let _ = timeout(LAST_CHANCE, node.common.closing.closed()).await;
}
