//! What workers share, which the public API cannot hold locked.

use std::{
    panic::{RefUnwindSafe, UnwindSafe},
    sync::mpsc,
    thread,
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    runtime,
    sync::oneshot,
};

use super::*;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A runtime on a thread of its own, until the sender is dropped.
fn runtime() -> (runtime::Handle, oneshot::Sender<()>) {
    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
    thread::spawn(move || runtime.block_on(stopped));
    (handle, stop)
}

#[tokio::test]
async fn data_flows_while_another_worker_is_blocked_and_holds_every_other_lock() {
    let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let config = Config::stream().with_peer_idle_timeout(TIME_LIMIT).unwrap();
    let config = config.with_connect_timeout(TIME_LIMIT).unwrap();
    let runtimes = [runtime(), runtime()];
    let builder = Endpoint::builder().with_workers(runtimes.iter().map(|it| it.0.clone()));
    let listener = builder.bind(loopback).unwrap().listen(config.clone()).unwrap();
    let mut caller = Connection::connect(listener.local_addr(), config).await.unwrap();
    let accepted = listener.accept().await.unwrap();

    let (endpoint, own) = (listener.endpoint().clone(), accepted.worker());
    let ((locked, is_locked), (_release, released)) = (oneshot::channel(), mpsc::channel::<()>());
    runtimes[1 - own].0.spawn(async move {
        let _locks = (endpoint.listening.lock_all(), endpoint.ports[1 - own].lock_all());
        locked.send(()).unwrap();
        released.recv().ok();
    });
    is_locked.await.unwrap();

    runtimes[own].0.spawn(async move { tokio::io::copy(&mut &accepted, &mut &accepted).await });
    let echoes = async {
        for round in 0..20 {
            let (sent, mut received) = (vec![round; 50_000], vec![0; 50_000]);
            caller.write_all(&sent).await.unwrap();
            caller.read_exact(&mut received).await.unwrap();
            assert!(received == sent);
        }
    };
    tokio::time::timeout(TIME_LIMIT, echoes).await.unwrap();
}

#[tokio::test]
async fn a_caller_whose_room_is_taken_gets_that_of_the_next_closed_connection() {
    let loopback = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
    let config = Config::stream().with_connect_timeout(TIME_LIMIT).unwrap();
    let limits = crate::EndpointConfig::default().with_max_connections(2);
    let endpoint = Endpoint::builder().with_limits(limits).bind(loopback).unwrap();
    let (listener, mut callers) = crate::internal::listen(&endpoint, None).unwrap();
    let call = || tokio::spawn(Connection::connect(endpoint.local_addr(), config.clone()));
    let mut closed = Vec::new();
    for _ in 0..2 {
        let call = call();
        callers.recv().await.unwrap().answer(Ok(config.clone())).unwrap();
        let (_caller, accepted) = (call.await.unwrap().unwrap(), listener.accept().await.unwrap());
        accepted.close(CloseNotice::plain()).await.unwrap();
        closed.push(accepted);
    }
    let _call = call();
    let caller = callers.recv().await.unwrap();

    // The caller makes room and waits for the accept queue, as it does while another worker accepts.
    let (locks, port) = (endpoint.listening.lock_all(), &endpoint.ports[0]);
    let (settings, start) = (config.clone(), std::time::Instant::now());
    let answer = thread::spawn(move || caller.answer(Ok(settings)).map(drop));
    while port.is_full() {
        assert!(start.elapsed() < TIME_LIMIT);
        thread::yield_now();
    }
    let peer = std::net::UdpSocket::bind(loopback).unwrap();
    port.connect(|engine| engine.connect(now(), peer.local_addr().unwrap(), config)).unwrap();
    drop(locks);
    assert_eq!(answer.join().unwrap(), Ok(()));
}

/// They were released so, which must not depend on the runtimes that the builder holds.
const _: () = {
    const fn is_unwind_safe<T: UnwindSafe + RefUnwindSafe>() {}
    is_unwind_safe::<(EndpointBuilder, Endpoint, Listener, Connection)>();
};
