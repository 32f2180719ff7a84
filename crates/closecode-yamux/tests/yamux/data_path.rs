//! How data reaches the byte stream.

use std::sync::Arc;

use closecode::{CloseCode, Connection as _};
use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncReadExt, AsyncWriteExt, future::try_join_all};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn small_frames_share_a_write_and_a_large_one_takes_one() {
    let mut script = Script::new([]);
    script.at_end = Then::Block;
    let writes = script.writes.clone();
    let ours = Connection::new(script, Role::Client, Config::default());
    let mut stream = open_with(&ours, b"a").await;
    stream.write_all(b"b").await.unwrap();
    idle().await;
    stream.write_all(&[0; 32 * 1024]).await.unwrap();
    idle().await;
    let lengths: Vec<_> = writes.lock().unwrap().iter().map(Vec::len).collect();
    assert_eq!(lengths, [12 + 13 + 13, 12 + 16 * 1024, 12 + 16 * 1024]);
}

#[tokio::test(start_paused = true)]
async fn frames_stay_whole_wherever_the_byte_stream_blocks() {
    let bodies = [pattern(3), pattern(5000), pattern(4)];
    let frames = [data(1, SYN, &bodies[0]), data(1, 0, &bodies[1]), data(1, 0, &bodies[2])];
    // yamux's first ping comes before them.
    let starts = [0, 1, 2].map(|count| 12 + encode(&frames[..count]).len());
    for capacity in (1..60).chain(5030..5060) {
        for abort in [false, true] {
            let (ours, mut peer) = RawPeer::with_client(capacity, Config::default());
            let mut stream = ours.open_stream().await.unwrap();
            for body in &bodies {
                stream.write_all(body).await.unwrap();
            }
            idle().await;
            let mut expected = frames.to_vec();
            if abort {
                ours.abort(CloseCode::GATED, "").unwrap();
                idle().await;
                expected.truncate(starts.iter().filter(|&&start| start < capacity).count());
                expected.push(go_away(0x1007));
            }
            assert!(peer.receive().await == expected, "blocked after {capacity} bytes");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_byte_stream_that_buffers_is_flushed() {
    let (near, far) = pipe(ROOMY);
    let ours = Connection::new(futures::io::BufWriter::new(near), Role::Client, Config::default());
    let _stream = open_with(&ours, b"hi").await;
    assert_eq!(RawPeer(far).receive().await, [data(1, SYN, b"hi")]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_opened_beside_an_idle_one_is_sent() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    let mut held = Vec::new();
    for id in [1, 3, 5] {
        held.push(open_with(&ours, b"hi").await);
        idle().await;
        assert_eq!(peer.receive().await, [data(id, SYN, b"hi")]);
    }
}

/// Real threads, so that the driver and the streams race.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_streams_each_get_their_own_data_and_ending() {
    let (client, server) = pair(4096, Config::default());
    tokio::spawn(async move {
        while let Ok(mut stream) = server.accept_stream().await {
            tokio::spawn(async move {
                let mut request = Vec::new();
                stream.read_to_end(&mut request).await.unwrap();
                stream.write_all(&request).await.unwrap();
                if request.len().is_multiple_of(2) {
                    stream.close().await.unwrap();
                }
            });
        }
    });

    let client = Arc::new(client);
    let callers = (0..16).map(|caller| {
        let client = client.clone();
        tokio::spawn(async move {
            for call in 0..100 {
                let request = pattern(if call == 0 { WINDOW + caller } else { call * caller });
                let mut stream = client.open_stream().await.unwrap();
                stream.write_all(&request).await.unwrap();
                stream.close().await.unwrap();
                let mut echo = Vec::new();
                let end = stream.read_to_end(&mut echo).await;
                assert!(echo == request);
                assert_eq!(end.is_ok(), request.len().is_multiple_of(2));
            }
        })
    });
    tokio::time::timeout(12 * CLOSE_TIMEOUT, try_join_all(callers)).await.unwrap().unwrap();
}
