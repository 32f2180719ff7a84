//! Calls that never wait, and waiting for them to have something to do.

use std::{
    io::ErrorKind,
    pin::pin,
    sync::Arc,
    task::{Context, Waker},
    time::{Duration, Instant},
};

use srt_socket::{CloseNotice, CloseReason, Config, Connection, Error, GroupKind, Listener};

use crate::{bounded, call, content, listener, loopback, pair, peer_reason};

fn is_ready(wait: impl Future) -> bool {
    pin!(wait).poll(&mut Context::from_waker(Waker::noop())).is_ready()
}

async fn pair_with(config: Config) -> (Connection, Connection) {
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let caller = bounded(Connection::connect(listener.local_addr(), config)).await.unwrap();
    (caller, listener.accept().await.unwrap())
}

#[tokio::test]
async fn a_listener_stays_acceptable_until_its_backlog_is_taken() {
    let listener = listener();
    assert!(listener.try_accept().unwrap().is_none());
    let waits =
        async { tokio::try_join!(listener.acceptable(), listener.acceptable(), call(&listener)) };
    let (.., caller) = bounded(waits).await.unwrap();
    assert!(is_ready(listener.acceptable()));
    assert_eq!(listener.try_accept().unwrap().unwrap().remote_addr(), caller.local_addr());
    assert!(!is_ready(listener.acceptable()));

    let waits = async { tokio::join!(listener.acceptable(), listener.endpoint().shutdown()) };
    assert!(matches!(bounded(waits).await.0, Err(Error::EndpointClosed)));
    assert!(matches!(listener.try_accept(), Err(Error::EndpointClosed)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn threads_outside_the_runtime_all_learn_of_each_message_and_take_nothing() {
    let (sender, receiver) = pair_with(Config::message()).await;
    let (receiver, mut message) = (Arc::new(receiver), Vec::new());
    for number in 0..20 {
        assert_eq!(receiver.try_recv(&mut message).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert!(!is_ready(receiver.readable()));
        let waiters = [(); 3].map(|()| {
            let (runtime, receiver) = (tokio::runtime::Handle::current(), receiver.clone());
            std::thread::spawn(move || runtime.block_on(bounded(receiver.readable())))
        });
        sender.try_send(&[number]).unwrap();
        waiters.into_iter().for_each(|waiter| waiter.join().unwrap());
        assert!(receiver.try_recv(&mut message).unwrap().is_some());
        assert_eq!(message, [number]);
    }
    bounded(sender.close(CloseNotice::plain())).await.unwrap();
    bounded(receiver.readable()).await;
    assert!(receiver.try_recv(&mut message).unwrap().is_none());
}

#[tokio::test]
async fn a_group_is_readable_from_a_messages_play_time() {
    let config = Config::live().with_latency(Duration::from_millis(200)).unwrap();
    let listener = Listener::bind(loopback(), config.clone().with_groups(true).unwrap()).unwrap();
    let links = [listener.local_addr(); 2];
    let sender =
        bounded(Connection::connect_group(GroupKind::Broadcast, links, config)).await.unwrap();
    let (receiver, mut message) = (listener.try_accept().unwrap().unwrap(), Vec::new());

    let sent = Instant::now();
    bounded(sender.writable()).await;
    sender.try_send(b"a frame").unwrap();
    bounded(receiver.readable()).await;
    assert!(sent.elapsed() >= Duration::from_millis(190));
    assert!(receiver.try_recv(&mut message).unwrap().is_some());
    assert_eq!(message, b"a frame");
    assert!(!is_ready(receiver.readable()));
}

#[tokio::test]
async fn a_stream_larger_than_the_buffers_goes_through_on_readiness_alone() {
    let config = Config::stream().with_receive_buffer(1 << 16).unwrap();
    let (writer, reader) = pair_with(config.with_send_buffer(1 << 16).unwrap()).await;
    let (data, mut blocked) = (content(1 << 20), 0);
    let write = async {
        let mut rest = &data[..];
        while !rest.is_empty() {
            match writer.try_write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::WouldBlock);
                    assert!(!is_ready(writer.writable()));
                    blocked += 1;
                    writer.writable().await;
                }
            }
        }
        writer.close(CloseNotice::plain()).await.unwrap();
    };
    let read = async {
        let (mut received, mut buf) = (Vec::new(), [0; 5000]);
        loop {
            reader.readable().await;
            match reader.try_read(&mut buf).unwrap() {
                0 => return received,
                len => received.extend_from_slice(&buf[..len]),
            }
        }
    };
    let ((), received) = bounded(async { tokio::join!(write, read) }).await;
    assert!(received == data && blocked > 0);
}

#[tokio::test]
async fn an_ending_makes_a_connection_ready_with_the_peers_reason() {
    let (caller, accepted) = pair().await;
    assert_eq!(accepted.try_recv(&mut Vec::new()).unwrap_err().kind(), ErrorKind::Unsupported);
    assert!(!is_ready(accepted.closed()));
    caller.abort(CloseNotice::engine(CloseReason::RESOURCE));
    bounded(async { tokio::join!(accepted.readable(), accepted.closed()) }).await;
    assert!(is_ready(accepted.writable()));
    for result in [accepted.try_read(&mut [0]), accepted.try_write(&[0])] {
        assert_eq!(peer_reason(&result.unwrap_err()), Some(CloseReason::RESOURCE));
    }
}
