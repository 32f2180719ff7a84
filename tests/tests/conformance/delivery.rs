//! What becomes of written data when the connection ends.

use closecode::{CloseCode, Origin};
use futures::{AsyncReadExt, AsyncWriteExt, join};

use crate::{
    harness::{Transport, assert_reason, close_in},
    traffic::{BLOCK, download, fill, stream_between, upload},
};

const CODE: CloseCode = CloseCode::SHUTDOWN;

pub(crate) async fn close_delivers_finished_streams_even_if_dropped(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let mut held = Vec::new();
    for hold in [true, false, true, false] {
        let mut stream = a.open_stream().await.unwrap();
        stream.write_all(&BLOCK).await.unwrap();
        stream.close().await.unwrap();
        held.push(hold.then_some(stream));
    }
    a.close(CODE, "").await.unwrap();

    // The peer has not read a byte so far.
    assert_reason(&b.closed().await, Origin::Remote, CODE);
    for _ in &held {
        let (len, end) = download(&mut *b.accept_stream().await.unwrap()).await;
        assert_eq!(len, BLOCK.len());
        end.unwrap();
    }
}

pub(crate) async fn close_delivers_unfinished_streams_and_then_fails_them(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    let written = fill(&mut *near, &*a, &*b).await;
    a.close(CODE, "").await.unwrap();

    let (len, end) = download(&mut *far).await;
    assert_eq!(len, written);
    assert_reason(&close_in(end), Origin::Remote, CODE);
    assert_reason(&close_in(far.read(&mut [0]).await), Origin::Remote, CODE);
}

pub(crate) async fn close_right_after_a_large_write_delivers_all_of_it(transport: &Transport) {
    // More than any transport's window.
    let data = BLOCK.repeat(64);
    for finish in [true, false] {
        let (a, b) = transport.pair().await;
        let (mut near, mut far) = stream_between(&*a, &*b).await;
        let write = async {
            near.write_all(&data).await.unwrap();
            if finish {
                near.close().await.unwrap();
            }
            a.close(CODE, "").await.unwrap();
        };
        let ((), (len, end)) = join!(write, download(&mut *far));
        assert_eq!(len, data.len());
        if finish { end.unwrap() } else { assert_reason(&close_in(end), Origin::Remote, CODE) }
    }
}

pub(crate) async fn close_in_mid_transfer_fails_both_ends_with_its_code(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut a_source, mut b_sink) = stream_between(&*a, &*b).await;
    let (mut b_source, mut a_sink) = stream_between(&*b, &*a).await;
    let close = async {
        a_sink.read_exact(&mut vec![0; 8 * BLOCK.len()]).await.unwrap();
        a.close(CODE, "").await.unwrap();
        download(&mut *a_sink).await
    };
    let (a_wrote, b_wrote, (_, a_read), (_, b_read)) =
        join!(upload(&mut *a_source), upload(&mut *b_source), close, download(&mut *b_sink));

    assert_reason(&close_in(a_wrote), Origin::Local, CODE);
    assert_reason(&close_in(a_read), Origin::Local, CODE);
    assert_reason(&close_in(b_wrote), Origin::Remote, CODE);
    assert_reason(&close_in(b_read), Origin::Remote, CODE);
}

pub(crate) async fn after_an_abort_the_reader_gets_a_prefix_and_the_code(transport: &Transport) {
    // NONE and CLOSE are the codes that a transport might mistake for end-of-file.
    for code in [CODE, CloseCode::NONE, CloseCode::CLOSE] {
        let (a, b) = transport.pair().await;
        let (mut near, mut far) = stream_between(&*a, &*b).await;
        near.write_all(&BLOCK.repeat(2)).await.unwrap();
        a.abort(code, "").unwrap();
        drop(near);

        let (len, end) = download(&mut *far).await;
        assert!(len <= 2 * BLOCK.len());
        assert_reason(&close_in(end), Origin::Remote, code);
    }
}
