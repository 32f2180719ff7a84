//! The first reason wins and never changes.

use closecode::{CloseCode, Message, Origin, ResetCode};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, join};

use crate::{
    harness::{Transport, assert_reason, assert_reset, close_in},
    traffic::{BLOCK, download, send, stream_between},
};

pub(crate) async fn later_calls_do_not_change_it(transport: &Transport) {
    let (a, b) = transport.pair().await;
    a.close(CloseCode::GATED, "first").await.unwrap();
    let first = a.closed().await;

    a.abort(CloseCode::SHUTDOWN, "second").unwrap();
    a.close(CloseCode::REJECTED, "third").await.unwrap();
    assert_eq!(a.close_info(), Some(first));
    drop(a);

    let heard = b.closed().await;
    assert_reason(&heard, Origin::Remote, CloseCode::GATED);
    assert_eq!(heard.message().map(Message::as_str), Some("first"));
}

pub(crate) async fn the_peers_reason_stands_against_our_own(transport: &Transport) {
    let (a, b) = transport.pair().await;
    a.abort(CloseCode::GATED, "").unwrap();
    let heard = b.closed().await;

    b.close(CloseCode::SHUTDOWN, "too late").await.unwrap();
    b.abort(CloseCode::REJECTED, "").unwrap();
    assert_reason(&heard, Origin::Remote, CloseCode::GATED);
    assert_eq!(b.close_info(), Some(heard));
    assert_reason(&a.closed().await, Origin::Local, CloseCode::GATED);
}

pub(crate) async fn a_cancelled_close_goes_on(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    send(&mut *near, &BLOCK).await;

    let _ = a.close(CloseCode::SHUTDOWN, "").now_or_never();
    assert_reason(&a.close_info().unwrap(), Origin::Local, CloseCode::SHUTDOWN);
    assert_reason(&close_in(near.write(b"more").await), Origin::Local, CloseCode::SHUTDOWN);

    let (len, end) = download(&mut *far).await;
    assert_eq!(len, BLOCK.len());
    assert_reason(&close_in(end), Origin::Remote, CloseCode::SHUTDOWN);
}

pub(crate) async fn an_abort_keeps_the_reason_of_a_close_that_has_begun(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, _far) = stream_between(&*a, &*b).await;
    near.write_all(&BLOCK).await.unwrap();

    let _ = a.close(CloseCode::SHUTDOWN, "").now_or_never();
    a.abort(CloseCode::GATED, "").unwrap();
    assert_reason(&a.closed().await, Origin::Local, CloseCode::SHUTDOWN);
    assert_reason(&b.closed().await, Origin::Remote, CloseCode::SHUTDOWN);
}

pub(crate) async fn both_sides_close_at_once(transport: &Transport) {
    for _ in 0..10 {
        let (a, b) = transport.pair().await;
        let closed = join!(a.close(CloseCode::SHUTDOWN, ""), b.close(CloseCode::GATED, ""));
        assert!(matches!(closed, (Ok(()), Ok(()))), "{closed:?}");

        assert_reason(&a.closed().await, Origin::Local, CloseCode::SHUTDOWN);
        // `a` is polled first, so its code can be there before `b` begins.
        let second = b.closed().await;
        match second.by() {
            Origin::Remote => assert_reason(&second, Origin::Remote, CloseCode::SHUTDOWN),
            _ => assert_reason(&second, Origin::Local, CloseCode::GATED),
        }
    }
}

pub(crate) async fn a_streams_first_reset_stands(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    near.reset(ResetCode::REJECTED).unwrap();
    near.reset(ResetCode::GATED).unwrap();
    assert_reset(far.read(&mut [0]).await, Origin::Remote, ResetCode::REJECTED);
    far.reset(ResetCode::SHUTDOWN).unwrap();

    // Nor does the end of the connection replace it.
    a.close(CloseCode::SHUTDOWN, "").await.unwrap();
    b.closed().await;
    for (mut stream, by) in [(near, Origin::Local), (far, Origin::Remote)] {
        assert_reset(stream.read(&mut [0]).await, by, ResetCode::REJECTED);
        let info = stream.reset_info().unwrap();
        assert_eq!((info.by(), info.code()), (by, ResetCode::REJECTED));
    }
}
