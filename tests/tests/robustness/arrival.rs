//! How many close codes arrive, on real sockets.
//!
//! A close is sent 11 times, so at 30% loss about 2 in a million are lost. A run that misses its
//! share has found a fault, not bad luck.

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use closecode::{CloseCode, CloseInfo, Connection, Origin, Stream};
use closecode_tests::relay::{Link, Relay};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, StreamExt, future::join_all, join, stream};
use tokio::{sync::Mutex, task::yield_now, time::Instant};

use crate::{bounded, transports};

const ANY_PORT: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));
const LOSS: f64 = 0.3;
const IN_TIME: Duration = Duration::from_secs(3);
/// Connections per relay. All of them close at once.
const BATCH: u32 = 250;
const BATCHES: u32 = 4;
const TOTAL: u32 = BATCH * BATCHES;
const SRT_SHUTDOWN: [u8; 2] = [0x80, 0x05];

/// These tests keep the processor busy, and must not use up each other's time.
static TURN: Mutex<()> = Mutex::const_new(());

fn code(index: u32) -> CloseCode {
    CloseCode::new(0x1_0000 + index)
}

fn relay_to(server: SocketAddr, seed: u32) -> Relay {
    Relay::start(server, Link { seed: seed.into(), ..Link::default() }).unwrap()
}

/// Ends every connection across the now lossy relay, half of them by an abort. Returns how many
/// codes came in time.
async fn close_all<C: Connection>(relay: &Relay, pairs: Vec<(C, C)>, client_closes: bool) -> u32 {
    relay.set_loss(LOSS);
    let closes = pairs.into_iter().zip(0..).map(async |((client, server), index)| {
        let (closer, reader) = if client_closes { (client, server) } else { (server, client) };
        let start = Instant::now();
        if index % 2 == 0 {
            closer.abort(code(index), "").unwrap();
        }
        let read = reader.closed().map(|info| (info, start.elapsed()));
        let (closed, (info, took)) = join!(closer.close(code(index), ""), read);
        closed.unwrap();
        let has_arrived = (info.by(), info.code()) == (Origin::Remote, code(index));
        assert!(has_arrived || info.is_timeout(), "a guess: {info}");
        u32::from(has_arrived && took < IN_TIME)
    });
    let in_time = join_all(closes).await.into_iter().sum();
    let lane = if client_closes { relay.to_server() } else { relay.to_client() };
    assert!(lane.dropped > u64::from(BATCH) / 10, "{lane:?}");
    in_time
}

#[tokio::test]
async fn on_quic_99_percent_arrive_at_30_percent_loss() {
    use closecode_quic::{Config, Endpoint, tls};

    let _turn = TURN.lock().await;
    bounded(async {
        let identity = tls::Identity::generate().unwrap().server_config(b"test").unwrap();
        let trust = tls::client_config(tls::Trust::AnyCertificate, b"test").unwrap();
        let mut in_time = 0;
        for batch in 0..BATCHES {
            let server = Endpoint::listen(ANY_PORT, identity.clone(), Config::default()).unwrap();
            let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
            let relay = relay_to(server.local_addr().unwrap(), batch);
            let mut pairs = Vec::new();
            for _ in 0..BATCH {
                let dialed = client.connect(trust.clone(), relay.addr(), "localhost").await;
                pairs.push((dialed.unwrap(), server.accept().await.unwrap()));
            }
            in_time += close_all(&relay, pairs, batch % 2 == 0).await;
        }
        println!("{in_time} of {TOTAL} arrived in time");
        assert!(100 * in_time >= 99 * TOTAL);
    })
    .await;
}

#[tokio::test]
async fn on_srt_995_permille_arrive_at_30_percent_loss_and_without_answers() {
    use closecode_srt::Connection;
    use srt_socket::{Config, Endpoint, Listener};

    let _turn = TURN.lock().await;
    bounded(async {
        let mut in_time = 0;
        for batch in 0..BATCHES {
            let server = Listener::bind(ANY_PORT, Config::stream()).unwrap();
            let client = Endpoint::bind(ANY_PORT).unwrap();
            let relay = relay_to(server.local_addr(), batch);
            let mut pairs = Vec::new();
            for _ in 0..BATCH {
                let dialed = client.connect(relay.addr(), Config::stream()).await.unwrap();
                let accepted = server.accept().await.unwrap();
                pairs.push((Connection::new(dialed), Connection::new(accepted)));
            }

            let (client_closes, answers) = (batch % 2 == 0, Arc::new(AtomicUsize::new(0)));
            let dropped = answers.clone();
            relay.drop_if(move |is_to_server, datagram| {
                let is_answer =
                    is_to_server != client_closes && datagram.starts_with(&SRT_SHUTDOWN);
                dropped.fetch_add(is_answer.into(), Ordering::Relaxed);
                is_answer
            });
            in_time += close_all(&relay, pairs, client_closes).await;
            assert!(answers.load(Ordering::Relaxed) > 0, "the filter knows no answer");
        }
        println!("{in_time} of {TOTAL} arrived in time");
        assert!(1000 * in_time >= 995 * TOTAL);
    })
    .await;
}

/// Writes and reads as fast as it can, and returns the reason that ends both.
async fn exchange(stream: Box<dyn Stream>, received: &AtomicUsize) -> CloseInfo {
    static CHUNK: [u8; 64 << 10] = [0; _];
    let (mut reader, mut writer) = stream.split();
    let write = async { while writer.write_all(&CHUNK).await.is_ok() {} };
    let read = async {
        let mut buffer = vec![0; CHUNK.len()];
        loop {
            match reader.read(&mut buffer).await {
                Ok(0) => panic!("the stream was never finished"),
                Ok(count) => received.fetch_add(count, Ordering::Relaxed),
                Err(error) => return CloseInfo::find(&error).expect("a reason").clone(),
            };
        }
    };
    join!(write, read).1
}

async fn close_at_full_speed(index: u32) {
    /// More than a stream's first window, so that credit is flowing too.
    const UNDER_WAY: usize = 300_000;

    let (client, server) = transports::yamux().await;
    let (closer, reader): (&dyn Connection, &dyn Connection) =
        if index.is_multiple_of(2) { (&client, &server) } else { (&server, &client) };
    let received = [AtomicUsize::new(0), AtomicUsize::new(0)];
    let near = async { exchange(closer.open_stream().await.unwrap(), &received[0]).await };
    let far = async { exchange(reader.accept_stream().await.unwrap(), &received[1]).await };
    let close = async {
        while received.iter().any(|count| count.load(Ordering::Relaxed) < UNDER_WAY) {
            yield_now().await;
        }
        if index % 4 < 2 {
            closer.abort(code(index), "").unwrap();
        }
        closer.close(code(index), "").await.unwrap();
    };
    let (said, heard, ()) = join!(near, far, close);
    assert_eq!((said.by(), said.code()), (Origin::Local, code(index)), "{said}");
    assert_eq!((heard.by(), heard.code()), (Origin::Remote, code(index)), "{heard}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_tcp_all_arrive_while_both_sides_send_at_full_speed() {
    let _turn = TURN.lock().await;
    let closes = stream::iter(0..TOTAL).map(|index| tokio::spawn(close_at_full_speed(index)));
    bounded(closes.buffer_unordered(8).for_each(async |outcome| outcome.unwrap())).await;
}
