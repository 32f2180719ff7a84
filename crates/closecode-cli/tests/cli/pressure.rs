//! `listen` among callers that are silent, deaf or gone. Linux lets a test call from 127.0.0.2, and
//! make a socket drop what it is sent.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use closecode::{CloseCode, Connection as _};
use futures::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use socket2::{SockFilter, SockRef};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    join,
    net::{TcpListener, TcpSocket, TcpStream},
    select,
    time::timeout,
};

use crate::{
    metrics::{METRICS, Scraper},
    node,
    support::{Running, Target, command_of, in_time, listen, run},
};

const FLOODER: &str = "127.0.0.2";
const NODE: &str = "/ip4/127.0.0.1/tcp/0";

/// A listener whose limit on open files is set by `ulimit` with these arguments.
fn listen_under(ulimit: &str, args: &[&str]) -> Running {
    let script = format!(r#"ulimit {ulimit} && exec "$0" listen --json "$@""#);
    let shell = ["-c", &script, env!("CARGO_BIN_EXE_closecode")];
    Running::spawn(command_of("sh", &[&shell, args].concat()))
}

fn allow_many_sockets() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

async fn silent_caller(to: SocketAddr) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(format!("{FLOODER}:0").parse().unwrap()).unwrap();
    socket.connect(to).await.unwrap()
}

async fn silent_callers(to: SocketAddr, count: usize) -> Vec<TcpStream> {
    allow_many_sockets();
    let mut callers = Vec::new();
    for _ in 0..count {
        callers.push(in_time(silent_caller(to)).await);
    }
    callers
}

fn socket_of(multiaddr: &str) -> SocketAddr {
    format!("127.0.0.1:{}", multiaddr.split('/').nth(4).unwrap()).parse().unwrap()
}

/// A listener that kept each socket for its 5 s could never serve more callers in that time than
/// it may have files. A busy machine gets further tries.
#[tokio::test]
async fn denied_callers_that_never_hang_up_read_their_code_and_keep_nobody_waiting() {
    const GO_AWAY_GATED: [u8; 12] = [0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0x10, 0x07];
    // Fewer than the 17 that may be closing, so only callers that have their code are evicted.
    const BATCH: usize = 16;
    allow_many_sockets();
    let args = ["tcp+yamux://127.0.0.1:0", "--deny", FLOODER, "--max-connections", "1"];
    let mut listener = listen_under("-n 180", &[&args[..], &["--close", "close"]].concat());
    let target = Target::announced_in(&listener.expect(json!({"event": "listening"})).await);
    let _listener = listener.ignore_output();
    let flood = async || {
        let (start, mut callers) = (Instant::now(), Vec::new());
        while callers.len() <= 180 {
            for mut caller in join_all((0..BATCH).map(|_| silent_caller(target.bound))).await {
                let mut frames = Vec::new();
                caller.read_to_end(&mut frames).await.unwrap();
                assert!(frames.ends_with(&GO_AWAY_GATED), "{frames:?}");
                callers.push(caller);
            }
        }
        (start.elapsed() < Duration::from_secs(5)).then_some(callers)
    };
    let _callers = in_time(async {
        loop {
            if let Some(callers) = flood().await {
                break callers;
            }
        }
    })
    .await;
    let mut allowed = target.dial(&[]);
    allowed.expect_connected().await;
    allowed.expect_closed("remote", "CLOSE").await;
}

#[tokio::test]
async fn silent_callers_cannot_use_up_a_nodes_open_files() {
    let mut listener = listen_under("-n 256", &[NODE, "--max-connections=8", "--close=close"]);
    let event = listener.expect(json!({"event": "listening"})).await;
    let address = event["addr"].as_str().unwrap();
    let _silent = silent_callers(socket_of(address), 500).await;
    let allowed = run(&["dial", address]).await;
    assert!(allowed.assert_success().stdout.contains("by the peer with CLOSE"), "{allowed:?}");
}

#[tokio::test]
async fn a_low_soft_limit_on_open_files_is_raised_and_a_hard_one_is_warned_of() {
    let mut listener = listen_under("-S -n 64", &["tcp+yamux://127.0.0.1:0"]);
    let target = Target::announced_in(&listener.expect(json!({"event": "listening"})).await);
    for _caller in &silent_callers(target.bound, 100).await {
        listener.expect_connected().await;
    }

    let mut listener = listen_under("-n 64", &["tcp+yamux://127.0.0.1:0"]);
    listener.expect(json!({"event": "listening"})).await;
    let warning = listener.expect(json!({"event": "warning"})).await;
    assert!(warning["text"].as_str().unwrap().contains("ulimit -n"), "{warning}");
}

/// If they were served in turn, this would take 45 s.
#[tokio::test]
async fn silent_sockets_do_not_delay_the_metrics() {
    let (mut listener, _) = node::listen(NODE, &METRICS).await;
    let scraper = Scraper::of(&mut listener).await;
    let _silent = silent_callers(scraper.host.parse().unwrap(), 300).await;
    assert!(!scraper.scrape().await.is_empty());
}

/// SRT's linger is 180 s.
#[tokio::test]
async fn an_srt_caller_that_takes_no_more_data_still_gets_its_code() {
    const SMALL_BUFFER: usize = 64 * 1024;
    let (_listener, target) = listen("srt", &["--idle-timeout", "2s"]).await;
    let config = srt_socket::Config::stream().with_receive_buffer(SMALL_BUFFER).unwrap();
    let peer = closecode_srt::Connection::connect(target.bound, config).await.unwrap();
    futures::AsyncWriteExt::write_all(&mut peer.io(), &vec![0; 8 * SMALL_BUFFER]).await.unwrap();
    assert_eq!(in_time(peer.closed()).await.code(), CloseCode::GARBAGE_COLLECTED);
}

#[tokio::test]
async fn an_srt_caller_that_leaves_data_to_be_played_much_later_frees_its_place() {
    let options = ["--max-connections", "1"];
    let (listener, target) = crate::support::listen_on("srt://127.0.0.1:0", &options).await;
    let _listener = listener.ignore_output();
    let config = srt_socket::Config::live().with_latency(Duration::from_secs(60)).unwrap();
    let peer = srt_socket::Connection::connect(target.bound, config).await.unwrap();
    peer.send(b"x").await.unwrap();
    in_time(async {
        while peer.stats().bytes_acknowledged == 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    peer.abort(srt_socket::CloseNotice::plain());

    let address = format!("srt://{}", target.bound);
    let dial = ["dial", &address, "--close", "close", "--after", "500ms"];
    in_time(async { while run(&dial).await.stdout.contains("RESOURCE_ALLOCATION_FAILED") {} })
        .await;
}

/// From now on nothing that is sent to `socket` is acknowledged, as if its cable had been pulled.
fn vanish(socket: &TcpStream) {
    const RETURN: u16 = 6;
    SockRef::from(socket).attach_filter(&[SockFilter::new(RETURN, 0, 0, 0)]).unwrap();
}

async fn expect_loss(listener: &mut Running) {
    let line = timeout(Duration::from_secs(90), async {
        loop {
            let line = listener.patient_line().await;
            if line.contains(r#""event":"closed""#) {
                return line;
            }
        }
    });
    let line = line.await.expect("the peer kept its place");
    assert!(line.contains(r#""by":"network""#), "{line}");
}

#[tokio::test]
async fn a_vanished_tcp_peer_is_noticed_within_seconds() {
    let of_a_node = async {
        let (mut listener, address) = node::listen(NODE, &[]).await;
        let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = relay.local_addr().unwrap().port();
        let _dialer = Running::start(&["dial", &format!("/ip4/127.0.0.1/tcp/{port}")]);
        let (mut near, _) = in_time(relay.accept()).await.unwrap();
        let mut far = TcpStream::connect(socket_of(&address)).await.unwrap();
        select! {
            ended = copy_bidirectional(&mut near, &mut far) => panic!("{ended:?}"),
            _ = listener.expect_connected() => vanish(&far),
        }
        expect_loss(&mut listener).await;
    };
    // The listener's pong stays unacknowledged, so it sends no keepalive.
    let with_data_in_flight = async {
        const PING: [u8; 12] = [0, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1];
        let (mut listener, target) = listen("tcp+yamux", &[]).await;
        let mut peer = TcpStream::connect(target.bound).await.unwrap();
        listener.expect_connected().await;
        vanish(&peer);
        peer.write_all(&PING).await.unwrap();
        // Its retransmissions would be signs of life.
        SockRef::from(&peer).set_tcp_user_timeout(Some(Duration::from_secs(1))).unwrap();
        expect_loss(&mut listener).await;
    };
    join!(of_a_node, with_data_in_flight);
}
