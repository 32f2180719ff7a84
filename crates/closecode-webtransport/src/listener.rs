//! Answers callers in the background, and queues the sessions that come of it.

use closecode::{CloseCode, Connection as _};
use quinn::Incoming;
use tokio::{
    select,
    sync::{Mutex, mpsc},
};
use tracing::debug;

use crate::{Config, Connection, handshake};

/// The most places in the backlog that go to callers who have not proved their address.
const UNPROVEN_PLACES: usize = 100;

#[derive(Debug)]
pub(crate) struct Listener(Mutex<mpsc::Receiver<Queued>>);

impl Listener {
    pub(crate) fn spawn(endpoint: quinn::Endpoint, config: Config) -> Self {
        let (queue, queued) = mpsc::channel(config.backlog.get().into());
        tokio::spawn(async move {
            while let Some(caller) = select! {
                caller = endpoint.accept() => caller,
                () = queue.closed() => None,
            } {
                if endpoint.open_connections() < config.max_connections {
                    answer(caller, &queue, &config);
                } else {
                    debug!(peer = %caller.remote_address(), "refused: too many connections");
                    caller.refuse();
                }
            }
            // Sessions that live on keep the socket open, and quinn would go on queueing callers.
            endpoint.set_server_config(None);
        });
        Self(Mutex::new(queued))
    }

    pub(crate) async fn accept(&self) -> Option<Connection> {
        self.0.lock().await.recv().await?.0.take()
    }
}

fn answer(caller: Incoming, queue: &mpsc::Sender<Queued>, config: &Config) {
    let peer = caller.remote_address();
    let taken = queue.max_capacity() - queue.capacity();
    let is_crowded = taken >= queue.max_capacity().div_ceil(2).min(UNPROVEN_PLACES);
    if is_crowded && !caller.remote_address_validated() {
        // This cannot fail for a caller that is not validated.
        return drop(caller.retry());
    }
    // Reserved now, so that a session that was granted never finds the queue full.
    let Ok(place) = queue.clone().try_reserve_owned() else {
        debug!(%peer, "refused: the backlog is full");
        return caller.refuse();
    };
    // quinn's error can quote the peer, so it is not logged.
    let Ok(connecting) = caller.accept() else { return debug!(%peer, "bad first packet") };

    let config = config.clone();
    tokio::spawn(async move {
        match handshake::answer(connecting, &config).await {
            Ok(connection) => drop(place.send(Queued(Some(connection)))),
            Err(reason) => debug!(%peer, %reason, "no session"),
        }
    });
}

/// Tells the peer if the endpoint is dropped before anyone accepts the session.
#[derive(Debug)]
struct Queued(Option<Connection>);

impl Drop for Queued {
    fn drop(&mut self) {
        if let Some(connection) = &self.0 {
            // This fails only for a code that cannot be sent.
            let _ = connection.abort(CloseCode::SHUTDOWN, "");
        }
    }
}
