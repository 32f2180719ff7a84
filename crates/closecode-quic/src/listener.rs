//! Runs incoming handshakes in the background, and queues the connections that come of them.

use std::{pin::pin, sync::Arc};

use closecode::{CloseCode, Connection as _};
use futures::future::{Either, select};
use quinn::Incoming;
use tokio::sync::{Mutex, mpsc};
use tracing::debug;

use crate::{Config, Connection, endpoint::canonical, handshake::Handshake, tap::Taps};

/// The places that callers get without proving their address. A handshake takes about 55 KB.
const UNPROVEN_PLACES: usize = 100;

#[derive(Debug)]
pub(crate) struct Listener(Mutex<mpsc::Receiver<Unclaimed>>);

impl Listener {
    pub(crate) fn spawn(endpoint: quinn::Endpoint, taps: Arc<Taps>, config: Config) -> Self {
        let (queue, queued) = mpsc::channel(config.backlog.get().into());
        tokio::spawn(async move {
            while let Either::Right((Some(incoming), _)) =
                select(pin!(queue.closed()), pin!(endpoint.accept())).await
            {
                answer(incoming, &queue, &taps, &config);
            }
            // Connections that live on keep the socket open. quinn would go on queueing callers.
            endpoint.set_server_config(None);
        });
        Self(Mutex::new(queued))
    }

    pub(crate) async fn accept(&self) -> Option<Connection> {
        self.0.lock().await.recv().await?.0.take()
    }
}

fn answer(incoming: Incoming, queue: &mpsc::Sender<Unclaimed>, taps: &Arc<Taps>, config: &Config) {
    let peer = canonical(incoming.remote_address());
    let taken = queue.max_capacity() - queue.capacity();
    if taken >= UNPROVEN_PLACES.min(queue.max_capacity().div_ceil(2))
        && !incoming.remote_address_validated()
    {
        // quinn can always retry a caller that is not validated; if not, the drop would refuse it.
        let _ = incoming.retry();
        return;
    }

    // The place is taken before the handshake, so that a finished one never finds the queue full.
    let Ok(place) = queue.clone().try_reserve_owned() else {
        debug!(%peer, "refused: the backlog is full");
        return incoming.refuse();
    };
    if !(config.admit)(peer) {
        debug!(%peer, "refused: not admitted");
        return incoming.refuse();
    }
    let handshake = match Handshake::answer(taps, incoming, config) {
        Ok(handshake) => handshake,
        Err(reason) => return debug!(%peer, %reason, "handshake failed"),
    };

    let config = config.clone();
    tokio::spawn(async move {
        match handshake.finish(&config).await {
            Ok(connection) => drop(place.send(Unclaimed(Some(connection)))),
            Err(reason) => debug!(%peer, %reason, "handshake failed"),
        }
    });
}

/// A connection in the queue. If the endpoint is dropped before anyone takes it, the peer is told.
#[derive(Debug)]
struct Unclaimed(Option<Connection>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        if let Some(connection) = &self.0 {
            // This fails only for a code that cannot be sent.
            let _ = connection.abort(CloseCode::SHUTDOWN, "");
        }
    }
}
