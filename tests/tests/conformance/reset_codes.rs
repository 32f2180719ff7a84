//! Reset codes reach the peer.

use closecode::{Error, Origin, ResetCode, WideCode};
use futures::{AsyncReadExt, AsyncWriteExt};

use crate::{
    harness::{Transport, assert_reset, reset_in},
    traffic::{assert_open, ping_pong, stream_between},
};

pub(crate) async fn every_code_arrives(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let codes = (0..=u8::MAX).map(ResetCode::new);
    for code in codes.filter(|&code| code != ResetCode::CODE_OUT_OF_RANGE) {
        // Both the end that opened a stream and the end that accepted it.
        let (opened, accepted) = stream_between(&*a, &*b).await;
        let (their_opened, our_accepted) = stream_between(&*b, &*a).await;
        for (mut near, mut far) in [(opened, accepted), (our_accepted, their_opened)] {
            assert_eq!(near.reset_info(), None);
            near.reset(code).unwrap();
            assert_reset(near.read(&mut [0]).await, Origin::Local, code);
            assert_reset(near.write(b"x").await, Origin::Local, code);
            assert_reset(far.read(&mut [0]).await, Origin::Remote, code);

            for (stream, by) in [(near, Origin::Local), (far, Origin::Remote)] {
                let info = stream.reset_info().unwrap();
                assert_eq!((info.by(), info.code(), info.wide()), (by, code, None));
            }
        }
    }
    assert_open(&*a, &*b).await;
}

pub(crate) async fn wide_codes_arrive(transport: &Transport) {
    let (a, b) = transport.pair().await;
    for value in [WideCode::MIN.value(), 0x0102_0304, 0x8000_0000, u32::MAX] {
        let code = WideCode::new(value).unwrap();
        let (mut near, mut far) = stream_between(&*a, &*b).await;
        near.reset_wide(code).unwrap();

        for (stream, by) in [(&mut near, Origin::Local), (&mut far, Origin::Remote)] {
            let info = reset_in(stream.read(&mut [0]).await);
            assert_eq!((info.by(), info.wide()), (by, Some(code)));
            assert_eq!(info.code(), ResetCode::CODE_OUT_OF_RANGE);
        }
    }
}

pub(crate) async fn the_unsendable_code_leaves_the_stream_open(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    let result = near.reset(ResetCode::CODE_OUT_OF_RANGE);
    assert!(matches!(result, Err(Error::UnsendableResetCode(_))), "{result:?}");
    ping_pong(&mut *near, &mut *far).await;
    assert_eq!((near.reset_info(), far.reset_info()), (None, None));
}
