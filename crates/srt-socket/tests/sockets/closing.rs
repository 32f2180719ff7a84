use std::time::Duration;

use srt_socket::{CloseNotice, CloseReason, Config, Connection, Error, Listener};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{bounded, call, content, listener, loopback, pair, peer_reason};

#[tokio::test]
async fn shutting_the_writer_down_ends_a_complete_transfer() {
    let (mut caller, mut accepted) = pair().await;
    caller.write_all(&content(3_000_000)).await.unwrap();
    bounded(caller.shutdown()).await.unwrap();

    let mut received = Vec::new();
    accepted.read_to_end(&mut received).await.unwrap();
    assert!(received == content(3_000_000));
    assert_eq!(accepted.closed().await.peer, Some(CloseReason::API));
}

#[tokio::test]
async fn a_dropped_writer_delivers_everything_but_no_end_of_file() {
    let (mut caller, mut accepted) = pair().await;
    caller.write_all(&content(400_000)).await.unwrap();
    drop(caller);

    let mut received = Vec::new();
    let error = bounded(accepted.read_to_end(&mut received)).await.unwrap_err();
    assert!(received == content(400_000));
    assert_eq!(peer_reason(&error), Some(CloseReason::INTERNAL));
}

#[tokio::test]
async fn a_dropped_reader_closes_without_a_reason() {
    let (caller, accepted) = pair().await;
    drop(accepted);
    assert_eq!(bounded(caller.closed()).await.peer, Some(CloseReason::FALLBACK));
}

#[tokio::test]
async fn an_abort_wakes_a_blocked_writer_with_the_reason() {
    let listener =
        Listener::bind(loopback(), Config::stream().with_receive_buffer(50_000).unwrap()).unwrap();
    let mut caller = call(&listener).await.unwrap();
    let mut accepted = listener.accept().await.unwrap();
    let abort = async {
        accepted.read_u8().await.unwrap();
        accepted.abort(CloseNotice::user(100));
    };
    let data = content(5_000_000);
    let (written, ()) = bounded(async { tokio::join!(caller.write_all(&data), abort) }).await;
    assert_eq!(peer_reason(&written.unwrap_err()), Some(CloseReason::new(100)));
    assert!(matches!(caller.close(CloseNotice::plain()).await, Err(Error::Undelivered { .. })));
}

#[tokio::test]
async fn a_close_that_cannot_deliver_says_how_much_was_left() {
    let listener =
        Listener::bind(loopback(), Config::stream().with_receive_buffer(50_000).unwrap()).unwrap();
    let config = Config::stream().with_linger(Duration::from_millis(50)).unwrap();
    let mut caller = Connection::connect(listener.local_addr(), config).await.unwrap();
    caller.write_all(&content(400_000)).await.unwrap();

    let result = bounded(caller.close(CloseNotice::plain())).await;
    assert!(matches!(result, Err(Error::Undelivered { bytes: 350_000.., .. })), "{result:?}");
    assert_eq!(
        bounded(listener.accept().await.unwrap().closed()).await.peer,
        Some(CloseReason::INTERNAL)
    );
}

#[tokio::test]
async fn an_endpoint_that_shuts_down_tells_every_peer() {
    let listener = listener();
    let callers = [call(&listener).await.unwrap(), call(&listener).await.unwrap()];
    let accepted = listener.accept().await.unwrap();
    bounded(listener.endpoint().shutdown()).await;

    for caller in callers {
        assert_eq!(bounded(caller.closed()).await.peer, Some(CloseReason::CLEANUP));
    }
    assert_eq!(accepted.closed().await.agent, CloseReason::CLEANUP);
    assert_eq!(listener.accept().await.unwrap().closed().await.agent, CloseReason::CLEANUP);
    assert!(matches!(listener.accept().await, Err(Error::EndpointClosed)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runtime_that_stops_tells_the_peer_and_leaves_nobody_waiting() {
    let listener = listener();
    let address = listener.local_addr();
    let outlive_runtime = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(Connection::connect(address, Config::stream())).unwrap()
    };
    let orphan = tokio::task::spawn_blocking(outlive_runtime).await.unwrap();

    assert_eq!(
        bounded(listener.accept().await.unwrap().closed()).await.peer,
        Some(CloseReason::CLEANUP)
    );
    bounded(orphan.close(CloseNotice::plain())).await.unwrap();
    assert_eq!(orphan.closed().await.agent, CloseReason::CLEANUP);
}

#[tokio::test]
async fn the_record_stays_readable_by_socket_id() {
    let (caller, accepted) = pair().await;
    let (endpoint, id) = (accepted.endpoint().clone(), accepted.id());
    assert_eq!(endpoint.close_record(id), None);
    caller.close(CloseNotice::user(4001)).await.unwrap();
    let record = bounded(accepted.closed()).await;
    assert_eq!(endpoint.close_record(id).as_ref(), Some(&record));

    drop(accepted);
    tokio::task::yield_now().await;
    assert_eq!(endpoint.close_record(id), Some(record));
}

#[tokio::test]
async fn the_oldest_of_too_many_closing_connections_gives_up_and_says_why() {
    let config = Config::stream().with_receive_buffer(50_000).unwrap();
    let listener = Listener::bind(loopback(), config).unwrap();
    let endpoint = srt_socket::Endpoint::builder().with_max_closing(2).bind(loopback()).unwrap();
    let mut readers = Vec::new();
    for _ in 0..3 {
        let mut caller = endpoint.connect(listener.local_addr(), Config::stream()).await.unwrap();
        // Nobody reads yet, so its close has to wait.
        caller.write_all(&content(200_000)).await.unwrap();
        readers.push(listener.accept().await.unwrap());
    }
    assert_eq!(bounded(readers[0].closed()).await.peer, Some(CloseReason::INTERNAL));
    for (mut reader, is_whole) in readers.into_iter().zip([false, true, true]) {
        let mut received = Vec::new();
        bounded(reader.read_to_end(&mut received)).await.unwrap_err();
        assert_eq!(received == content(200_000), is_whole);
    }
}

#[tokio::test]
async fn a_message_after_a_gap_stays_readable_when_its_runtime_stops() {
    let config = Config::live().with_latency(Duration::from_secs(60)).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = {
        let _context = runtime.enter();
        Listener::bind(loopback(), config.clone()).unwrap()
    };
    let (relay, to) =
        (tokio::net::UdpSocket::bind(loopback()).await.unwrap(), listener.local_addr());
    let address = relay.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut buf, mut caller) = ([0; 1500], to);
        while let Ok((len, from)) = relay.recv_from(&mut buf).await {
            caller = if from == to { caller } else { from };
            if !buf[..len].ends_with(b"lost") {
                relay.send_to(&buf[..len], if from == to { caller } else { to }).await.unwrap();
            }
        }
    });
    let sender = Connection::connect(address, config).await.unwrap();
    let receiver = listener.accept().await.unwrap();
    for message in ["first", "lost", "third"] {
        sender.send(message.as_bytes()).await.unwrap();
    }
    // Nothing announces a message before its play time.
    bounded(async {
        while receiver.stats().packets_received < 2 {
            tokio::task::yield_now().await;
        }
    })
    .await;

    runtime.shutdown_background();
    for expected in ["first", "third"] {
        let mut message = Vec::new();
        bounded(receiver.recv(&mut message)).await.unwrap();
        assert_eq!(message, expected.as_bytes());
    }
}
