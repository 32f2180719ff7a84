//! js-libp2p knows no codes. It loses no data and sees no error when we close in an ordinary way.

use closecode_libp2p::{CloseCode, Origin};
use closecode_tests::peer::Peer;
use futures::{AsyncReadExt, AsyncWriteExt};
use sha2::{Digest, Sha256};

use crate::{
    node::{Wire, in_time},
    pair::{self, Dialer, Pair},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/peers/js/peer.js");

async fn start(dialer: Dialer) -> Pair {
    Pair::start(Wire::Tcp, dialer, |ours| Peer::spawn("node", &[SCRIPT, ours])).await
}

/// It fits yamux's first window, so it can be sent to a peer that is not reading.
fn payload() -> Vec<u8> {
    (0..200_000_u32).map(|index| (index % 251) as u8).collect()
}

#[tokio::test]
async fn data_that_is_unread_at_an_ordinary_close_survives_it() {
    let hash: String = Sha256::digest(payload()).iter().map(|byte| format!("{byte:02x}")).collect();
    for dialer in [Dialer::Us, Dialer::Them] {
        let mut pair = start(dialer).await;
        for code in [CloseCode::CLOSE, CloseCode::NONE] {
            for message in ["", "a message that JS skips"] {
                pair.connect().await;
                let mut stream =
                    pair::open(&pair.node, pair.peer_id, "/closecode/read-late/1").await;
                in_time(stream.read_exact(&mut [0])).await.unwrap();
                in_time(stream.write_all(&payload())).await.unwrap();
                in_time(stream.close()).await.unwrap();
                pair.node.handle().close_peer(pair.peer_id, code, message).unwrap();

                assert_eq!(pair.peer.expect("received").await, format!("{hash} cleanly"), "{code}");
                assert_eq!(pair.node.ending().await.code(), code);
            }
        }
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

        let mut echo = Vec::new();
        in_time(stream.read_to_end(&mut echo)).await.unwrap();
        assert!(echo == payload(), "{} bytes", echo.len());
        let info = pair.node.ending().await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::NONE));
    }
}
