//! A short soak, and the other tests that need to count the heap.

use std::{
    net::UdpSocket,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use closecode::{Connection as _, ResetCode};
use closecode_quic::{Config, Connection, Endpoint, tls, transport_config};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use rand::{RngExt, SeedableRng};
use tokio::{runtime, task::yield_now, time::timeout};

use crate::{
    Options, Rng,
    levels::Levels,
    transports::{ALPN, ANY_PORT},
};

/// There is one heap, so the tests take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn alone(test: impl Future<Output = ()>) {
    let _turn = turn();
    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { timeout(Duration::from_secs(300), test).await }).unwrap();
}

#[test]
fn a_few_seconds_leak_nothing() {
    let _turn = turn();
    crate::run(&Options { duration: Duration::from_secs(3), seed: 1, callers: 2, only: None });
}

fn listen() -> Endpoint {
    let identity = tls::Identity::generate().unwrap().server_config(ALPN).unwrap();
    Endpoint::listen(ANY_PORT, identity, Config::default()).unwrap()
}

fn trust() -> closecode_quic::quinn::ClientConfig {
    tls::client_config(tls::Trust::AnyCertificate, ALPN).unwrap()
}

async fn pair(server: &Endpoint, client: closecode_quic::quinn::ClientConfig) -> [Connection; 2] {
    let endpoint = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
    let dialed = endpoint.connect(client, server.local_addr().unwrap(), "localhost").await;
    [dialed.unwrap(), server.accept().await.unwrap()]
}

#[test]
fn quic_streams_that_block_and_are_reset_do_not_add_up() {
    alone(async {
        let (mut no_credit, mut transport) = (trust(), transport_config());
        transport.stream_receive_window(0u32.into());
        no_credit.transport_config(Arc::new(transport));
        let [peer, ours] = pair(&listen(), no_credit).await;

        let block_and_reset = async |streams| {
            for _ in 0..streams / 100 {
                for _ in 0..100 {
                    let mut stream = ours.open_stream().await.unwrap();
                    assert!(stream.write(b"x").now_or_never().is_none());
                    stream.reset(ResetCode::GATED).unwrap();
                }
                for _ in 0..100 {
                    let mut stream = peer.accept_stream().await.unwrap();
                    // A STOP_SENDING would make quinn forget the stream, and this prevents one.
                    stream.read(&mut [0]).await.unwrap_err();
                }
            }
            Levels::now().heap
        };
        let early = block_and_reset(1000).await;
        let at_the_limit = block_and_reset(4000).await;
        let late = block_and_reset(4000).await;
        assert!(at_the_limit > early + (100 << 10), "quinn forgets them, so the limit can go");
        assert!(late < at_the_limit + (100 << 10), "{at_the_limit} bytes, then {late}");
    });
}

/// The datagrams that start a new handshake. A post-quantum key share makes them two.
async fn hello(client: &Endpoint, dead_end: &tokio::net::UdpSocket) -> [Vec<u8>; 2] {
    let mut datagrams = [vec![0; 2048], vec![0; 2048]];
    let attempt = client.connect(trust(), dead_end.local_addr().unwrap(), "localhost");
    let receive = async {
        for datagram in &mut datagrams {
            let len = dead_end.recv(datagram).await.unwrap();
            datagram.truncate(len);
        }
    };
    tokio::select! {
        outcome = attempt => panic!("nobody is there: {outcome:?}"),
        () = receive => datagrams,
    }
}

#[test]
fn a_flooded_quic_listener_stays_small_and_keeps_serving() {
    const HANDSHAKES: usize = 1000;
    let datagrams = std::env::var("FLOOD").map_or(50_000, |count| count.parse().unwrap());

    alone(async {
        let mut hellos = Vec::new();
        let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
        for _ in 0..HANDSHAKES {
            let dead_end = tokio::net::UdpSocket::bind(ANY_PORT).await.unwrap();
            hellos.extend(hello(&client, &dead_end).await);
        }
        client.quinn().wait_idle().await;

        let server = listen();
        let [sender, receiver] = pair(&server, trust()).await;
        let mut source = sender.open_stream().await.unwrap();
        source.write_all(b"!").await.unwrap();
        let mut sink = receiver.accept_stream().await.unwrap();
        sink.read_exact(&mut [0]).await.unwrap();

        let flooder = UdpSocket::bind(ANY_PORT).unwrap();
        flooder.connect(server.local_addr().unwrap()).unwrap();
        let (mut rng, start, mut peak) = (Rng::seed_from_u64(1), Levels::now().heap, 0);
        for first in (0..datagrams).step_by(50) {
            for index in first..first + 50 {
                let mut datagram = hellos[index % hellos.len()].clone();
                // The handshakes come first and together, which is when they take the most room.
                if index >= hellos.len() {
                    datagram[rng.random_range(0..24)] ^= rng.random_range(1..=u8::MAX);
                    datagram.truncate(rng.random_range(1..2 * datagram.len()));
                }
                flooder.send(&datagram).unwrap();
            }
            // The stream's datagram is behind the flood's, so the listener has read them all.
            source.write_all(&first.to_be_bytes()).await.unwrap();
            let mut number = [0; size_of::<usize>()];
            sink.read_exact(&mut number).await.unwrap();
            assert_eq!(usize::from_be_bytes(number), first);
            yield_now().await;
            peak = peak.max(Levels::now().heap.saturating_sub(start));
        }
        pair(&server, trust()).await;
        let handshakes = server.quinn().stats().accepted_handshakes;
        println!("{datagrams} datagrams, {handshakes} handshakes begun: {} KiB more", peak >> 10);
        assert!(handshakes >= 100 && peak < 16 << 20);
    });
}
