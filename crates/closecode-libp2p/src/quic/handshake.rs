//! From a QUIC handshake to what the swarm takes: a peer's identity and a muxer.

use std::{io, net::SocketAddr, sync::Arc};

use closecode_quic::{Connection, Endpoint};
use libp2p_identity::PeerId;
use quinn::{ClientConfig, Incoming, rustls::pki_types::CertificateDer};

use crate::{Muxer, TransportKind};

pub(super) async fn dial(
    endpoint: Arc<Endpoint>,
    client: ClientConfig,
    remote: SocketAddr,
) -> io::Result<(PeerId, Muxer)> {
    // libp2p sends no server name, and TLS leaves out one that is an IP address.
    identified(endpoint.connect(client, remote, &remote.ip().to_string()).await?)
}

/// Dropping the future before its first poll refuses the caller, which reads `REJECTED`.
pub(super) async fn answer(endpoint: Arc<Endpoint>, call: Incoming) -> io::Result<(PeerId, Muxer)> {
    identified(endpoint.answer(call).await?)
}

fn identified(connection: Connection) -> io::Result<(PeerId, Muxer)> {
    let peer = peer_id(connection.quinn()).ok_or_else(|| {
        io::Error::new(io::ErrorKind::InvalidData, "the peer showed no libp2p certificate")
    })?;
    Ok((peer, Muxer::new(connection, TransportKind::Quic, None)))
}

fn peer_id(connection: &quinn::Connection) -> Option<PeerId> {
    let chain = connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    Some(libp2p_tls::certificate::parse(chain.first()?).ok()?.peer_id())
}
