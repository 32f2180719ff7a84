//! Where a close is repeated to and until when, and who gets a stateless reset.

use std::{
    iter,
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use closecode::Connection as _;
use closecode_quic::{Config, Connection, Endpoint, quinn::EndpointConfig, tls};
use closecode_tests::relay::{Link, Relay};
use futures::{AsyncReadExt, AsyncWriteExt};
use quinn_proto::RandomConnectionIdGenerator;
use tokio::{
    runtime::{Builder, Runtime},
    task::spawn_blocking,
    time::sleep,
};

use crate::{CODE, Path, bounded, is_close, long_message};

/// How often a close is sent if nothing answers it.
const ALL_REPEATS: usize = 11;

fn socket() -> UdpSocket {
    UdpSocket::bind("127.0.0.1:0").unwrap()
}

/// Endpoints that share this can reset each other's connections.
fn new_keys() -> EndpointConfig {
    let mut keys = EndpointConfig::default();
    keys.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8)));
    keys
}

fn endpoint_on(socket: &UdpSocket, keys: EndpointConfig) -> Endpoint {
    let server = tls::Identity::generate().unwrap().server_config(b"test").unwrap();
    Endpoint::from_socket(socket.try_clone().unwrap(), keys, Some(server), Config::default())
        .unwrap()
}

async fn dial(from: &Endpoint, to: SocketAddr) -> Connection {
    let trust = tls::client_config(tls::Trust::AnyCertificate, b"test").unwrap();
    from.connect(trust, to, "localhost").await.unwrap()
}

/// An endpoint on a runtime of its own, so that it can vanish without a word.
struct Process {
    runtime: Option<Runtime>,
    endpoint: Arc<Endpoint>,
}

impl Process {
    fn start(socket: &UdpSocket, keys: EndpointConfig) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let _context = runtime.enter();
        Self { endpoint: Arc::new(endpoint_on(socket, keys)), runtime: Some(runtime) }
    }

    async fn kill(mut self) {
        let runtime = self.runtime.take();
        spawn_blocking(move || drop(runtime)).await.unwrap();
    }
}

/// Waits until the last repeat has left, since only that frees the port.
async fn see_through(connection: Connection, endpoint: Endpoint) {
    let addr = endpoint.local_addr().unwrap();
    connection.abort(CODE, &long_message()).unwrap();
    drop((connection, endpoint));
    while UdpSocket::bind(addr).is_err() {
        sleep(Duration::from_millis(10)).await;
    }
}

fn closes_received_by(socket: &UdpSocket) -> usize {
    socket.set_nonblocking(true).unwrap();
    let mut buffer = [0; 2048];
    iter::from_fn(|| socket.recv(&mut buffer).ok().map(|len| is_close(&buffer[..len])))
        .filter(|&is_close| is_close)
        .count()
}

/// A client's connection through a relay, to a server that has since restarted.
async fn outlive_server(keeps_keys: bool) -> (Connection, Endpoint, Relay, Endpoint) {
    let (port, keys) = (socket(), new_keys());
    let server = Process::start(&port, keys.clone());
    let relay = Relay::start(port.local_addr().unwrap(), Link::default()).unwrap();
    let client = endpoint_on(&socket(), new_keys());
    let connection = dial(&client, relay.addr()).await;
    let accepted = server.endpoint.accept().await.unwrap();
    accepted.quinn().open_bi().await.unwrap().0.finish().unwrap();
    connection.quinn().accept_bi().await.unwrap();
    relay.cut();
    server.kill().await;
    // What is still on its way must not be answered.
    closes_received_by(&port);
    (connection, client, relay, endpoint_on(&port, if keeps_keys { keys } else { new_keys() }))
}

/// How many closes go to a restarted server, if the first `lost` do not reach it.
async fn closes_sent(keeps_keys: bool, lost: usize) -> usize {
    let (connection, client, relay, _server) = outlive_server(keeps_keys).await;
    let closes = Arc::new(AtomicUsize::new(0));
    let counter = closes.clone();
    relay.drop_if(move |is_to_server, datagram| {
        if is_to_server {
            return !is_close(datagram) || counter.fetch_add(1, Ordering::Relaxed) < lost;
        }
        // A reset this early answers a packet that the relay still held when it was cut.
        counter.load(Ordering::Relaxed) <= lost
    });
    see_through(connection, client).await;
    closes.load(Ordering::Relaxed)
}

#[tokio::test]
async fn a_stateless_reset_ends_the_repeats() {
    bounded(async {
        // By the seventh, quinn on its own has forgotten the connection and its reset token.
        for lost in [0, 6] {
            let sent = closes_sent(true, lost).await;
            assert!((lost + 1..ALL_REPEATS - 1).contains(&sent), "{sent} sent, {lost} lost");
        }
    })
    .await;
}

#[tokio::test]
async fn a_stateless_reset_with_the_wrong_token_does_not() {
    bounded(async {
        let sent = closes_sent(false, 0).await;
        // The relay may not have seen the last one yet.
        assert!(sent >= ALL_REPEATS - 1, "{sent}");
    })
    .await;
}

#[tokio::test]
async fn a_close_is_not_repeated_to_an_address_that_is_not_validated() {
    bounded(async {
        let path = Path::new(Link::default());
        let (client, server) = path.pair().await;
        let (elsewhere, stream) = path.change_address(&client, &server).await;
        server.abort(CODE, &long_message()).unwrap();
        server.quinn().closed().await;
        drop(stream);
        see_through(server, path.server).await;
        let closes = closes_received_by(&elsewhere);
        assert!(closes <= 1, "{closes} closes in return for one packet");
    })
    .await;
}

#[tokio::test]
async fn a_close_is_repeated_to_a_new_address_once_that_is_validated() {
    bounded(async {
        let server = endpoint_on(&socket(), new_keys());
        let client = Process::start(&socket(), new_keys());
        let (endpoint, addr) = (client.endpoint.clone(), server.local_addr().unwrap());
        let moved = socket();
        let new_socket = moved.try_clone().unwrap();
        let echo = client.runtime.as_ref().unwrap().spawn(async move {
            let connection = dial(&endpoint, addr).await;
            let mut stream = connection.accept_stream().await.unwrap();
            endpoint.quinn().rebind(new_socket).unwrap();
            while stream.read(&mut [0]).await.unwrap() > 0 {
                stream.write_all(b"!").await.unwrap();
            }
            (connection, stream)
        });
        let connection = server.accept().await.unwrap();
        let mut stream = connection.open_stream().await.unwrap();
        while connection.quinn().stats().frame_rx.path_response == 0 {
            stream.write_all(b"?").await.unwrap();
            stream.read_exact(&mut [0]).await.unwrap();
        }
        stream.close().await.unwrap();
        let _peer = echo.await.unwrap();
        client.kill().await;

        drop(stream);
        see_through(connection, server).await;
        assert_eq!(closes_received_by(&moved), ALL_REPEATS);
    })
    .await;
}

#[tokio::test]
async fn a_restarted_server_resets_its_old_peers_after_closing_another() {
    bounded(async {
        let (old, _client, relay, server) = outlive_server(true).await;
        let other = Relay::start(server.local_addr().unwrap(), Link::default()).unwrap();
        let _dialed = dial(&endpoint_on(&socket(), new_keys()), other.addr()).await;
        let accepted = server.accept().await.unwrap();
        other.cut();
        accepted.close(CODE, "").await.unwrap();

        relay.drop_if(|_, _| false);
        let mut stream = old.open_stream().await.unwrap();
        stream.write_all(b"still there?").await.unwrap();
        assert_eq!(old.closed().await.transport_reason(), Some("stateless reset"));
    })
    .await;
}
