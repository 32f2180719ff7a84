//! Each async call does what it documents when its future is dropped.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use srt_socket::{
    CloseNotice, CloseReason, Config, Connection, Endpoint, GroupKind, Listener, RejectCode, Url,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{all_tasks_end, bounded, call, content, listener, loopback, pair};

/// Polls once, and drops the future.
async fn poll_once<T>(work: impl Future<Output = T>) -> Poll<T> {
    let mut work = pin!(work);
    poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await
}

/// Cancels the call whenever it would wait, and makes it anew.
async fn impatiently<T>(mut attempt: impl AsyncFnMut() -> T) -> T {
    bounded(async {
        loop {
            match poll_once(attempt()).await {
                Poll::Ready(value) => return value,
                Poll::Pending => tokio::time::sleep(Duration::from_millis(1)).await,
            }
        }
    })
    .await
}

#[tokio::test]
async fn a_listener_loses_no_caller_and_no_rejection() {
    let listener = listener();
    let (caller, accepted) =
        tokio::join!(call(&listener), impatiently(async || listener.accept().await));
    let port = caller.unwrap().endpoint().local_addr();
    assert_eq!(accepted.unwrap().remote_addr(), port);

    let misfit = Connection::connect(listener.local_addr(), Config::live());
    let (_, rejection) =
        tokio::join!(misfit, impatiently(async || listener.rejected().await.unwrap()));
    assert_eq!(rejection.code, RejectCode::MESSAGEAPI);
}

#[tokio::test]
async fn reads_and_writes_lose_and_repeat_no_byte() {
    let small = Config::stream().with_send_buffer(50_000).unwrap();
    let listener = listener();
    let mut caller = Connection::connect(listener.local_addr(), small).await.unwrap();
    let mut accepted = listener.accept().await.unwrap();
    let (data, mut received) = (content(500_000), Vec::new());
    let write = async {
        let mut rest = &data[..];
        while !rest.is_empty() {
            rest = &rest[impatiently(async || caller.write(rest).await).await.unwrap()..];
        }
        impatiently(async || caller.shutdown().await).await.unwrap();
    };
    let read = async {
        while impatiently(async || accepted.read_buf(&mut received).await).await.unwrap() > 0 {}
    };
    tokio::join!(write, read);
    assert!(received == data);
}

#[tokio::test]
async fn messages_are_neither_lost_nor_repeated() {
    let small = Config::message().with_send_buffer(50_000).unwrap();
    let listener = Listener::bind(loopback(), Config::message()).unwrap();
    let caller = Connection::connect(listener.local_addr(), small).await.unwrap();
    let accepted = listener.accept().await.unwrap();
    let send = async {
        for number in 0..50 {
            impatiently(async || caller.send(&[number; 10_000]).await).await.unwrap();
        }
        caller.close(CloseNotice::plain()).await.unwrap();
    };
    let receive = async {
        let mut message = Vec::new();
        for number in 0..50 {
            impatiently(async || accepted.recv(&mut message).await).await.unwrap();
            assert!(message == [number; 10_000]);
        }
        assert!(impatiently(async || accepted.recv(&mut message).await).await.unwrap().is_none());
    };
    tokio::join!(send, receive);
}

#[tokio::test]
async fn user_data_is_neither_lost_nor_repeated() {
    let (caller, accepted) = pair().await;
    for kind in 0..20 {
        impatiently(async || caller.send_user_data(kind, b"tally").await).await.unwrap();
        assert_eq!(impatiently(async || accepted.recv_user_data().await).await.unwrap().kind, kind);
    }
}

#[tokio::test]
async fn a_close_goes_on_with_its_data_and_its_reason() {
    let (mut caller, mut accepted) = pair().await;
    caller.write_all(&content(100_000)).await.unwrap();
    assert!(poll_once(caller.close(CloseNotice::user(4001))).await.is_pending());
    drop(caller);

    let mut received = vec![0; 100_000];
    bounded(accepted.read_exact(&mut received)).await.unwrap();
    assert!(received == content(100_000));
    assert_eq!(impatiently(async || accepted.closed().await).await.code, Some(4001));
}

#[tokio::test]
async fn a_shutdown_goes_on() {
    let (caller, accepted) = pair().await;
    assert!(poll_once(caller.endpoint().shutdown()).await.is_pending());
    assert_eq!(bounded(accepted.closed()).await.peer, Some(CloseReason::CLEANUP));
}

#[tokio::test]
async fn a_change_of_links_is_not_missed() {
    let listener = Listener::bind(loopback(), Config::live().with_groups(true).unwrap()).unwrap();
    let address = listener.local_addr();
    let caller = Connection::connect_group(GroupKind::Broadcast, [address], Config::live());
    let caller = bounded(caller).await.unwrap();
    let accepted = listener.accept().await.unwrap();
    caller.add_link(address).unwrap();
    let mut links = accepted.links();
    while links.len() < 2 {
        links = impatiently(async || accepted.links_changed(&links).await).await;
    }
    assert_ne!(links[0].remote_addr, links[1].remote_addr);
}

#[tokio::test]
async fn an_attempt_to_connect_leaves_no_task_and_no_port() {
    let silent = tokio::net::UdpSocket::bind(loopback()).await.unwrap();
    let remote = silent.local_addr().unwrap();
    // Longer than the test waits, so that only the cancelling can end an attempt.
    let patient = || Config::live().with_connect_timeout(Duration::from_secs(100)).unwrap();
    let url = |options| format!("srt://{remote}?conntimeo=100s&{options}").parse::<Url>().unwrap();
    let (single, group) = (url(""), url("grouptype=backup"));
    let listening: Url = "srt://127.0.0.1:0?mode=listener".parse().unwrap();
    let endpoint = || Endpoint::bind(loopback()).unwrap();

    let (mut ports, mut datagram) = (std::collections::HashSet::new(), [0; 1500]);
    let all_have_called = async {
        while ports.len() < 7 {
            ports.insert(silent.recv_from(&mut datagram).await.unwrap().1);
        }
    };
    tokio::select! {
        () = bounded(all_have_called) => {}
        early = Connection::connect(remote, patient()) => panic!("{early:?}"),
        early = Connection::connect_group(GroupKind::Backup, [remote; 2], patient()) => panic!("{early:?}"),
        early = async { endpoint().connect(remote, patient()).await } => panic!("{early:?}"),
        early = async { endpoint().rendezvous(remote, patient()).await } => panic!("{early:?}"),
        early = single.open() => panic!("{early:?}"),
        early = group.connect_to(remote) => panic!("{early:?}"),
        early = listening.open() => panic!("{early:?}"),
    }
    all_tasks_end().await;
    for port in ports {
        // Another test may have been given the port since, and keeps it only until it ends.
        bounded(async {
            while std::net::UdpSocket::bind(port).is_err() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        })
        .await;
    }
}
