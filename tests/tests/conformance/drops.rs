//! Connections and streams that are dropped without a close.

use closecode::{CloseCode, CloseInfo, Origin, ResetCode, ResetInfo};
use futures::{AsyncReadExt, AsyncWriteExt};

use crate::{
    harness::{Transport, assert_reason, assert_reset, close_in},
    traffic::{BLOCK, assert_open, download, stream_between, upload},
};

pub(crate) async fn a_dropped_connection_closes_with_none(transport: &Transport) {
    let (a, b) = transport.pair().await;
    drop(a);
    let reason = b.closed().await;
    assert_reason(&reason, Origin::Remote, CloseCode::NONE);
    assert_eq!(reason.message(), None);
}

pub(crate) async fn a_dropped_connection_delivers_and_fails_held_streams(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    near.write_all(&BLOCK).await.unwrap();
    drop(a);
    assert_reason(&close_in(near.write(b"x").await), Origin::Local, CloseCode::NONE);
    assert_reason(&close_in(near.read(&mut [0]).await), Origin::Local, CloseCode::NONE);

    let (len, end) = download(&mut *far).await;
    assert_eq!(len, BLOCK.len());
    assert_reason(&close_in(end), Origin::Remote, CloseCode::NONE);
}

pub(crate) async fn a_dropped_stream_is_reset_with_none(transport: &Transport) {
    let (a, b) = transport.pair().await;
    for peer_finished in [false, true] {
        let (mut near, mut far) = stream_between(&*a, &*b).await;
        if peer_finished {
            far.close().await.unwrap();
            download(&mut *near).await.1.unwrap();
        }
        near.write_all(&BLOCK).await.unwrap();
        drop(near);

        assert_reset(download(&mut *far).await.1, Origin::Remote, ResetCode::NONE);
        if !peer_finished {
            assert_reset(upload(&mut *far).await, Origin::Remote, ResetCode::NONE);
        }
    }
    assert_open(&*a, &*b).await;
}

pub(crate) async fn a_dropped_stream_that_was_finished_reads_whole(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    near.write_all(&BLOCK).await.unwrap();
    near.close().await.unwrap();
    drop(near);

    // Nobody will read this, and the writer must not be left waiting.
    assert_reset(upload(&mut *far).await, Origin::Remote, ResetCode::NONE);
    let (len, end) = download(&mut *far).await;
    assert_eq!(len, BLOCK.len());
    end.unwrap();
}

pub(crate) async fn a_stream_dropped_before_a_close_never_reads_as_complete(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    near.write_all(&BLOCK).await.unwrap();
    drop(near);
    a.close(CloseCode::CLOSE, "").await.unwrap();

    let error = download(&mut *far).await.1.unwrap_err();
    let reset = ResetInfo::find(&error).is_some_and(|info| info.code() == ResetCode::NONE);
    let closed = CloseInfo::find(&error).is_some_and(|info| info.code() == CloseCode::CLOSE);
    assert!(reset || closed, "{error:?}");
}
