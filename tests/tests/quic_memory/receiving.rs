//! Data that the application has not read. It lies in quinn's buffers.

use futures::{AsyncReadExt, AsyncWriteExt};
use tokio::task::yield_now;

use crate::{
    FACTOR,
    subject::{KINDS, Kind, Subject},
};

/// Room for quinn's list of a stream's frames, and the datagrams in it.
const PER_STREAM: usize = 640 << 10;
/// quinn keeps the emptied list for the connection's next stream.
const KEPT_PER_STREAM: usize = 256 << 10;

/// Each packet has one byte for each of the streams.
fn receive_bytewise(streams: usize) {
    const PACKETS: usize = 2500;
    for kind in KINDS {
        let subject = Subject::new(kind, false, |_| {});
        let (mut ours, mut peers) = subject.streams(streams);
        let peer = subject.peer.clone();
        let sent = subject.peers_runtime.spawn(async move {
            for _ in 0..PACKETS {
                let frames = peer.stats().frame_tx.stream + streams as u64;
                for (send, _) in &mut peers {
                    send.write_all(b"x").await.unwrap();
                }
                while peer.stats().frame_tx.stream < frames {
                    yield_now().await;
                }
            }
            for (send, _) in &mut peers {
                send.finish().unwrap();
            }
            for (send, _) in &peers {
                send.stopped().await.unwrap();
            }
        });
        let peak = subject.run(async { sent.await.unwrap() });
        subject.run(async {
            for mut stream in ours.drain(..) {
                assert_eq!(stream.read_to_end(&mut Vec::new()).await.unwrap(), PACKETS);
            }
        });
        let (payload, left) = (streams * PACKETS, subject.heap());
        println!("{kind:?}: {peak} bytes for {payload} on {streams} streams, {left} once read");
        assert!(peak <= FACTOR * payload + streams * PER_STREAM, "{kind:?}: {peak}");
        assert!(left <= streams * KEPT_PER_STREAM, "{kind:?}: {left}");
    }
}

#[test]
fn a_peer_sends_a_byte_a_frame() {
    receive_bytewise(32);
}

#[test]
fn a_peer_sends_a_byte_a_packet() {
    receive_bytewise(1);
}

/// The kernel hands over such a batch as one buffer.
#[test]
fn a_peer_sends_one_packet_of_each_batch_to_a_stream_that_is_not_read() {
    const BATCHES: usize = 500;
    const PACKET: usize = 1400;
    for kind in KINDS {
        let subject = Subject::new(kind, false, |peer| _ = peer.initial_mtu(1452));
        let (mut ours, mut peers) = subject.streams(2);
        let sent = subject.peers_runtime.spawn(async move {
            peers[0].0.set_priority(1).unwrap();
            for _ in 0..BATCHES {
                peers[0].0.write_all(&[0; PACKET]).await.unwrap();
                peers[1].0.write_all(&[0; 8 * PACKET]).await.unwrap();
                peers[1].1.read_exact(&mut [0]).await.unwrap();
            }
            peers
        });
        let peak = subject.run(async {
            for _ in 0..BATCHES {
                ours[1].read_exact(&mut [0; 8 * PACKET]).await.unwrap();
                ours[1].write_all(b"!").await.unwrap();
            }
            sent.await.unwrap();
        });
        println!("{kind:?}: {peak} bytes for {}", BATCHES * PACKET);
        assert!(kind == Kind::Quinn || peak <= FACTOR * BATCHES * PACKET, "{kind:?}: {peak}");
    }
}
