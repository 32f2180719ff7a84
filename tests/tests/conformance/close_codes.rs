//! Close codes reach the peer.

use closecode::{Capabilities, CloseCode, Error, Origin};
use futures::{AsyncReadExt, join};

use crate::{
    harness::{Transport, assert_reason, close_in},
    traffic::{BLOCK, assert_open, stream_between, upload},
};

const SENDABLE: [CloseCode; 17] = [
    CloseCode::NONE,
    CloseCode::PROTOCOL_NEGOTIATION_FAILED,
    CloseCode::RESOURCE_ALLOCATION_FAILED,
    CloseCode::REJECTED,
    CloseCode::PROTOCOL_VIOLATION,
    CloseCode::DIAL_CANCELED,
    CloseCode::GARBAGE_COLLECTED,
    CloseCode::SHUTDOWN,
    CloseCode::GATED,
    CloseCode::CLOSE,
    // libp2p's range, without a name.
    CloseCode::new(0x1009),
    CloseCode::new(0xFFFF),
    // The application's, with both sides of the sign bit.
    CloseCode::new(0x1_0000),
    CloseCode::new(0x0102_0304),
    CloseCode::new(0x7FFF_FFFF),
    CloseCode::new(0x8000_0000),
    CloseCode::new(u32::MAX),
];

pub(crate) async fn the_transport_carries_everything(transport: &Transport) {
    let (a, _b) = transport.pair().await;
    assert_eq!(a.capabilities(), Capabilities::ALL);
}

pub(crate) async fn every_code_arrives_by_close(transport: &Transport) {
    for code in SENDABLE {
        let (a, b) = transport.pair().await;
        a.close(code, "").await.unwrap();
        assert_reason(&a.closed().await, Origin::Local, code);
        assert_reason(&b.closed().await, Origin::Remote, code);
    }
}

pub(crate) async fn every_code_arrives_by_abort(transport: &Transport) {
    for code in SENDABLE {
        let (a, b) = transport.pair().await;
        a.abort(code, "").unwrap();
        assert_reason(&a.close_info().unwrap(), Origin::Local, code);
        assert_reason(&b.closed().await, Origin::Remote, code);
    }
}

pub(crate) async fn unsendable_codes_leave_the_connection_open(transport: &Transport) {
    let (a, b) = transport.pair().await;
    for code in [CloseCode::new(1), CloseCode::new(0xFFF), CloseCode::CODE_OUT_OF_RANGE] {
        for result in [a.close(code, "").await, a.abort(code, "")] {
            assert!(
                matches!(result, Err(Error::UnsendableCloseCode(c)) if c == code),
                "{result:?}"
            );
        }
    }
    assert_open(&*a, &*b).await;
}

/// Half of the 200 in each of the harness's two runs.
pub(crate) async fn all_200_codes_arrive_while_the_peer_uploads(transport: &Transport) {
    for round in 0..100 {
        let code = CloseCode::new(0x1_0000 + round);
        let (a, b) = transport.pair().await;
        let (mut source, mut sink) = stream_between(&*b, &*a).await;
        let uploader = tokio::spawn(async move { upload(&mut *source).await });

        sink.read_exact(&mut vec![0; 2 * BLOCK.len()]).await.unwrap();
        let close = async {
            if round % 2 == 1 {
                a.abort(code, "").unwrap();
            }
            a.close(code, "").await.unwrap();
            // As a program does that exits: nothing of this end may be needed any more.
            drop((sink, a));
        };
        let ((), uploaded) = join!(close, uploader);
        assert_reason(&close_in(uploaded.unwrap()), Origin::Remote, code);
        assert_reason(&b.closed().await, Origin::Remote, code);
    }
}
