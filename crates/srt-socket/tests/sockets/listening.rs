use std::{io, net::UdpSocket, sync::Arc, time::Duration};

use srt_socket::{
    CloseNotice, CloseReason, Config, ConnectError, Connection, Endpoint, Error, Listener,
    RejectCode,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::Notify,
};

use crate::{bounded, call, listener, loopback};

fn rejection(result: Result<Connection, Error>) -> RejectCode {
    match result {
        Err(Error::Connect(ConnectError::Rejected(code))) => code,
        other => panic!("not a rejection: {other:?}"),
    }
}

#[tokio::test]
async fn a_connection_that_has_ended_is_still_accepted_with_its_data_and_reason() {
    let listener = listener();
    let mut caller = call(&listener).await.unwrap();
    caller.write_all(b"hello").await.unwrap();
    caller.close(CloseNotice::user(4001).with_message("bye")).await.unwrap();

    let mut accepted = listener.accept().await.unwrap();
    let record = accepted.close_record().unwrap();
    assert_eq!(
        (record.peer, record.message.as_deref()),
        (Some(CloseReason::new(4001)), Some("bye"))
    );
    let mut received = Vec::new();
    assert!(accepted.read_to_end(&mut received).await.is_err());
    assert_eq!(received, b"hello");
}

#[tokio::test]
async fn a_full_backlog_rejects_until_one_is_accepted() {
    let listener = Endpoint::builder()
        .with_backlog(1)
        .bind(loopback())
        .unwrap()
        .listen(Config::stream())
        .unwrap();
    let _first = call(&listener).await.unwrap();
    assert_eq!(rejection(call(&listener).await), RejectCode::BACKLOG);
    let _accepted = listener.accept().await.unwrap();
    call(&listener).await.unwrap();
}

#[tokio::test]
async fn each_caller_is_decided_on_alone() {
    let (asked, endpoint) = (Arc::new(Notify::new()), Endpoint::bind(loopback()).unwrap());
    let on_slow = asked.clone();
    let decide = move |request: srt_socket::Request| {
        let on_slow = on_slow.clone();
        async move {
            match request.stream_id() {
                Some("slow") => {
                    on_slow.notify_one();
                    std::future::pending().await
                }
                Some("panic") => panic!("a fault in the application"),
                Some("good") if request.remote_addr().ip().is_loopback() => Ok(Config::stream()),
                _ => Err(RejectCode::new(2001)),
            }
        }
    };
    let listener = endpoint.listen_with(decide).unwrap();
    let call = |id| {
        Connection::connect(listener.local_addr(), Config::stream().with_stream_id(id).unwrap())
    };

    let _slow = tokio::spawn(call("slow"));
    bounded(asked.notified()).await;
    assert_eq!(rejection(call("panic").await), RejectCode::ISE);
    assert_eq!(rejection(call("other").await), RejectCode::new(2001));
    let _good = call("good").await.unwrap();
    assert_eq!(listener.accept().await.unwrap().stream_id().as_deref(), Some("good"));
}

#[tokio::test]
async fn a_dropped_listener_closes_only_what_it_has_not_handed_out() {
    let listener = listener();
    let endpoint = listener.endpoint().clone();
    let mut kept = call(&listener).await.unwrap();
    let mut accepted = listener.accept().await.unwrap();
    let waiting = call(&listener).await.unwrap();
    assert!(matches!(endpoint.listen(Config::stream()), Err(Error::AlreadyListening)));

    drop(listener);
    assert_eq!(bounded(waiting.closed()).await.peer, Some(CloseReason::DEADLSN));
    kept.write_u8(7).await.unwrap();
    assert_eq!(bounded(accepted.read_u8()).await.unwrap(), 7);
    call(&endpoint.listen(Config::stream()).unwrap()).await.unwrap();
}

#[tokio::test]
async fn junk_is_counted_and_the_next_caller_gets_in() {
    let listener = listener();
    let stranger = UdpSocket::bind(loopback()).unwrap();
    for junk in
        [&[1, 2, 3][..], &[0xFF; 100], &[&[0x80][..], &[0; 20]].concat(), &[0x55; 60_000], &[]]
    {
        stranger.send_to(junk, listener.local_addr()).unwrap();
    }
    call(&listener).await.unwrap();
    let stats = listener.endpoint().stats();
    assert_eq!((stats.malformed, stats.unroutable), (2, 2));
}

#[tokio::test]
async fn bad_addresses_fail_with_their_cause() {
    let taken = listener();
    let busy = Listener::bind(taken.local_addr(), Config::stream()).unwrap_err();
    assert_eq!(io::Error::from(busy).kind(), io::ErrorKind::AddrInUse);

    for (address, cause) in
        [("127.0.0.1:0", "port 0"), ("0.0.0.0:9", "wildcard"), ("[::1]:9", "IPv6")]
    {
        let error =
            taken.endpoint().connect(address.parse().unwrap(), Config::stream()).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_dead_listener_times_out() {
    let silent = UdpSocket::bind(loopback()).unwrap();
    let config = Config::stream().with_connect_timeout(Duration::from_millis(50)).unwrap();
    let error =
        bounded(Connection::connect(silent.local_addr().unwrap(), config)).await.unwrap_err();
    assert!(matches!(error, Error::Connect(ConnectError::TimedOut)), "{error}");
}

#[tokio::test]
async fn cancelling_connect_or_accept_releases_the_port() {
    let silent = tokio::net::UdpSocket::bind(loopback()).await.unwrap();
    let listener = listener();
    let listening_at = listener.local_addr();
    let accepting = tokio::spawn(async move { listener.accept().await });
    let calling = tokio::spawn(Connection::connect(silent.local_addr().unwrap(), Config::stream()));
    let (_, calling_from) = bounded(silent.recv_from(&mut [0; 100])).await.unwrap();

    for (task, address) in [(accepting, listening_at), (calling, calling_from)] {
        task.abort();
        assert!(task.await.unwrap_err().is_cancelled());
        // The endpoint's task needs one more turn, and no timer.
        tokio::task::yield_now().await;
        UdpSocket::bind(address).unwrap();
    }
}

#[tokio::test]
async fn a_version_4_caller_is_told_so_whatever_the_application_would_say() {
    let listener = Endpoint::bind(loopback())
        .unwrap()
        .listen_with(async |_| Err(RejectCode::NOTFOUND))
        .unwrap();
    let socket = tokio::net::UdpSocket::bind(loopback()).await.unwrap();
    let exchange = async |kind: u32, cookie: u32| {
        let words = [0x8000_0000, 0, 0, 0, 4, 2, 1, 1500, 8192, kind, 77, cookie, 0, 0, 0, 0];
        socket.send_to(&words.map(u32::to_be_bytes).concat(), listener.local_addr()).await.unwrap();
        let mut answer = [[0; 4]; 16];
        bounded(socket.recv(answer.as_flattened_mut())).await.unwrap();
        (u32::from_be_bytes(answer[9]), u32::from_be_bytes(answer[11]))
    };
    let (_, cookie) = exchange(1, 0).await;
    assert_eq!(exchange(u32::MAX, cookie).await.0, 1008);
    assert!(listener.rejected().await.unwrap().to_string().contains("handshake version 4"));
}

#[tokio::test]
async fn debug_output_holds_no_data() {
    let (mut caller, accepted) = crate::pair().await;
    caller.write_all(&[201; 100]).await.unwrap();
    assert!(!format!("{caller:?} {accepted:?}").contains("201, 201"));
}

#[tokio::test]
async fn the_wait_for_rejections_ends_with_the_endpoint() {
    let listener = listener();
    let both = async { tokio::join!(listener.rejected(), listener.endpoint().shutdown()) };
    assert!(matches!(bounded(both).await.0, Err(Error::EndpointClosed)));
}

/// Only a key derivation would show that the passphrase is wrong.
#[tokio::test]
async fn a_full_port_rejects_a_caller_before_it_derives_a_key() {
    let secret = |passphrase| Config::stream().with_passphrase(passphrase).unwrap();
    let limits = srt_socket::EndpointConfig::default().with_max_connections(1);
    let endpoint = Endpoint::builder().with_limits(limits).bind(loopback()).unwrap();
    let listener = endpoint.listen(secret("the right one")).unwrap();
    let _first = Connection::connect(listener.local_addr(), secret("the right one")).await.unwrap();
    let second = Connection::connect(listener.local_addr(), secret("the wrong one")).await;
    assert_eq!(rejection(second), RejectCode::RESOURCE);
}
