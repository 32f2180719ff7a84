//! What unread data costs, however the peer frames it. One test, because the heap is the process's.

use std::alloc::System;

use cap::Cap;
use closecode::Connection as _;
use closecode_yamux::Config;
use futures::AsyncReadExt;

use self::support::*;

#[expect(dead_code, unused_imports, reason = "this needs only the raw peer")]
#[path = "yamux/support/mod.rs"]
mod support;

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const STREAMS: u32 = 8;
const PER_STREAM: usize = 40_000;

#[tokio::test(start_paused = true)]
async fn unread_data_costs_under_twice_its_size_and_reading_frees_it() {
    for lengths in [&[1][..], &[7], &[1, 1024], &[1023], &[1024], &[16_000]] {
        let (ours, mut peer) = RawPeer::with_client(4096, Config::default());
        let ids = || (1..=STREAMS).map(|index| 2 * index);
        peer.send(&Vec::from_iter(ids().map(syn))).await;
        let mut streams = Vec::new();
        for _ in ids() {
            streams.push(accept(&ours).await);
        }
        let (before, mut sent) = (HEAP.allocated(), 0);
        for &length in lengths.iter().cycle() {
            if sent >= PER_STREAM {
                break;
            }
            peer.send(&Vec::from_iter(ids().map(|id| data(id, 0, &vec![7; length])))).await;
            sent += length;
        }
        idle().await;
        let (payload, cost) = (sent * STREAMS as usize, HEAP.allocated() - before);
        println!("frames of {lengths:?}: {:.2} times the payload", cost as f64 / payload as f64);
        assert!(cost < 2 * payload, "frames of {lengths:?}: {cost} bytes for {payload}");

        for stream in &mut streams {
            now(stream.read_exact(&mut vec![0; sent])).await.unwrap();
            assert!(at_once(stream.read(&mut [0])).await.is_none());
        }
        let left = HEAP.allocated().saturating_sub(before);
        assert!(left < payload / 5, "frames of {lengths:?}: {left} bytes are left");
        assert_eq!(ours.close_info(), None);
    }
}
