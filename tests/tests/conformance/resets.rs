//! A reset in each state of a stream.

use std::pin::pin;

use closecode::{CloseCode, Origin, ResetCode};
use futures::{AsyncReadExt, AsyncWriteExt, join, poll};

use crate::{
    harness::{Transport, assert_reset},
    traffic::{BLOCK, assert_open, download, fill, send, stream_between, upload},
};

const CODE: ResetCode = ResetCode::RESOURCE_ALLOCATION_FAILED;

pub(crate) async fn the_reader_gets_a_prefix_and_the_code(transport: &Transport) {
    let (a, b) = transport.pair().await;
    for code in [CODE, ResetCode::NONE] {
        let (mut near, mut far) = stream_between(&*a, &*b).await;
        send(&mut *near, &BLOCK.repeat(2)).await;
        far.read_exact(&mut vec![0; BLOCK.len()]).await.unwrap();
        near.reset(code).unwrap();

        let (len, end) = download(&mut *far).await;
        assert!(len <= BLOCK.len());
        assert_reset(end, Origin::Remote, code);
        // Asking again must not turn it into end-of-file.
        assert_reset(far.read(&mut [0]).await, Origin::Remote, code);
    }
}

pub(crate) async fn a_reset_wakes_the_peers_blocked_writer(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    fill(&mut *far, &*b, &*a).await;

    {
        let mut blocked = pin!(upload(&mut *far));
        assert!(poll!(&mut blocked).is_pending());
        let (written, ()) = join!(blocked, async { near.reset(CODE).unwrap() });
        assert_reset(written, Origin::Remote, CODE);
    }
    assert_eq!(far.reset_info().map(|info| info.code()), Some(CODE));
    assert_open(&*a, &*b).await;
}

pub(crate) async fn a_blocked_writer_can_reset(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    let written = fill(&mut *near, &*a, &*b).await;
    near.reset(CODE).unwrap();
    assert_reset(near.write(b"x").await, Origin::Local, CODE);

    // The reset needs no credit: it arrives while the peer still reads nothing.
    assert_reset(upload(&mut *far).await, Origin::Remote, CODE);
    let (len, end) = download(&mut *far).await;
    assert!(len <= written);
    assert_reset(end, Origin::Remote, CODE);
    assert_open(&*a, &*b).await;
}

pub(crate) async fn a_reset_after_our_fin_leaves_end_of_file_intact(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    near.write_all(&BLOCK).await.unwrap();
    near.close().await.unwrap();
    near.reset(CODE).unwrap();
    assert_reset(near.read(&mut [0]).await, Origin::Local, CODE);

    // Writing first makes sure that the reset is there before anything is read.
    assert_reset(upload(&mut *far).await, Origin::Remote, CODE);
    let (len, end) = download(&mut *far).await;
    assert_eq!(len, BLOCK.len());
    end.unwrap();
}

pub(crate) async fn a_reset_after_the_peers_fin_reaches_its_reader(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut request, mut response) = stream_between(&*a, &*b).await;
    request.close().await.unwrap();
    download(&mut *response).await.1.unwrap();
    send(&mut *response, &BLOCK).await;
    response.reset(CODE).unwrap();
    drop(response);

    assert_reset(download(&mut *request).await.1, Origin::Remote, CODE);
}

pub(crate) async fn a_reset_is_not_overtaken_by_a_graceful_close(transport: &Transport) {
    for _ in 0..10 {
        let (a, b) = transport.pair().await;
        let (mut near, mut far) = stream_between(&*a, &*b).await;
        near.reset(CODE).unwrap();
        a.close(CloseCode::SHUTDOWN, "").await.unwrap();

        b.closed().await;
        assert_reset(far.read(&mut [0]).await, Origin::Remote, CODE);
    }
}
