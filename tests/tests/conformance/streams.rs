//! Streams, and how they end with their connection.

use closecode::{CloseCode, Error, Origin, ResetCode};
use futures::{AsyncReadExt, AsyncWriteExt, join};

use crate::{
    harness::{Transport, assert_reason, close_in},
    traffic::{BLOCK, download, fill, stream_between, upload},
};

const CODE: CloseCode = CloseCode::GARBAGE_COLLECTED;

pub(crate) async fn data_and_end_of_file_cross_both_ways(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut near, mut far) = stream_between(&*a, &*b).await;
    for _ in 0..2 {
        near.write_all(&BLOCK).await.unwrap();
        near.close().await.unwrap();
        let (len, end) = download(&mut *far).await;
        assert_eq!(len, BLOCK.len());
        end.unwrap();
        (near, far) = (far, near);
    }
    assert_eq!((near.reset_info(), far.reset_info()), (None, None));
}

pub(crate) async fn streams_fail_with_the_connections_reason_on_both_sides(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (near, far) = stream_between(&*a, &*b).await;
    a.close(CODE, "idle").await.unwrap();

    for (connection, mut stream, by) in [(a, near, Origin::Local), (b, far, Origin::Remote)] {
        let reason = connection.closed().await;
        assert_reason(&reason, by, CODE);
        // It is too late for a reset to be the reason.
        stream.reset(ResetCode::REJECTED).unwrap();
        assert_eq!(stream.reset_info(), None);
        assert_eq!(close_in(stream.read(&mut [0]).await), reason);
        assert_eq!(close_in(stream.write(b"x").await), reason);
        assert_eq!(close_in(stream.close().await), reason);
    }
}

pub(crate) async fn open_and_accept_fail_with_the_reason_on_both_sides(transport: &Transport) {
    let (a, b) = transport.pair().await;
    a.abort(CODE, "idle").unwrap();

    for (connection, by) in [(a, Origin::Local), (b, Origin::Remote)] {
        let reason = connection.closed().await;
        assert_reason(&reason, by, CODE);
        for result in [connection.open_stream().await, connection.accept_stream().await] {
            assert!(matches!(&result, Err(Error::Closed(info)) if *info == reason), "{result:?}");
        }
    }
}

pub(crate) async fn a_close_wakes_blocked_calls_on_both_sides(transport: &Transport) {
    let (a, b) = transport.pair().await;
    let (mut a_writer, mut b_writer) = stream_between(&*a, &*b).await;
    let (a_reader, b_reader) = stream_between(&*a, &*b).await;
    fill(&mut *a_writer, &*a, &*b).await;
    fill(&mut *b_writer, &*b, &*a).await;

    // A task each, so that one call's wake-up cannot make up for another's.
    let mut blocked = Vec::new();
    for (mut writer, mut reader, by) in
        [(a_writer, a_reader, Origin::Local), (b_writer, b_reader, Origin::Remote)]
    {
        blocked.push((by, tokio::spawn(async move { (upload(&mut *writer).await.err(), writer) })));
        blocked
            .push((by, tokio::spawn(async move { (reader.read(&mut [0]).await.err(), reader) })));
    }
    // A round trip gives the tasks time to block.
    let _probe = stream_between(&*a, &*b).await;
    let (a_accepted, b_accepted, closed) =
        join!(a.accept_stream(), b.accept_stream(), a.close(CODE, ""));

    closed.unwrap();
    assert_reason(&close_in(a_accepted), Origin::Local, CODE);
    assert_reason(&close_in(b_accepted), Origin::Remote, CODE);
    for (by, task) in blocked {
        let (error, _stream) = task.await.unwrap();
        assert_reason(&close_in(error.map_or(Ok(()), Err)), by, CODE);
    }
}

pub(crate) async fn streams_that_came_before_the_close_are_still_accepted(transport: &Transport) {
    let (a, b) = transport.pair().await;
    for number in 0..10 {
        let mut stream = a.open_stream().await.unwrap();
        stream.write_all(&[number]).await.unwrap();
        stream.close().await.unwrap();
    }
    a.close(CODE, "").await.unwrap();
    b.closed().await;

    let mut numbers = Vec::new();
    for _ in 0..10 {
        b.accept_stream().await.unwrap().read_to_end(&mut numbers).await.unwrap();
    }
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..10));
    assert_reason(&close_in(b.accept_stream().await), Origin::Remote, CODE);
}
