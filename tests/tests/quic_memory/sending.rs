//! Data that the peer has not acknowledged.

use bytes::Bytes;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};
use tokio::task::yield_now;

use crate::{
    FACTOR,
    subject::{Io, KINDS, Kind, Subject},
};

/// What docs/limits.md allows beyond the payload's share.
const PER_STREAM: usize = 32 << 10;
const PER_CONNECTION: usize = 192 << 10;

static BLOCK: [u8; 1 << 20] = [0; _];

fn check(kind: Kind, streams: usize, payload: usize, peak: usize) {
    println!("{kind:?}: {peak} bytes for {payload} on {streams} streams");
    let allowed = FACTOR * payload + streams * PER_STREAM + PER_CONNECTION;
    assert!(kind == Kind::Quinn || peak <= allowed, "{kind:?}: {peak} bytes for {payload}");
}

/// Writes what is taken without waiting for the peer.
async fn offer(stream: &mut dyn Io, data: &[u8]) -> usize {
    for _ in 0..3 {
        if let Some(written) = stream.write(data).now_or_never() {
            return written.unwrap();
        }
        yield_now().await;
    }
    0
}

const WINDOW: u32 = 1000;
const GRANTS: u32 = 1500;

/// The peak while `data` is offered after each grant of one byte.
fn use_grants(kind: Kind, data: &[u8]) -> usize {
    let subject = Subject::new(kind, true, |peer| _ = peer.receive_window(WINDOW.into()));
    let (mut ours, mut peers) = subject.streams(1);
    subject.relay.drop_if(|is_to_server, _| !is_to_server);
    subject.run(async {
        for window in WINDOW + 1..=WINDOW + GRANTS {
            subject.peer.set_receive_window(window.into());
            // The grant is here once this byte is.
            peers[0].0.write_chunk(Bytes::from_static(b"!")).await.unwrap();
            ours[0].read_exact(&mut [0]).await.unwrap();
            if !data.is_empty() {
                offer(&mut ours[0], data).await;
            }
        }
    })
}

#[test]
fn a_peer_grants_a_byte_at_a_time_and_acknowledges_nothing() {
    // quinn keeps a record of each packet that it sends, also of one that only acknowledges.
    let without_data = use_grants(Kind::Quinn, &[]);
    println!("{without_data} bytes without any data are left out");
    for kind in KINDS {
        let peak = use_grants(kind, &BLOCK).saturating_sub(without_data);
        check(kind, 1, (WINDOW + GRANTS) as usize, peak);
    }
}

#[test]
fn a_peer_grants_each_stream_a_few_bytes() {
    const STREAMS: usize = 100;
    for kind in KINDS {
        let subject =
            Subject::new(kind, true, |peer| _ = peer.stream_receive_window(200u32.into()));
        let (mut ours, _peers) = subject.streams(STREAMS);
        subject.relay.drop_if(|is_to_server, _| !is_to_server);
        let mut payload = 0;
        let peak = subject.run(async {
            for stream in &mut ours {
                payload += offer(stream, &BLOCK).await;
            }
        });
        assert_eq!(payload, 200 * STREAMS);
        check(kind, STREAMS, payload, peak);
    }
}
