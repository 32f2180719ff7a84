//! The adapters on quinn, on links that delay, reorder, lose or break.

mod halves;
mod pairs;
mod repeats;
mod short_writes;
mod upstream;
mod webtransport;

use std::{
    net::UdpSocket,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use closecode::{CloseCode, CloseInfo, Connection as _, Error, Origin};
use closecode_quic::{Config, Connection, Endpoint, tls, transport_config};
use closecode_tests::relay::{Link, Relay};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt, channel::mpsc, future::join_all, join};
use tokio::time::{Instant, timeout};

const CODE: CloseCode = CloseCode::SHUTDOWN;
const LIMIT: Duration = Duration::from_secs(60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const DELAYED: Link =
    Link { loss: 0.0, reorder: 0.0, delay: Duration::from_millis(10), spared: 0, seed: 0 };

struct Path {
    client: Endpoint,
    server: Endpoint,
    relay: Relay,
}

impl Path {
    fn new(link: Link) -> Self {
        let any_port = "127.0.0.1:0".parse().unwrap();
        let config = tls::Identity::generate().unwrap().server_config(b"test").unwrap();
        let server = Endpoint::listen(any_port, config, Config::default()).unwrap();
        let relay = Relay::start(server.local_addr().unwrap(), link).unwrap();
        Self { client: Endpoint::bind(any_port, Config::default()).unwrap(), server, relay }
    }

    async fn dial(&self, idle_timeout: Duration) -> Connection {
        let mut transport = transport_config();
        transport.max_idle_timeout(Some(idle_timeout.try_into().unwrap()));
        transport.keep_alive_interval(Some(idle_timeout / 10));
        let mut config = tls::client_config(tls::Trust::AnyCertificate, b"test").unwrap();
        config.transport_config(Arc::new(transport));
        self.client.connect(config, self.relay.addr(), "localhost").await.unwrap()
    }

    /// Drops the first `count` of the server's closes, and counts them all.
    fn drop_closes(&self, count: usize) -> Arc<AtomicUsize> {
        let seen = Arc::new(AtomicUsize::new(0));
        let counter = seen.clone();
        self.relay.drop_if(move |is_to_server, datagram| {
            !is_to_server && is_close(datagram) && counter.fetch_add(1, Ordering::Relaxed) < count
        });
        seen
    }

    /// Cuts the link, and has one packet of the client reach the server from a new address, as if
    /// through a NAT. Nothing answers there. Dropping the packet's stream would use up the
    /// amplification limit.
    async fn change_address(
        &self,
        client: &Connection,
        server: &Connection,
    ) -> (UdpSocket, impl Sized + use<>) {
        let (mut divert, mut diverted) = mpsc::channel(1);
        self.relay.drop_if(move |is_to_server, datagram| {
            if is_to_server && (1000..1200).contains(&datagram.len()) {
                let _ = divert.try_send(datagram.to_vec());
            }
            true
        });
        let (mut send, _recv) = client.quinn().open_bi().await.unwrap();
        send.write_all(&[0; 1000]).await.unwrap();
        let elsewhere = UdpSocket::bind("127.0.0.2:0").unwrap();
        let packet = diverted.next().await.unwrap();
        elsewhere.send_to(&packet, self.server.local_addr().unwrap()).unwrap();
        let stream = server.quinn().accept_bi().await.unwrap();
        assert_eq!(server.remote_addr(), elsewhere.local_addr().unwrap());
        (elsewhere, stream)
    }

    async fn pair(&self) -> (Connection, Connection) {
        (self.dial(IDLE_TIMEOUT).await, self.server.accept().await.unwrap())
    }
}

fn long_message() -> String {
    "x".repeat(256)
}

/// A close is told from other packets by the length of [`long_message`].
fn is_close(datagram: &[u8]) -> bool {
    (256..400).contains(&datagram.len())
}

async fn bounded(test: impl Future<Output = ()>) {
    let start = Instant::now();
    assert!(timeout(LIMIT, test).await.is_ok() && start.elapsed() < LIMIT, "the test timed out");
}

async fn assert_told(connection: &Connection) {
    let info = connection.closed().await;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CODE), "{info}");
}

#[tokio::test]
async fn an_abort_in_mid_upload_arrives_every_time() {
    // The uploads end at different points, so that some meet a full window and some the pacer.
    let abort_after = async |kilobytes: usize| {
        let path = Path::new(DELAYED);
        let (client, server) = path.pair().await;
        let mut source = client.open_stream().await.unwrap();
        source.write_all(&vec![0; 1 << 20]).await.unwrap();
        let mut sink = server.accept_stream().await.unwrap();
        sink.read_exact(&mut vec![0; kilobytes << 10]).await.unwrap();

        client.abort(CODE, "").unwrap();
        assert_told(&server).await;
        // Dropping a relay blocks for a moment, which would hold up the other uploads.
        path
    };
    bounded(async {
        for batch in 0..8 {
            join_all((0..5).map(|index| abort_after(1 + 4 * (5 * batch + index)))).await;
        }
    })
    .await;
}

#[tokio::test]
async fn an_abort_right_after_connect_does_not_overtake_the_handshake() {
    bounded(async {
        for seed in 0..20 {
            let path = Path::new(Link { reorder: 1.0, seed, ..Link::default() });
            path.dial(IDLE_TIMEOUT).await.abort(CODE, "").unwrap();
            assert_told(&path.server.accept().await.unwrap()).await;
        }
    })
    .await;
}

#[tokio::test]
async fn close_delivers_an_unfinished_stream_despite_loss() {
    bounded(async {
        let link =
            Link { loss: 0.05, reorder: 0.05, delay: Duration::from_millis(1), spared: 0, seed: 1 };
        let path = Path::new(link);
        let (client, server) = path.pair().await;
        client.set_close_timeout(LIMIT);
        let data = Vec::from_iter(0..251).repeat(2000);
        let mut stream = client.open_stream().await.unwrap();
        stream.write_all(&data).await.unwrap();
        client.close(CODE, "").await.unwrap();

        let mut received = vec![0; data.len()];
        server.accept_stream().await.unwrap().read_exact(&mut received).await.unwrap();
        assert!(received == data);
        assert!(path.relay.to_server().dropped > 0);
    })
    .await;
}

#[tokio::test]
async fn close_delivers_a_stream_that_was_dropped_unfinished() {
    bounded(async {
        let path = Path::new(DELAYED);
        let (client, server) = path.pair().await;
        client.open_stream().await.unwrap().write_all(&[7; 100_000]).await.unwrap();
        client.close(CODE, "").await.unwrap();

        let mut received = Vec::new();
        let end = server.accept_stream().await.unwrap().read_to_end(&mut received).await;
        assert_eq!(received.len(), 100_000);
        assert_eq!(CloseInfo::find(&end.unwrap_err()).unwrap().code(), CODE);
    })
    .await;
}

#[tokio::test]
async fn on_a_cut_link_close_ends_at_its_deadline_and_reports_the_loss() {
    const DEADLINE: Duration = Duration::from_millis(200);
    bounded(async {
        for only_the_fin in [false, true] {
            let path = Path::new(Link::default());
            let client = path.dial(LIMIT).await;
            let server = path.server.accept().await.unwrap();
            server.set_close_timeout(DEADLINE);
            path.relay.cut();

            let mut stream = server.open_stream().await.unwrap();
            if only_the_fin { stream.close().await } else { stream.write_all(b"x").await }.unwrap();
            let start = Instant::now();
            let result = server.close(CODE, "").await;
            assert!(matches!(result, Err(Error::Undelivered { .. })), "{result:?}");
            assert!((DEADLINE..IDLE_TIMEOUT / 2).contains(&start.elapsed()));
            assert_eq!(server.closed().await.code(), CODE);
            assert_eq!(client.close_info(), None);
        }
    })
    .await;
}

#[tokio::test]
async fn an_abort_cuts_short_a_close_that_cannot_deliver() {
    bounded(async {
        let path = Path::new(Link::default());
        let (_client, server) = path.pair().await;
        server.set_close_timeout(Duration::MAX);
        path.relay.cut();
        let mut stream = server.open_stream().await.unwrap();
        stream.write_all(b"x").await.unwrap();

        let start = Instant::now();
        let (result, _) = join!(server.close(CODE, ""), async { server.abort(CODE, "") });
        assert!(matches!(result, Err(Error::Undelivered { .. })), "{result:?}");
        assert!(start.elapsed() < IDLE_TIMEOUT / 2);
    })
    .await;
}

#[tokio::test]
async fn a_close_that_is_lost_reads_as_a_timeout() {
    bounded(async {
        let path = Path::new(Link::default());
        let client = path.dial(Duration::from_secs(1)).await;
        let server = path.server.accept().await.unwrap();
        path.relay.cut();
        server.close(CODE, "").await.unwrap();

        let info = client.closed().await;
        assert!(info.is_timeout(), "{info}");
        assert_eq!(info.code(), CloseCode::NONE);
    })
    .await;
}

#[tokio::test]
async fn a_close_whose_repeats_are_all_lost_reads_as_a_timeout_and_not_as_a_reset() {
    bounded(async {
        let path = Path::new(Link::default());
        let client = path.dial(Duration::from_secs(4)).await;
        let server = path.server.accept().await.unwrap();
        // The client's keep-alives still get through, and so would a stateless reset.
        let closes = path.drop_closes(usize::MAX);
        server.close(CODE, &long_message()).await.unwrap();

        let info = client.closed().await;
        assert!(info.is_timeout(), "{info}");
        // quinn adds its answers to the packets that reach it meanwhile.
        assert!((11..50).contains(&closes.load(Ordering::Relaxed)), "{closes:?}");
    })
    .await;
}

#[tokio::test]
async fn the_last_repeat_of_a_close_still_arrives() {
    bounded(async {
        let path = Path::new(Link::default());
        let (client, server) = path.pair().await;
        path.drop_closes(10);
        server.abort(CODE, &long_message()).unwrap();
        // The repeats need neither handle.
        drop((server, path.server));
        assert_told(&client).await;
    })
    .await;
}

#[tokio::test]
async fn the_first_repeats_have_left_when_close_returns() {
    bounded(async {
        let path = Path::new(Link::default());
        let (client, server) = path.pair().await;
        let closes = path.drop_closes(4);
        server.close(CODE, &long_message()).await.unwrap();
        // This blocks the runtime, as if the program had exited.
        let start = std::time::Instant::now();
        while closes.load(Ordering::Relaxed) < 5 {
            assert!(start.elapsed() < IDLE_TIMEOUT / 2, "only {closes:?} were sent");
            std::thread::yield_now();
        }
        assert_told(&client).await;
    })
    .await;
}
