//! Ctrl-C and SIGTERM.

use std::{
    os::{fd::OwnedFd, unix::net::UnixStream},
    time::Duration,
};

use closecode::{CloseCode, Connection as _};
use futures::AsyncWriteExt;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{net::TcpStream, time::timeout};

use crate::support::{ALL_SCHEMES, Running, command, fill, in_time, listen, pair};

fn send(signal: Signal, to: &Running) {
    let pid = Pid::from_raw(to.child.id().unwrap().try_into().unwrap()).unwrap();
    kill_process(pid, signal).unwrap();
}

#[tokio::test]
async fn sigterm_closes_every_connection_of_a_listener() {
    for scheme in ALL_SCHEMES {
        let (mut listener, target) = listen(scheme, &[]).await;
        let dialers = [target.dial(&[]), target.dial(&[])];
        listener.expect_connected().await;
        listener.expect_connected().await;

        send(Signal::TERM, &listener);
        for mut dialer in dialers {
            listener.expect_closed("local", "SHUTDOWN").await;
            dialer.expect_connected().await;
            dialer.expect_closed("remote", "SHUTDOWN").await;
            dialer.finish().await.assert_success();
        }
        listener.finish().await.assert_success();
    }
}

#[tokio::test]
async fn ctrl_c_closes_a_dialer_that_was_waiting_to_send_another_code() {
    for scheme in ALL_SCHEMES {
        let (mut listener, mut dialer) = pair(scheme, &[], &["--close=gated", "--after=1h"]).await;
        send(Signal::INT, &dialer);
        dialer.expect_closed("local", "SHUTDOWN").await;
        dialer.finish().await.assert_success();
        listener.expect_closed("remote", "SHUTDOWN").await;
    }
}

#[tokio::test]
async fn a_listener_without_connections_just_exits() {
    for options in [&[][..], &["--once"]] {
        let (listener, _) = listen("quic", options).await;
        send(Signal::TERM, &listener);
        listener.finish().await.assert_success();
    }
}

#[tokio::test]
async fn an_echo_that_nobody_reads_does_not_hold_up_the_shutdown() {
    const SMALL_BUFFER: usize = 64 * 1024;
    let (mut listener, target) = listen("srt", &[]).await;
    let config = srt_socket::Config::stream().with_receive_buffer(SMALL_BUFFER).unwrap();
    let config = config.with_send_buffer(SMALL_BUFFER).unwrap();
    let peer = closecode_srt::Connection::connect(target.bound, config).await.unwrap();
    listener.expect_connected().await;
    in_time(peer.io().write_all(&vec![0; 32 * SMALL_BUFFER])).await.unwrap();

    send(Signal::TERM, &listener);
    // SRT's linger is 180 s.
    let reason = timeout(Duration::from_secs(20), peer.closed()).await.unwrap();
    assert_eq!(reason.code(), CloseCode::SHUTDOWN);
}

#[tokio::test]
async fn a_second_signal_stops_the_wait_for_a_peer_that_does_not_hang_up() {
    let (mut listener, target) = listen("tcp+yamux", &[]).await;
    let _deaf = TcpStream::connect(target.bound).await.unwrap();
    listener.expect_connected().await;
    send(Signal::INT, &listener);
    listener.expect_closed("local", "SHUTDOWN").await;
    send(Signal::INT, &listener);
    listener.finish().await.assert_failure(1, "interrupted while closing");
}

/// Both of the command's output streams, which are full.
fn unread() -> (UnixStream, impl Fn() -> OwnedFd) {
    let (stream, reader) = UnixStream::pair().unwrap();
    fill(&stream);
    (reader, move || stream.try_clone().unwrap().into())
}

#[tokio::test]
async fn a_second_signal_exits_while_the_output_is_unread() {
    let exits = async |name, rest: &[&str]| {
        let config = srt_socket::Config::live();
        let peer = srt_socket::Listener::bind("127.0.0.1:0".parse().unwrap(), config).unwrap();
        let (address, (_reader, stream)) = (format!("srt://{}", peer.local_addr()), unread());
        let mut command = command(&[&[name, "-v", &address], rest].concat());
        let mut child = command.stdout(stream()).stderr(stream()).spawn().unwrap();
        // It calls only once it has caught the signals.
        let peer = in_time(peer.accept()).await.unwrap();
        peer.send(b"frame").await.unwrap();
        let pid = Pid::from_raw(child.id().unwrap().try_into().unwrap()).unwrap();
        // Signals that come together count as one, and nothing shows when the first was taken.
        let status = in_time(async {
            loop {
                kill_process(pid, Signal::TERM).unwrap();
                if let Ok(status) = timeout(Duration::from_millis(200), child.wait()).await {
                    break status.unwrap();
                }
            }
        });
        assert_eq!(status.await.code(), Some(1), "{name}");
    };
    tokio::join!(exits("dial", &[]), exits("pipe", &["-"]));
}

#[tokio::test]
async fn an_error_that_cannot_be_written_does_not_hold_up_the_exit() {
    let (_reader, stream) = unread();
    let mut child = command(&["listen", "nowhere"]).stderr(stream()).spawn().unwrap();
    assert_eq!(in_time(child.wait()).await.unwrap().code(), Some(2));
}
