//! A listener and a dialer for each transport, with timeouts so short that the dead are soon gone.

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    sync::Arc,
    time::Duration,
};

use closecode::{Connection, Error};
use closecode_quic::{self as quic, quinn};
use closecode_webtransport as web;
use closecode_yamux::{self as yamux, Role};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::compat::TokioAsyncReadCompatExt;

pub(crate) const ANY_PORT: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));
pub(crate) const ALPN: &[u8] = b"soak";
const TIMEOUT: Duration = Duration::from_secs(2);

#[allow(clippy::enum_variant_names)]
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Transport {
    Quic,
    YamuxOverTcp,
    YamuxOverSrt,
    Srt,
    WebTransport,
}

pub(crate) struct Link {
    pub(crate) connection: Box<dyn Connection>,
    /// On bare SRT, in place of streams.
    pub(crate) bytes: Option<closecode_srt::Io>,
}

impl Link {
    fn new(connection: impl Connection + 'static) -> Self {
        Self { connection: Box::new(connection), bytes: None }
    }

    fn tcp(socket: TcpStream, role: Role) -> Self {
        // This fails if the peer has left already.
        let _ = socket.set_nodelay(true);
        Self::new(yamux::Connection::new(socket.compat(), role, yamux_config()))
    }

    fn srt(srt: srt_socket::Connection, transport: Transport, role: Role) -> Self {
        let srt = closecode_srt::Connection::new(srt);
        match transport {
            Transport::Srt => Self { bytes: Some(srt.io()), ..Self::new(srt) },
            _ => Self::new(yamux::Connection::over(srt.io(), Arc::new(srt), role, yamux_config())),
        }
    }
}

pub(crate) enum Listener {
    Quic(quic::Endpoint),
    Tcp(TcpListener),
    Srt(srt_socket::Listener, Transport),
    Web(web::Endpoint),
}

impl Listener {
    pub(crate) async fn bind(transport: Transport) -> Self {
        match transport {
            Transport::Quic => {
                let mut tls = quic::tls::Identity::generate().unwrap().server_config(ALPN).unwrap();
                tls.transport_config(impatient(quic::transport_config()));
                Self::Quic(quic::Endpoint::listen(ANY_PORT, tls, quic_config()).unwrap())
            }
            Transport::YamuxOverTcp => Self::Tcp(TcpListener::bind(ANY_PORT).await.unwrap()),
            Transport::YamuxOverSrt | Transport::Srt => {
                Self::Srt(srt_socket::Listener::bind(ANY_PORT, srt_config()).unwrap(), transport)
            }
            Transport::WebTransport => {
                let mut tls = web::tls::Identity::generate().unwrap().server_config().unwrap();
                tls.transport_config(impatient(web::transport_config()));
                Self::Web(web::Endpoint::listen(ANY_PORT, tls, web_config()).unwrap())
            }
        }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        match self {
            Self::Quic(endpoint) => endpoint.local_addr().unwrap(),
            Self::Tcp(listener) => listener.local_addr().unwrap(),
            Self::Srt(listener, _) => listener.local_addr(),
            Self::Web(endpoint) => endpoint.local_addr().unwrap(),
        }
    }

    pub(crate) async fn accept(&self) -> Link {
        match self {
            Self::Quic(endpoint) => Link::new(endpoint.accept().await.unwrap()),
            Self::Tcp(listener) => Link::tcp(listener.accept().await.unwrap().0, Role::Server),
            Self::Srt(listener, transport) => {
                Link::srt(listener.accept().await.unwrap(), *transport, Role::Server)
            }
            Self::Web(endpoint) => Link::new(endpoint.accept().await.unwrap()),
        }
    }
}

pub(crate) struct Dialer {
    pub(crate) transport: Transport,
    pub(crate) address: SocketAddr,
    port: Port,
}

enum Port {
    Quic(quic::Endpoint, quinn::ClientConfig),
    Tcp,
    Srt(srt_socket::Endpoint),
    Web(web::Endpoint, quinn::ClientConfig),
}

impl Dialer {
    pub(crate) fn new(transport: Transport, address: SocketAddr) -> Self {
        let port = match transport {
            Transport::Quic => {
                let mut tls =
                    quic::tls::client_config(quic::tls::Trust::AnyCertificate, ALPN).unwrap();
                tls.transport_config(impatient(quic::transport_config()));
                Port::Quic(quic::Endpoint::bind(ANY_PORT, quic_config()).unwrap(), tls)
            }
            Transport::YamuxOverTcp => Port::Tcp,
            Transport::YamuxOverSrt | Transport::Srt => {
                Port::Srt(srt_socket::Endpoint::bind(ANY_PORT).unwrap())
            }
            Transport::WebTransport => {
                let mut tls = web::tls::client_config(web::tls::Trust::AnyCertificate).unwrap();
                tls.transport_config(impatient(web::transport_config()));
                Port::Web(web::Endpoint::bind(ANY_PORT, web_config()).unwrap(), tls)
            }
        };
        Self { transport, address, port }
    }

    pub(crate) async fn connect(&self) -> Result<Link, Error> {
        Ok(match &self.port {
            Port::Quic(endpoint, tls) => {
                Link::new(endpoint.connect(tls.clone(), self.address, "localhost").await?)
            }
            Port::Tcp => Link::tcp(TcpStream::connect(self.address).await?, Role::Client),
            Port::Srt(endpoint) => {
                let srt = endpoint.connect(self.address, srt_config()).await;
                Link::srt(srt.map_err(closecode_srt::connect_error)?, self.transport, Role::Client)
            }
            Port::Web(endpoint, tls) => {
                Link::new(endpoint.connect(tls.clone(), self.address, "https://localhost/").await?)
            }
        })
    }
}

fn impatient(mut transport: quinn::TransportConfig) -> Arc<quinn::TransportConfig> {
    transport
        .max_idle_timeout(Some(TIMEOUT.try_into().unwrap()))
        .keep_alive_interval(Some(TIMEOUT / 4))
        .initial_rtt(Duration::from_millis(50));
    Arc::new(transport)
}

fn quic_config() -> quic::Config {
    quic::Config::default().with_handshake_timeout(TIMEOUT).with_close_timeout(TIMEOUT)
}

fn web_config() -> web::Config {
    web::Config::default().with_handshake_timeout(TIMEOUT).with_close_timeout(TIMEOUT)
}

fn yamux_config() -> yamux::Config {
    yamux::Config::default().with_close_timeout(TIMEOUT)
}

fn srt_config() -> srt_socket::Config {
    srt_socket::Config::stream()
        .with_peer_idle_timeout(TIMEOUT)
        .unwrap()
        .with_linger(TIMEOUT)
        .unwrap()
}
