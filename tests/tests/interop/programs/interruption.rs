//! Ctrl-C while a program waits for something that never comes.

use std::time::{Duration, Instant};

use closecode_tests::relay::{Link, Relay};
use srt_socket::{CloseReason, Config, ConnectError, Connection, Listener, RejectCode};
use tokio::{io::AsyncWriteExt, net::UdpSocket};

use super::{
    command::{End, Program, free_address},
    process::{Library, Process},
};
use crate::{
    cases::check_all,
    libsrt::{ANY_PORT, bounded},
    setup::{PASSPHRASE, connect_error},
};

/// With room for a busy machine.
const PROMPTLY: Duration = Duration::from_secs(5);

fn ends(picks: fn(&End) -> bool) -> impl Iterator<Item = End> {
    [Program::Ffmpeg, Program::GStreamer, Program::Vlc]
        .into_iter()
        .flat_map(Program::ends)
        .filter(picks)
}

fn patient() -> Config {
    let minute = Duration::from_secs(60);
    Config::live().with_connect_timeout(minute).unwrap().with_latency(minute).unwrap()
}

/// Interrupts the program once `is_waiting` is done, and returns what that gave.
async fn interrupt<T>(end: End, arguments: &str, is_waiting: impl Future<Output = T>) -> T {
    let mut process = Process::start(end.program, Library::Ours, arguments);
    // A sender opens its output only when it has input.
    let mut input = process.input();
    let feed = async {
        while end.sends && input.write_all(&[0xff; 1316]).await.is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        std::future::pending().await
    };
    let stop = async {
        let kept = is_waiting.await;
        process.interrupt();
        let began = Instant::now();
        let (status, _) = process.finish().await;
        assert!(began.elapsed() < PROMPTLY, "it took {:?}", began.elapsed());
        assert!(status.code().is_some(), "it did not exit in order: {status}");
        kept
    };
    tokio::select! { kept = stop => kept, never = feed => never }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_waits_to_accept_stops() {
    check_all(ends(|end| end.listens), async |end| {
        let address = free_address();
        // A refusal shows that it listens, and leaves it waiting.
        let call = Connection::connect(address, patient().with_passphrase(PASSPHRASE).unwrap());
        let outcome = interrupt(end, &end.arguments(address, false), call).await;
        assert_eq!(connect_error(outcome), ConnectError::Rejected(RejectCode::UNSECURE));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_waits_to_connect_stops() {
    check_all(ends(|end| !end.listens), async |end| {
        let silent = UdpSocket::bind(ANY_PORT).await.unwrap();
        let address = silent.local_addr().unwrap();
        interrupt(end, &end.arguments(address, false), silent.recv(&mut [0; 1500])).await.unwrap();
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_waits_for_data_stops_and_tells_its_peer() {
    check_all(ends(|end| !end.sends), async |end| {
        let listener = Listener::bind(ANY_PORT, patient()).unwrap();
        let address = if end.listens { free_address() } else { listener.local_addr() };
        let connect = async {
            let ours = match end.listens {
                true => Connection::connect(address, patient()).await.unwrap(),
                false => listener.accept().await.unwrap(),
            };
            // It is not due for a minute. Its ACK shows that both ends are connected.
            ours.send(b"G").await.unwrap();
            ours.acknowledged().await.unwrap();
            ours
        };
        let mut arguments = end.arguments(address, false);
        // GStreamer 1.22 does not cancel its wait on an accepted socket, so it hangs on libsrt too.
        if end.program == Program::GStreamer && end.listens {
            arguments = arguments.replace(" ! ", " poll-timeout=100 ! ");
        }
        let ours = interrupt(end, &arguments, connect).await;
        assert_eq!(ours.closed().await.peer, Some(CloseReason::API));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_viewer_that_leaves_during_a_repair_is_not_warned_of_loss() {
    let listener = Listener::bind(ANY_PORT, patient()).unwrap();
    let relay = Relay::start(listener.local_addr(), Link::default()).unwrap();
    // The second of three messages never gets through, but has a minute left to.
    let gap = b"missing";
    relay.drop_if(move |_, datagram| datagram.ends_with(gap));
    let end = End { program: Program::Ffmpeg, sends: false, listens: false };
    let mut process =
        Process::start(end.program, Library::Ours, &end.arguments(relay.addr(), false));
    let ours = bounded(listener.accept()).await.unwrap();
    for message in [&b"first"[..], gap, b"third"] {
        ours.send(message).await.unwrap();
    }
    // The counters have no event to wait for.
    bounded(async {
        while ours.stats().packets_reported_lost == 0 {
            tokio::task::yield_now().await;
        }
    })
    .await;
    process.interrupt();
    bounded(process.finish()).await;
    assert!(!process.log().contains("SRT warning"), "{}", process.log());
}
