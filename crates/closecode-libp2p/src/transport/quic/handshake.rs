//! From a QUIC handshake to what the swarm takes: a peer's identity and a muxer.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    thread,
};

use closecode_quic::{Connection, Endpoint};
use futures::{FutureExt, future::Fuse};
use libp2p_identity::PeerId;
use quinn::{ClientConfig, Incoming, rustls::pki_types::CertificateDer};
use tokio::task::unconstrained;

use crate::{
    connection::{Muxer, PoolConnection, TransportKind},
    workarounds::tag,
};

pub(super) async fn dial(
    endpoint: Arc<Endpoint>,
    client: ClientConfig,
    remote: SocketAddr,
) -> io::Result<(PeerId, Muxer)> {
    // libp2p sends no server name, and TLS leaves out one that is an IP address.
    let name = remote.ip().to_string();
    PollOnDrop(Box::pin(
        async { identified(endpoint.connect(client, remote, &name).await?) }.fuse(),
    ))
    .await
}

/// Polls a dial once more when the swarm drops it, as it does with the losers of a race.
///
/// If the handshake is over by then, the listener establishes the connection. So it gets a muxer,
/// through which the peer is told why it ends. Otherwise the listener never has a connection.
struct PollOnDrop<F: Future>(Pin<Box<Fuse<F>>>);

impl<F: Future> Future for PollOnDrop<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl<F: Future> Drop for PollOnDrop<F> {
    fn drop(&mut self) {
        // Outside the swarm's poll, the runtime may be going down.
        if tag::current::<PoolConnection>().is_some() && !thread::panicking() {
            unconstrained(self.0.as_mut()).now_or_never();
        }
    }
}

/// Dropping the future before its first poll refuses the client, which reads `REJECTED`.
pub(super) async fn answer(
    endpoint: Arc<Endpoint>,
    incoming: Incoming,
) -> io::Result<(PeerId, Muxer)> {
    identified(endpoint.answer(incoming).await?)
}

fn identified(connection: Connection) -> io::Result<(PeerId, Muxer)> {
    let peer = peer_id(connection.quinn()).ok_or_else(|| {
        io::Error::new(io::ErrorKind::InvalidData, "the peer showed no libp2p certificate")
    })?;
    Ok((peer, Muxer::new(connection, TransportKind::Quic, None)?))
}

fn peer_id(connection: &quinn::Connection) -> Option<PeerId> {
    Some(libp2p_tls::certificate::parse(&peer_certificate(connection)?).ok()?.peer_id())
}

/// The first of the peer's chain, whose key signed the handshake.
pub(crate) fn peer_certificate(connection: &quinn::Connection) -> Option<CertificateDer<'static>> {
    let chain = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    chain.into_iter().next()
}
