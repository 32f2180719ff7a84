use std::{net::SocketAddr, time::Instant};

use closecode::Connection as _;
use closecode_srt::{read_rejection, read_shutdown, reject_code};
use srt_socket::{CloseReason, Config, Endpoint, EndpointConfig, Listener, RejectCode};
use tokio::net::UdpSocket;

use crate::{SPEC, bounded, bytes, close, code_and_message, table};

const SHUTDOWN_HEADER: [u8; 8] = [0x80, 5, 0, 0, 0, 0, 0, 0];

fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

async fn receive(socket: &UdpSocket) -> Vec<u8> {
    let mut datagram = Vec::with_capacity(1500);
    bounded(socket.recv_buf(&mut datagram)).await.unwrap();
    datagram
}

/// Calls from a plain socket, and returns it with the listener's last handshake packet.
async fn call(listener: &Listener) -> (UdpSocket, Vec<u8>) {
    let socket = UdpSocket::bind(any_port()).await.unwrap();
    socket.connect(listener.local_addr()).await.unwrap();
    let (now, mut datagram) = (Instant::now(), Vec::new());
    let mut endpoint = srt_proto::Endpoint::new(EndpointConfig::default(), [0; 32]);
    let mut caller = endpoint.connect(now, listener.local_addr(), Config::stream()).unwrap();
    while caller.handshake_result().is_none() {
        caller.poll_transmit(now, 1, &mut datagram).unwrap();
        socket.send(&datagram).await.unwrap();
        datagram = receive(&socket).await;
        caller.handle_datagram(now, &datagram);
    }
    (socket, datagram)
}

#[tokio::test]
async fn shutdowns_are_written_and_read_as_shown() {
    let listener = Listener::bind(any_port(), Config::stream()).unwrap();
    let accept = async || closecode_srt::Connection::new(listener.accept().await.unwrap());
    for [what, body] in table("SRT close") {
        let (code, message) = close(what);
        let ((socket, _), ours) = (call(&listener).await, accept().await);
        ours.abort(code, message).unwrap();
        let sent = receive(&socket).await;
        assert_eq!((&sent[..8], &sent[16..]), (&SHUTDOWN_HEADER[..], &bytes(body)[..]), "{what}");

        let ((socket, _), ours) = (call(&listener).await, accept().await);
        let id = ours.srt().id().value().to_be_bytes();
        socket.send(&[&SHUTDOWN_HEADER[..], &[0; 4], &id, &bytes(body)].concat()).await.unwrap();
        assert_eq!(code_and_message(&bounded(ours.closed()).await), (code, message));
        assert_eq!(receive(&socket).await[16..], [0, 0, 0, 2], "the answer");
    }
}

#[test]
fn shutdown_codes() {
    let listed = table("SHUTDOWN code").into_iter().map(|[number, name, reads_as, _]| {
        let reason = CloseReason::new(number.parse().unwrap());
        let info = read_shutdown(reason);
        assert_eq!((info.code(), info.transport_reason()), (close(reads_as).0, Some(name)));
        reason
    });
    assert_eq!(listed.collect::<Vec<_>>(), CloseReason::NAMED);
}

#[test]
fn reject_codes() {
    for [name, sent, also] in table("Refusal") {
        let code = close(name).0;
        assert_eq!(reject_code(code).unwrap().value().to_string(), sent);
        for number in also.split(", ").filter(|number| !number.is_empty()).chain([sent]) {
            assert_eq!(
                read_rejection(RejectCode::new(number.parse().unwrap())).code(),
                code,
                "{number}"
            );
        }
    }
}

#[tokio::test]
async fn a_rejection_is_written_as_shown() {
    let example = SPEC.split_once("1403 travels as ").unwrap().1.split('.').next().unwrap();
    let listener = Endpoint::bind(any_port())
        .unwrap()
        .listen_with(async |_| Err(RejectCode::new(1403)))
        .unwrap();
    assert_eq!(call(&listener).await.1[36..40], bytes(example));
}

#[tokio::test]
async fn user_data_is_written_as_shown() {
    let listener = Listener::bind(any_port(), Config::stream()).unwrap();
    let ((socket, _), ours) = (call(&listener).await, listener.accept().await.unwrap());
    for [what, header, body] in table("User data") {
        let (kind, text) = what.trim_start_matches("kind ").split_once(", ").unwrap();
        ours.send_user_data(kind.parse().unwrap(), text.trim_matches('"').as_bytes())
            .await
            .unwrap();
        let sent = receive(&socket).await;
        assert_eq!([&sent[..8], &sent[16..]], [bytes(header), bytes(body)]);
    }
}

/// The engine checks its own copy, because a packaged crate has no SPEC.md.
#[test]
fn the_engine_has_the_test_vectors_as_shown() {
    let copy = include_str!("../../../crates/srt-proto/src/seal/vectors.md");
    let shown =
        table("Test vector").into_iter().map(|[name, bytes]| format!("| {name} | {bytes} |"));
    assert_eq!(copy.lines().skip(2).collect::<Vec<_>>(), shown.collect::<Vec<_>>());
}
