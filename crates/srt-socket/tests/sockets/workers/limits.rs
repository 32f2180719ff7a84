//! Each limit holds for the endpoint as a whole.

use std::time::Instant;

use srt_socket::EndpointConfig;
use tokio::sync::{Semaphore, mpsc};

use super::*;

async fn limited(builder: EndpointBuilder) -> (Endpoint, Vec<Endpoint>) {
    let endpoint = builder.bind(loopback()).unwrap();
    let peers = peers_of(&endpoint, WORKERS).await;
    (endpoint, peers)
}

fn with(limit: fn(EndpointConfig) -> EndpointConfig) -> EndpointBuilder {
    builder().with_limits(limit(EndpointConfig::default()))
}

#[tokio::test(flavor = "multi_thread")]
async fn connections() {
    let (endpoint, peers) = limited(with(|it| it.with_max_connections(2))).await;
    let listener = endpoint.listen(stream()).unwrap();
    let (first, _second) = (call(&peers[0], &listener).await, call(&peers[1], &listener).await);
    assert_eq!(rejection(&peers[2], &endpoint).await, RejectCode::RESOURCE);
    let refused = endpoint.connect(peers[3].local_addr(), stream()).await;
    assert!(matches!(refused, Err(Error::Connect(ConnectError::TooManyConnections))));

    // One that has ended gives up its place to a caller on another worker.
    first.1.close(CloseNotice::plain()).await.unwrap();
    let _third = call(&peers[2], &listener).await;
    assert_eq!(rejection(&peers[0], &endpoint).await, RejectCode::RESOURCE);
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_that_come_at_once() {
    let (endpoint, peers) = limited(with(|it| it.with_max_connections(10))).await;
    let (_listener, to) = (endpoint.listen(stream()).unwrap(), endpoint.local_addr());
    let calls = peers.into_iter().cycle().take(40);
    let calls: tokio::task::JoinSet<_> =
        calls.map(|peer| async move { peer.connect(to, stream()).await }).collect();
    assert_eq!(bounded(calls.join_all()).await.iter().flatten().count(), 10);
}

#[tokio::test(flavor = "multi_thread")]
async fn backlog() {
    let (endpoint, peers) = limited(builder().with_backlog(1)).await;
    let listener = endpoint.listen(stream()).unwrap();
    let _first = peers[0].connect(endpoint.local_addr(), stream()).await.unwrap();
    assert_eq!(rejection(&peers[1], &endpoint).await, RejectCode::BACKLOG);
    let _accepted = listener.accept().await.unwrap();
    assert_eq!(call(&peers[1], &listener).await.1.worker(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn pending_handshakes() {
    static VERDICTS: Semaphore = Semaphore::const_new(0);
    let (endpoint, peers) = limited(with(|it| it.with_max_pending_handshakes(1))).await;
    let (ask, mut asked) = mpsc::channel(WORKERS);
    let decide = move |_| {
        ask.try_send(()).unwrap();
        async { VERDICTS.acquire().await.map(|_| stream()).map_err(|_| RejectCode::ISE) }
    };
    let listener = endpoint.listen_with(decide).unwrap();
    let second = async {
        bounded(asked.recv()).await;
        assert_eq!(rejection(&peers[1], &endpoint).await, RejectCode::BACKLOG);
        VERDICTS.add_permits(1);
    };
    tokio::join!(call(&peers[0], &listener), second);
    call(&peers[1], &listener).await;
}

/// One address gets 16 at once, and the next a second later.
#[tokio::test(flavor = "multi_thread")]
async fn key_derivations() {
    let (endpoint, peers) = limited(with(|it| it.with_max_key_derivations(1))).await;
    let listener = endpoint.listen_with(async |_| Err(RejectCode::NOTFOUND)).unwrap();
    let (start, to) = (Instant::now(), endpoint.local_addr());
    for peer in peers.into_iter().cycle().take(17) {
        let config = stream().with_passphrase("a long passphrase").unwrap();
        tokio::spawn(async move { peer.connect(to, config).await });
    }
    for _ in 0..17 {
        bounded(listener.rejected()).await.unwrap();
    }
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn closing_connections() {
    let (endpoint, peers) = limited(builder().with_max_closing(2)).await;
    let mut readers = Vec::new();
    for peer in &peers[..3] {
        let listener = peer.listen(stream().with_receive_buffer(50_000).unwrap()).unwrap();
        let (mut writer, reader) = call(&endpoint, &listener).await;
        // Nobody reads yet, so its close has to wait.
        writer.write_all(&content(200_000)).await.unwrap();
        readers.push(reader);
    }
    assert_eq!(bounded(readers[0].closed()).await.peer, Some(CloseReason::INTERNAL));
    for (mut reader, is_whole) in readers.into_iter().zip([false, true, true]) {
        let mut received = Vec::new();
        bounded(reader.read_to_end(&mut received)).await.unwrap_err();
        assert_eq!(received == content(200_000), is_whole);
    }
}

#[tokio::test]
async fn close_history() {
    // With room for one, each connection is gone for certain when the next has come.
    let limits = with(|it| it.with_close_history(2).with_max_connections(1));
    let (endpoint, peers) = limited(limits).await;
    let (listener, mut ids) = (endpoint.listen(stream()).unwrap(), Vec::new());
    for (code, peer) in (4000..).zip(&peers) {
        let (_caller, accepted) = call(peer, &listener).await;
        accepted.close(CloseNotice::user(code)).await.unwrap();
        ids.push(accepted.id());
    }
    let _last = call(&peers[0], &listener).await;
    let reasons: Vec<_> = ids.iter().map(|&id| Some(endpoint.close_record(id)?.agent)).collect();
    assert_eq!(reasons, [None, None, Some(4002), Some(4003)].map(|it| it.map(CloseReason::new)));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_connections_of_a_runtime_that_stops_give_up_their_places() {
    let runtime = Runtime::new().unwrap();
    let runtimes = [runtime.handle().clone(), Handle::current()];
    let builder = with(|it| it.with_max_connections(1)).with_workers(runtimes);
    let endpoint = builder.bind(loopback()).unwrap();
    let (peers, listener) = (peers_of(&endpoint, 2).await, endpoint.listen(stream()).unwrap());
    let (_caller, lost) = call(&peers[0], &listener).await;

    tokio::task::spawn_blocking(|| drop(runtime)).await.unwrap();
    let (caller, accepted) = call(&endpoint, &peers[1].listen(stream()).unwrap()).await;
    exchange(&caller, &accepted).await;
    assert_eq!(endpoint.close_record(lost.id()).unwrap().agent, CloseReason::CLEANUP);
}
