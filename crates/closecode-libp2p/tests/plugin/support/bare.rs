//! Peers without a swarm, which can send what a node never would.

use std::sync::Arc;

use closecode::Connection;
use closecode_srt::srt_socket;
use closecode_yamux::Role;
use futures::{AsyncRead, AsyncWrite};
use libp2p::{Multiaddr, core::upgrade::OutboundConnectionUpgrade, identity::Keypair, noise, tls};
use multistream_select::{Version, dialer_select_proto};
use quinn::crypto::{self, rustls::QuicClientConfig};
use tokio::net::TcpStream;
use tokio_util::compat::TokioAsyncReadCompatExt;

use super::{Over, socket_of};

pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// A secure channel on TCP or SRT, on which the node expects yamux's frames.
pub(crate) struct Channel {
    pub(crate) io: Box<dyn Io>,
    carrier: Option<Arc<dyn Connection>>,
}

impl Channel {
    pub(crate) async fn dial(over: Over, address: &Multiaddr) -> Self {
        let socket = socket_of(address);
        let (io, carrier): (Box<dyn Io>, Option<Arc<dyn Connection>>) = if over == Over::Srt {
            let srt = closecode_srt::Connection::connect(socket, srt_socket::Config::stream());
            let srt = srt.await.unwrap();
            (Box::new(srt.io()), Some(Arc::new(srt)))
        } else {
            (Box::new(TcpStream::connect(socket).await.unwrap().compat()), None)
        };
        let (name, io) = dialer_select_proto(io, ["/noise"], Version::V1).await.unwrap();
        let noise = noise::Config::new(&Keypair::generate_ed25519()).unwrap();
        let (_, io) = noise.upgrade_outbound(io, name).await.unwrap();
        let (_, io) = dialer_select_proto(io, ["/yamux/1.0.0"], Version::V1).await.unwrap();
        Self { io: Box::new(io), carrier }
    }

    pub(crate) fn yamux(self) -> closecode_yamux::Connection {
        let config = closecode_yamux::Config::default().with_secure_channel(true);
        match self.carrier {
            Some(srt) => closecode_yamux::Connection::over(self.io, srt, Role::Client, config),
            None => closecode_yamux::Connection::new(self.io, Role::Client, config),
        }
    }
}

pub(crate) async fn quinn(address: &Multiaddr) -> quinn::Connection {
    quinn_with(quic_tls(), address).await
}

pub(super) fn quic_tls() -> Arc<dyn crypto::ClientConfig> {
    let tls = tls::make_client_config(&Keypair::generate_ed25519(), None).unwrap();
    Arc::new(QuicClientConfig::try_from(tls).unwrap())
}

pub(super) async fn quinn_with(
    tls: Arc<dyn crypto::ClientConfig>,
    address: &Multiaddr,
) -> quinn::Connection {
    let config = quinn::ClientConfig::new(tls);
    let endpoint = quinn::Endpoint::client(([127, 0, 0, 1], 0).into()).unwrap();
    endpoint.connect_with(config, socket_of(address), "l").unwrap().await.unwrap()
}

pub(crate) async fn connect(over: Over, address: &Multiaddr) -> Box<dyn Connection> {
    match over {
        Over::Quic => Box::new(closecode_quic::Connection::new(quinn(address).await)),
        _ => Box::new(Channel::dial(over, address).await.yamux()),
    }
}
