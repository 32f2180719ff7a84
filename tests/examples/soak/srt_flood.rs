//! An SRT listener under a flood. It lives here because it counts the heap.

use std::{net::UdpSocket, time::Instant};

use rand::{RngExt, SeedableRng};
use srt_socket::{Config, Connection, EndpointConfig, Listener};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Rng, levels::Levels, tests::alone, transports::ANY_PORT};

const SOCKET_ID: std::ops::Range<usize> = 40..44;
const COOKIE: std::ops::Range<usize> = 44..48;

/// The two requests of a caller whose mode the listener will turn down, with a valid cookie.
async fn requests(flooder: &UdpSocket, listener: &Listener) -> [Vec<u8>; 2] {
    let (now, mut requests) = (Instant::now(), [Vec::new(), Vec::new()]);
    let mut endpoint = srt_proto::Endpoint::new(EndpointConfig::default(), [0; 32]);
    let config = Config::live().with_stream_id(&"x".repeat(512)).unwrap();
    let mut caller = endpoint.connect(now, listener.local_addr(), config).unwrap();
    caller.poll_transmit(now, 1, &mut requests[0]).unwrap();
    flooder.send(&requests[0]).unwrap();

    flooder.set_nonblocking(true).unwrap();
    let (reader, mut answer) =
        (tokio::net::UdpSocket::from_std(flooder.try_clone().unwrap()), Vec::with_capacity(1500));
    reader.unwrap().recv_buf(&mut answer).await.unwrap();
    caller.handle_datagram(now, &answer);
    caller.poll_transmit(now, 1, &mut requests[1]).unwrap();
    requests
}

#[test]
fn a_flooded_srt_listener_stays_small_and_keeps_serving() {
    let datagrams = std::env::var("FLOOD").map_or(50_000, |count| count.parse().unwrap());
    alone(async {
        let listener = Listener::bind(ANY_PORT, Config::stream()).unwrap();
        let call = async || Connection::connect(listener.local_addr(), Config::stream()).await;
        let (mut source, mut sink) = (call().await.unwrap(), listener.accept().await.unwrap());
        let flooder = UdpSocket::bind(ANY_PORT).unwrap();
        flooder.connect(listener.local_addr()).unwrap();
        let [induction, conclusion] = requests(&flooder, &listener).await;

        let (mut rng, start, mut peak) = (Rng::seed_from_u64(1), Levels::now().heap, 0);
        for first in (0..datagrams).step_by(50) {
            for index in first..first + 50usize {
                let mut datagram = if index % 5 == 0 { &induction } else { &conclusion }.clone();
                rng.fill(&mut datagram[SOCKET_ID]);
                match index % 5 {
                    0 | 1 => {}
                    2 => rng.fill(&mut datagram[COOKIE]),
                    3 => datagram.truncate(rng.random_range(0..64)),
                    _ => rng.fill(&mut datagram[index % 100..]),
                }
                flooder.send(&datagram).unwrap();
            }
            // The stream's datagram is behind the flood's, so the listener has read them all.
            source.write_u64(first as u64).await.unwrap();
            assert_eq!(sink.read_u64().await.unwrap(), first as u64);
            peak = peak.max(Levels::now().heap.saturating_sub(start));
        }

        let (_next, stats) = (call().await.unwrap(), listener.endpoint().stats());
        listener.accept().await.unwrap();
        println!("{datagrams} datagrams, {stats:?}: {} KiB more", peak >> 10);
        let counts = [stats.malformed, stats.bad_cookies, stats.rejected];
        assert!(counts.iter().all(|&count| count > datagrams as u64 / 10) && peak < 16 << 20);
    });
}
