//! What the adapters take for granted about quinn's memory.

use futures::FutureExt;

use crate::subject::{Kind, Subject};

/// The adapters bound only the entries of streams that they reset themselves.
#[test]
fn the_entry_for_stopped_goes_when_a_stream_is_finished_or_stopped() {
    const STREAMS: usize = 1000;
    let subject = Subject::new(Kind::Quinn, false, |_| {});
    let peer = subject.peer.clone();
    subject.peers_runtime.spawn(async move {
        while let Ok((mut send, mut recv)) = peer.accept_bi().await {
            if recv.read(&mut [0]).await.unwrap().is_some() {
                recv.stop(0u32.into()).unwrap();
            }
            send.finish().unwrap();
        }
    });
    let watch_streams = async || {
        for index in 0..STREAMS {
            let (mut send, mut recv) = subject.quinn.open_bi().await.unwrap();
            assert!(send.stopped().now_or_never().is_none());
            if index % 2 == 0 {
                send.finish().unwrap()
            } else {
                send.write_all(b"!").await.unwrap()
            }
            recv.read_to_end(0).await.unwrap();
        }
    };
    subject.run(watch_streams());
    let warm = subject.heap();
    subject.run(watch_streams());
    // An entry takes over 60 bytes.
    assert!(subject.heap() < warm + 20 * STREAMS, "from {warm} to {} bytes", subject.heap());
}
