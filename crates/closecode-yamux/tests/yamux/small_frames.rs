//! Small frames are joined on their way to yamux, which no reader or writer may notice.

use closecode::{CloseCode, Connection as _, ResetCode};
use closecode_yamux::Config;
use futures::{AsyncReadExt, AsyncWriteExt, future::join};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use tokio::runtime;

use crate::support::*;

fn byte_by_byte(bytes: &[u8]) -> Vec<Frame> {
    [syn(2)].into_iter().chain(bytes.chunks(1).map(|byte| data(2, 0, byte))).collect()
}

#[tokio::test(start_paused = true)]
async fn every_ending_comes_after_all_of_them() {
    for len in [9, 1032, 3000] {
        let sent = pattern(len);
        for ending in [data(2, FIN, b"!"), reset(2, 0x1003), go_away(0x1007)] {
            let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
            peer.send(&byte_by_byte(&sent)).await;
            peer.send(std::slice::from_ref(&ending)).await;
            idle().await;
            let (received, end) = read_all(&mut accept(&ours).await).await;
            assert_eq!(received, [&sent[..], &ending.body].concat());
            match ending.kind {
                DATA => end.unwrap(),
                WINDOW_UPDATE => assert_eq!(reset_in(end).code(), ResetCode::REJECTED),
                _ => assert_eq!(close_in(end).code(), CloseCode::GATED),
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_reader_gets_each_byte_at_once() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    peer.send(&byte_by_byte(&[0; 20])).await;
    idle().await;
    let mut stream = accept(&ours).await;
    now(stream.read_exact(&mut [0; 20])).await.unwrap();
    for byte in pattern(3000) {
        let mut read = [0; 2];
        let (count, ()) =
            join(now(stream.read(&mut read)), peer.send(&[data(2, 0, &[byte])])).await;
        assert_eq!(read[..count.unwrap()], [byte]);
    }
}

#[tokio::test(start_paused = true)]
async fn they_still_count_against_the_window() {
    let (ours, mut peer) = RawPeer::with_client(ROOMY, Config::default());
    peer.send(&byte_by_byte(&pattern(WINDOW))).await;
    assert_eq!(peer.receive().await, []);
    peer.send(&byte_by_byte(&[0; 1024])[1..]).await;
    assert_eq!(now(ours.closed()).await.code(), CloseCode::PROTOCOL_VIOLATION);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 30,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Three windows, so the writer depends on credit for what the reader took early.
    #[test]
    fn any_mix_of_writes_and_reads_keeps_the_bytes_in_order(
        writes in vec(prop_oneof![6 => 1..200usize, 2 => 1000..1050usize, 1 => 1..9000usize], 20..40),
        reads in vec(prop_oneof![1..100usize, 1..9000usize], 1..9),
        pause_every in 1..200usize,
    ) {
        let runtime = runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(async {
            let (client, server) = pair(ROOMY, Config::default());
            let (sent, mut received) = (pattern(3 * WINDOW), Vec::<u8>::new());
            let mut writer = open_with(&client, &sent[..1]).await;
            let mut reader = accept(&server).await;
            let write = async {
                let mut rest = &sent[1..];
                for len in writes.iter().cycle() {
                    let Some(piece) = rest.split_off(..rest.len().min(*len)).filter(|p| !p.is_empty()) else { break };
                    writer.write_all(piece).await.unwrap();
                }
                writer.close().await.unwrap();
            };
            let read = async {
                for (turn, len) in reads.iter().cycle().enumerate() {
                    let mut buffer = vec![0; *len];
                    match reader.read(&mut buffer).await.unwrap() {
                        0 => break,
                        count => received.extend(&buffer[..count]),
                    }
                    if turn % pause_every == 0 {
                        idle().await;
                    }
                }
            };
            let limit = std::time::Duration::from_secs(3600);
            tokio::time::timeout(limit, join(write, read)).await.expect("it hangs");
            assert!(received == sent);
        });
    }
}
