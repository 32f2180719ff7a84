//! js-libp2p knows no codes. It loses no data and sees no error when we close.

use closecode_libp2p::{CloseCode, Origin};
use closecode_tests::peer::Peer;
use futures::{AsyncReadExt, AsyncWriteExt};
use libp2p::Stream;
use sha2::{Digest, Sha256};

use crate::{
    node::{Wire, in_time},
    pair::{self, Dialer, Pair},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/peers/js/peer.js");

async fn start(dialer: Dialer) -> Pair {
    Pair::start(pair::node(), Wire::Tcp, dialer, |ours| Peer::spawn("node", &[SCRIPT, ours])).await
}

/// It fits yamux's first window, so it can be sent to a peer that is not reading.
fn payload() -> Vec<u8> {
    (0..200_000_u32).map(|index| (index % 251) as u8).collect()
}

/// Sends the payload on a new connection, to a reader that starts once that has closed.
async fn send_to_late_reader(pair: &mut Pair) -> Stream {
    pair.connect().await;
    let mut stream = pair::open(&pair.node, pair.peer_id, "/closecode/read-late/1").await;
    in_time(stream.read_exact(&mut [0])).await.unwrap();
    in_time(stream.write_all(&payload())).await.unwrap();
    stream
}

async fn assert_received(pair: &mut Pair, code: CloseCode) {
    let hash: String = Sha256::digest(payload()).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(pair.peer.expect("received").await, format!("{hash} cleanly"), "{code}");
    assert_eq!(pair.node.ending().await.code(), code);
}

#[tokio::test]
async fn a_finished_stream_that_is_unread_survives_any_close() {
    for dialer in [Dialer::Us, Dialer::Them] {
        let mut pair = start(dialer).await;
        for code in
            [CloseCode::CLOSE, CloseCode::NONE, CloseCode::GARBAGE_COLLECTED, CloseCode::GATED]
        {
            for message in ["", "a message that JS skips"] {
                in_time(send_to_late_reader(&mut pair).await.close()).await.unwrap();
                pair.node.handle().close_peer(pair.peer_id, code, message).unwrap();
                assert_received(&mut pair, code).await;
            }
        }
    }
}

#[tokio::test]
async fn unread_data_survives_a_shutdown() {
    for (dialer, finishes) in [(Dialer::Us, true), (Dialer::Them, true), (Dialer::Us, false)] {
        let mut pair = start(dialer).await;
        let mut stream = send_to_late_reader(&mut pair).await;
        if finishes {
            in_time(stream.close()).await.unwrap();
        }
        pair.node.handle().shutdown("upgrading").await;
        assert_received(&mut pair, CloseCode::SHUTDOWN).await;
    }
}

#[tokio::test]
async fn its_close_follows_its_data_and_reads_as_none() {
    for dialer in [Dialer::Us, Dialer::Them] {
        let mut pair = start(dialer).await;
        pair.connect().await;
        let mut stream = pair::open(&pair.node, pair.peer_id, "/closecode/echo-and-leave/1").await;
        in_time(stream.write_all(&payload())).await.unwrap();
        in_time(stream.close()).await.unwrap();

        let info = pair.node.ending().await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::NONE), "{info}");
        let mut echo = Vec::new();
        in_time(stream.read_to_end(&mut echo)).await.unwrap();
        assert!(echo == payload(), "{} bytes", echo.len());
    }
}
