use std::net::SocketAddr;

use srt_socket::{CloseNotice, Config, Connection, Endpoint, Listener};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::JoinSet,
};

use crate::{bounded, content, loopback};

/// Sends `len` bytes each way at once.
async fn exchange(a: &Connection, b: &Connection, len: usize) {
    let data = content(len);
    let send = async |mut from: &Connection| from.write_all(&data).await.unwrap();
    let receive = async |mut to: &Connection| {
        let mut received = vec![0; len];
        to.read_exact(&mut received).await.unwrap();
        assert!(received == data, "wrong bytes");
    };
    bounded(async { tokio::join!(send(a), send(b), receive(a), receive(b)) }).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn data_crosses_with_and_without_batching() {
    for (caller_batches, listener_batches) in
        [(true, true), (true, false), (false, true), (false, false)]
    {
        let bind = |batched| Endpoint::builder().with_batching(batched).bind(loopback()).unwrap();
        let listener = bind(listener_batches).listen(Config::stream()).unwrap();
        let caller =
            bind(caller_batches).connect(listener.local_addr(), Config::stream()).await.unwrap();
        exchange(&caller, &listener.accept().await.unwrap(), 5_000_000).await;
    }
}

#[tokio::test]
async fn data_crosses_ipv6_and_wildcard_listeners() {
    // The system would answer a call to 127.0.0.2 from 127.0.0.1, unless told otherwise.
    let second_loopback = if cfg!(target_os = "linux") { "127.0.0.2" } else { "127.0.0.1" };
    for (bound, called) in [
        ("[::1]:0", "::1"),
        ("[::]:0", "::1"),
        ("[::]:0", second_loopback),
        ("0.0.0.0:0", second_loopback),
    ] {
        let listener = Listener::bind(bound.parse().unwrap(), Config::stream()).unwrap();
        let address = SocketAddr::new(called.parse().unwrap(), listener.local_addr().port());
        let caller = Connection::connect(address, Config::stream()).await.unwrap();
        let accepted = listener.accept().await.unwrap();
        assert_eq!(accepted.remote_addr().is_ipv4(), address.is_ipv4());
        exchange(&caller, &accepted, 300_000).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_connections_share_one_port_at_each_end() {
    const CONNECTIONS: usize = 100;
    let listener = crate::listener();
    let (address, client) = (listener.local_addr(), Endpoint::bind(loopback()).unwrap());
    let mut tasks = JoinSet::new();
    for number in 0..CONNECTIONS {
        let (client, len) = (client.clone(), 20_000 + number);
        tasks.spawn(async move {
            let config = Config::stream().with_stream_id(&len.to_string()).unwrap();
            let mut caller = client.connect(address, config).await.unwrap();
            caller.write_all(&content(len)).await.unwrap();
            caller.close(CloseNotice::plain()).await.unwrap();
        });
    }
    for _ in 0..CONNECTIONS {
        let mut accepted = bounded(listener.accept()).await.unwrap();
        tasks.spawn(async move {
            let mut received = Vec::new();
            accepted.read_to_end(&mut received).await.unwrap();
            assert!(received == content(accepted.stream_id().unwrap().parse().unwrap()));
        });
    }
    bounded(tasks.join_all()).await;
}

#[tokio::test]
async fn a_small_receive_buffer_slows_the_writer_down_and_loses_nothing() {
    let config = Config::stream().with_receive_buffer(50_000).unwrap();
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let caller = Connection::connect(listener.local_addr(), config).await.unwrap();
    exchange(&caller, &listener.accept().await.unwrap(), 3_000_000).await;
}
