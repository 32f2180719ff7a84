//! Runs incoming handshakes in the background, and queues the connections that come of them.

mod receiver;

use std::{future::pending, io, net::SocketAddr, pin::pin};

use closecode::{
    CloseCode, CloseInfo, Connection, Error, Origin,
    eviction::{Entry, Pool},
};
use futures_util::future::{Either, select};
use quinn::Incoming;
use tokio::sync::{Semaphore, mpsc};

use self::receiver::SharedReceiver;
use crate::{handshake::refuse, udp::canonical};

/// How many handshakes may start before addresses are validated (RFC 9000, section 8.1).
/// A handshake takes about 65 KB.
const MAX_UNVALIDATED: usize = 100;

/// The refusals that wait to be read. Further ones are dropped.
const REFUSALS: usize = 64;

/// A client whose handshake one of the ends turned down.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The client's address, which may be forged if the handshake ended early.
    pub remote_addr: SocketAddr,
    /// Who turned it down and why.
    pub info: CloseInfo,
}

/// Whether `incoming` must answer a Retry before it enters the backlog, so that forged
/// addresses cannot fill it.
pub fn needs_address_validation(incoming: &Incoming, taken: usize, backlog: usize) -> bool {
    taken >= MAX_UNVALIDATED.min(backlog.div_ceil(2)) && !incoming.remote_address_validated()
}

/// The queue of an endpoint's clients. Dropping it stops the listening.
#[derive(Debug)]
pub struct Listener<C: Connection>(Option<Queues<C>>);

#[derive(Debug)]
struct Queues<C: Connection> {
    connections: SharedReceiver<Unclaimed<C>>,
    refusals: SharedReceiver<Refusal>,
}

impl<C: Connection + 'static> Listener<C> {
    /// That of an endpoint that only dials.
    pub fn none() -> Self {
        Self(None)
    }

    /// Gives each client that finds room to `answer`, which refuses it or starts its handshake.
    /// In a full backlog, a handshake of an address that has more of them makes room.
    pub fn spawn<H>(
        endpoint: quinn::Endpoint,
        backlog: usize,
        answer: impl Fn(Incoming) -> Result<H, Error> + Send + 'static,
    ) -> Self
    where
        H: Future<Output = Result<C, Error>> + Send + 'static,
    {
        let (queue, queued) = mpsc::channel(backlog.clamp(1, Semaphore::MAX_PERMITS));
        let (refusals, refused) = mpsc::channel(REFUSALS);
        let handshakes = Pool::new(backlog);
        tokio::spawn(async move {
            while let Either::Right((Some(incoming), _)) =
                select(pin!(queue.closed()), pin!(endpoint.accept())).await
            {
                let taken = queue.max_capacity() - queue.capacity();
                if needs_address_validation(&incoming, taken, backlog) {
                    // This cannot fail for a client that is not validated.
                    let _ = incoming.retry();
                    continue;
                }
                let peer = canonical(incoming.remote_address());
                // Taken before the handshake, so that a finished one never finds the queue full.
                let free = queue.clone().try_reserve_owned().ok().filter(|_| taken < backlog);
                let started = match free.is_some() || handshakes.can_evict_for(peer.ip()) {
                    true => answer(incoming),
                    false => Err(refuse(incoming, "the backlog is full")),
                };
                match started {
                    Ok(handshake) => {
                        // Only now, so that nobody is evicted for a client that `answer` refuses.
                        // If the others have left meanwhile, their permits may be free.
                        let permit = free
                            .or_else(|| handshakes.evict_for(peer.ip()))
                            .or_else(|| queue.clone().try_reserve_owned().ok());
                        let Some(permit) = permit else { continue };
                        let entry = handshakes.insert(peer.ip(), permit);
                        tokio::spawn(finish(handshake, entry, peer, refusals.clone()));
                    }
                    Err(reason) => {
                        tracing::debug!(%peer, %reason, "handshake failed");
                        report(&refusals, peer, reason);
                    }
                }
            }
            // Connections that live on keep the socket open, and quinn would go on queueing clients.
            endpoint.set_server_config(None);
        });
        Self(Some(Queues {
            connections: SharedReceiver::new(queued),
            refusals: SharedReceiver::new(refused),
        }))
    }

    /// Waits for the next connection. Cancel-safe.
    ///
    /// # Errors
    ///
    /// If the endpoint does not listen, or no longer can.
    pub async fn accept(&self) -> Result<C, Error> {
        let next = async { self.0.as_ref()?.connections.recv().await?.0.take() };
        next.await.ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotConnected, "the endpoint is not listening").into()
        })
    }

    /// Waits for the next refusal; for ever, if the endpoint does not listen. Cancel-safe.
    pub async fn refused(&self) -> Refusal {
        let next = async { self.0.as_ref()?.refusals.recv().await };
        let Some(refusal) = next.await else { return pending().await };
        refusal
    }
}

async fn finish<C: Connection>(
    handshake: impl Future<Output = Result<C, Error>>,
    entry: Entry<mpsc::OwnedPermit<Unclaimed<C>>>,
    peer: SocketAddr,
    refusals: mpsc::Sender<Refusal>,
) {
    match (entry.run(handshake).await, entry.leave()) {
        // The listener is gone. In its queue, the connection would wait for the slowest handshake.
        (Some(Ok(connection)), _) if refusals.is_closed() => drop(Unclaimed(Some(connection))),
        (Some(Ok(connection)), Some(permit)) => drop(permit.send(Unclaimed(Some(connection)))),
        // It was evicted just as it finished. This fails only for a code that cannot be sent.
        (Some(Ok(connection)), None) => drop(connection.abort(CloseCode::REJECTED, "")),
        (Some(Err(reason)), _) => report(&refusals, peer, reason),
        (None, _) => tracing::debug!(%peer, "evicted, because too many handshakes are under way"),
    }
}

fn report(refusals: &mpsc::Sender<Refusal>, peer: SocketAddr, reason: Error) {
    if let Error::Refused(info) = reason
        && info.by() != Origin::Network
    {
        let _ = refusals.try_send(Refusal { remote_addr: peer, info });
    }
}

/// A connection in the queue. If the endpoint is dropped before anyone takes it, the peer is told.
#[derive(Debug)]
struct Unclaimed<C: Connection>(Option<C>);

impl<C: Connection> Drop for Unclaimed<C> {
    fn drop(&mut self) {
        if let Some(connection) = &self.0 {
            // This fails only for a code that cannot be sent.
            let _ = connection.abort(CloseCode::SHUTDOWN, "");
        }
    }
}
