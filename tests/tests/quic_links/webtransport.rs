//! What only a WebTransport session has to get right.

use closecode_quic::quinn::{ReadError, VarInt};
use futures::AsyncWriteExt;

use crate::{CODE, bounded, is_close, long_message, pairs::Pair};

#[tokio::test]
async fn quics_own_close_leaves_while_the_congestion_window_is_full() {
    bounded(async {
        let pair = Pair::webtransport().await;
        let (mut stream, _send, _recv) = pair.stream().await;
        // The capsule travels with data, in full packets.
        pair.relay.drop_if(|is_to_server, datagram| is_to_server || !is_close(datagram));
        stream.write_all(&vec![0; 1 << 20]).await.unwrap();
        pair.ours.abort(CODE, &long_message()).unwrap();

        let info = pair.peer.closed().await;
        assert_eq!(info.code(), CODE, "{info}");
    })
    .await;
}

#[tokio::test]
async fn a_second_request_is_rejected_while_nobody_accepts_streams() {
    const H3_REQUEST_REJECTED: VarInt = VarInt::from_u32(0x10b);
    bounded(async {
        let pair = Pair::webtransport().await;
        let mut waiting = pair.peer.open_stream().await.unwrap();
        waiting.write_all(b"!").await.unwrap();
        let (mut send, mut recv) = pair.quinn.open_bi().await.unwrap();
        // The start of a HEADERS frame.
        send.write_all(&[1, 20]).await.unwrap();

        assert_eq!(recv.read(&mut [0]).await, Err(ReadError::Reset(H3_REQUEST_REJECTED)));
        assert_eq!(send.stopped().await, Ok(Some(H3_REQUEST_REJECTED)));
        pair.ours.accept_stream().await.unwrap();
    })
    .await;
}
