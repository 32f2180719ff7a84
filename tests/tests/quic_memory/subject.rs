//! One end of a connection, whose heap is counted, and its peer on another thread.

use std::{cell::Cell, net::SocketAddr, sync::Arc, time::Duration};

use closecode::Connection;
use closecode_quic::quinn::{self, TransportConfig, congestion::CubicConfig};
use closecode_tests::relay::{Link, Relay};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, future::LocalBoxFuture};
use tokio::{
    runtime::{Builder, Runtime},
    time::timeout,
};
use tokio_util::compat::TokioAsyncReadCompatExt;

const LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Quinn,
    Quic,
    WebTransport,
}

pub(crate) const KINDS: [Kind; 3] = [Kind::Quinn, Kind::Quic, Kind::WebTransport];

pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Io for T {}

type Halves = (quinn::SendStream, quinn::RecvStream);

/// A connection, and its adapter if it has one.
type End = (quinn::Connection, Option<Box<dyn Connection>>);

pub(crate) struct Subject {
    kind: Kind,
    pub(crate) quinn: quinn::Connection,
    adapter: Option<Box<dyn Connection>>,
    pub(crate) peer: quinn::Connection,
    _peers_adapter: Option<Box<dyn Connection>>,
    /// The subject is its server.
    pub(crate) relay: Relay,
    heap: Cell<i64>,
    runtime: Runtime,
    pub(crate) peers_runtime: Runtime,
}

impl Subject {
    /// The peer goes through the relay if `is_relayed`, and `tune` changes its settings.
    pub(crate) fn new(kind: Kind, is_relayed: bool, tune: fn(&mut TransportConfig)) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let peers_runtime =
            Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let mut transport = patient(closecode_webtransport::transport_config());
        // So that the peer goes on without acknowledgements.
        let mut cubic = CubicConfig::default();
        cubic.initial_window(1 << 30);
        transport.congestion_controller_factory(Arc::new(cubic));
        tune(&mut transport);

        let (relay, (quinn, adapter), (peer, _peers_adapter)) = runtime.block_on(async {
            let (addr, accepted) = listen(kind);
            let relay = Relay::start(addr, Link::default()).unwrap();
            let addr = if is_relayed { relay.addr() } else { addr };
            let dialed = peers_runtime.spawn(dial(kind, addr, transport));
            (relay, accepted.await, dialed.await.unwrap())
        });
        let heap = Cell::new(0);
        Self { kind, quinn, adapter, peer, _peers_adapter, relay, heap, runtime, peers_runtime }
    }

    /// Runs the subject until `work` is done. Returns the most that its heap was over the baseline.
    pub(crate) fn run(&self, work: impl Future<Output = ()>) -> usize {
        let change = allocation_counter::measure(|| {
            self.runtime.block_on(async { timeout(LIMIT, work).await }).expect("timed out");
        });
        let before = self.heap.replace(self.heap.get() + change.bytes_current);
        (before.max(0) as u64 + change.bytes_max) as usize
    }

    /// How far the subject's heap is over the baseline.
    pub(crate) fn heap(&self) -> usize {
        self.heap.get().max(0) as usize
    }

    /// Streams that the peer opened. The baseline is taken afterwards.
    pub(crate) fn streams(&self, count: usize) -> (Vec<Box<dyn Io>>, Vec<Halves>) {
        let first: &[u8] = if self.kind == Kind::WebTransport { b"\x40\x41\0!" } else { b"!" };
        let (mut ours, mut peers) = (Vec::new(), Vec::new());
        self.run(async {
            for _ in 0..count {
                let (mut send, recv) = self.peer.open_bi().await.unwrap();
                send.write_all(first).await.unwrap();
                peers.push((send, recv));
                let mut stream: Box<dyn Io> = match &self.adapter {
                    Some(adapter) => Box::new(adapter.accept_stream().await.unwrap()),
                    None => {
                        let (send, recv) = self.quinn.accept_bi().await.unwrap();
                        Box::new(tokio::io::join(recv, send).compat())
                    }
                };
                stream.read_exact(&mut [0]).await.unwrap();
                ours.push(stream);
            }
        });
        self.heap.set(0);
        (ours, peers)
    }
}

/// A peer that hears nothing must outlast the case, however slow the machine is.
fn patient(mut transport: TransportConfig) -> TransportConfig {
    transport.max_idle_timeout(Some(LIMIT.try_into().unwrap()));
    transport
}

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn listen(kind: Kind) -> (SocketAddr, LocalBoxFuture<'static, End>) {
    let identity = closecode_quic::tls::Identity::generate().unwrap();
    let mut quic = identity.server_config(b"test").unwrap();
    quic.transport_config(Arc::new(patient(closecode_quic::transport_config())));
    match kind {
        Kind::Quinn => {
            let server = quinn::Endpoint::server(quic, any_port()).unwrap();
            let addr = server.local_addr().unwrap();
            (addr, Box::pin(async move { (server.accept().await.unwrap().await.unwrap(), None) }))
        }
        Kind::Quic => {
            let server = closecode_quic::Endpoint::listen(any_port(), quic, <_>::default());
            let server = server.unwrap();
            let addr = server.local_addr().unwrap();
            let accepted = async move {
                let connection = server.accept().await.unwrap();
                (connection.quinn().clone(), Some(Box::new(connection) as _))
            };
            (addr, Box::pin(accepted))
        }
        Kind::WebTransport => {
            use closecode_webtransport::{Endpoint, tls};
            let mut config = tls::Identity::generate().unwrap().server_config().unwrap();
            config.transport_config(Arc::new(patient(closecode_webtransport::transport_config())));
            let server = Endpoint::listen(any_port(), config, <_>::default()).unwrap();
            let addr = server.local_addr().unwrap();
            let accepted = async move {
                let session = server.accept().await.unwrap();
                (session.quinn().clone(), Some(Box::new(session) as _))
            };
            (addr, Box::pin(accepted))
        }
    }
}

async fn dial(kind: Kind, addr: SocketAddr, transport: TransportConfig) -> End {
    use closecode_quic::tls::{Trust, client_config};
    use closecode_webtransport::{ALPN, Endpoint};

    let alpn = if kind == Kind::WebTransport { ALPN } else { b"test" };
    let mut config = client_config(Trust::AnyCertificate, alpn).unwrap();
    config.transport_config(Arc::new(transport));
    let client = Endpoint::bind(any_port(), <_>::default()).unwrap();
    if kind == Kind::WebTransport {
        let session = client.connect(config, addr, "https://localhost/").await.unwrap();
        return (session.quinn().clone(), Some(Box::new(session)));
    }
    (client.quinn().connect_with(config, addr, "localhost").unwrap().await.unwrap(), None)
}
