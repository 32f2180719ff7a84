//! What streams deliver.

use futures::{AsyncReadExt, AsyncWriteExt, future::join_all};
use libp2p::{Stream, StreamProtocol};
use libp2p_stream::OpenStreamError;

use crate::{
    codec::read,
    node::{Node, PROTOCOL, Seen::*},
    run::*,
};

scenarios!(
    requests_of_every_size_are_answered_both_ways,
    a_stream_that_is_dropped_reads_as_end_of_file,
    a_reader_that_leaves_does_not_fail_the_writers_close,
    an_unknown_protocol_fails_alone,
    many_streams_carry_their_own_data,
);

/// Bytes in which a gap or a swap shows.
fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

async fn stream_between(opener: &mut Node, acceptor: &mut Node) -> (Stream, Stream) {
    let near = opener.control.open_stream(acceptor.id, PROTOCOL).await.unwrap();
    (near, acceptor.accept().await)
}

async fn requests_of_every_size_are_answered_both_ways(run: Run) {
    let (mut node, mut peer, _listening) = run.pair().await;
    for message in [0, 1, 1023, 1024, 300_000].map(pattern) {
        node.request(&peer, &message);
        peer.request(&node, &message);
        let both = [Request(message.clone()), Response(message)];
        node.sees(peer.id, both.clone()).await;
        peer.sees(node.id, both).await;
    }
}

async fn a_stream_that_is_dropped_reads_as_end_of_file(run: Run) {
    let (mut node, mut peer, _listening) = run.pair().await;
    for (node_writes, piece) in [(true, 50_000), (false, 50_000), (true, 10)] {
        let (near, far) = stream_between(&mut node, &mut peer).await;
        let (mut writer, mut reader) = if node_writes { (near, far) } else { (far, near) };
        for piece in pattern(50_000).chunks(piece) {
            writer.write_all(piece).await.unwrap();
        }
        drop(writer);
        assert!(read(&mut reader).await.unwrap() == pattern(50_000));
    }
}

/// A one-way request, which request-response ends with a flush and a close or two.
async fn a_reader_that_leaves_does_not_fail_the_writers_close(run: Run) {
    let (mut node, mut peer, _listening) = run.pair().await;
    let (mut near, mut far) = stream_between(&mut node, &mut peer).await;
    far.write_all(b"notice").await.unwrap();
    far.close().await.unwrap();
    drop(far);
    assert_eq!(read(&mut near).await.unwrap(), b"notice");
    // These round trips follow whatever the drop has sent.
    assert_answered(&mut node, &mut peer).await;
    for _ in 0..2 {
        near.close().await.unwrap();
        near.flush().await.unwrap();
    }
}

async fn an_unknown_protocol_fails_alone(run: Run) {
    let (mut node, mut peer, _listening) = run.pair().await;
    let (node_id, peer_id) = (node.id, peer.id);
    for (opener, other) in [(&mut node, peer_id), (&mut peer, node_id)] {
        let opened = opener.control.open_stream(other, StreamProtocol::new("/unknown")).await;
        assert!(matches!(opened, Err(OpenStreamError::UnsupportedProtocol(_))), "{opened:?}");
    }
    assert_answered(&mut node, &mut peer).await;
}

async fn many_streams_carry_their_own_data(run: Run) {
    let (mut node, mut peer, _listening) = run.pair().await;
    let mut streams = Vec::new();
    for _ in 0..30 {
        streams.push(stream_between(&mut node, &mut peer).await);
    }
    let transfers = streams.into_iter().zip(1..).map(|((mut near, mut far), piece)| async move {
        let data = pattern(40 * piece);
        for piece in data.chunks(piece) {
            near.write_all(piece).await.unwrap();
            far.write_all(piece).await.unwrap();
        }
        for stream in [&mut near, &mut far] {
            let mut received = vec![0; data.len()];
            stream.read_exact(&mut received).await.unwrap();
            assert_eq!(received, data);
        }
    });
    join_all(transfers).await;
}
