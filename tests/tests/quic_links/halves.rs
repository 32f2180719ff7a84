//! A frame that ends one half of a stream leaves the other as it is.

use std::io;

use closecode::{CloseCode, CloseInfo, Origin, ResetCode, ResetInfo, Stream};
use closecode_quic::quinn::{ReadError, RecvStream, SendStream};
use futures::{AsyncReadExt, AsyncWriteExt};

use crate::{
    CODE,
    pairs::{Pair, on_both_adapters},
};

on_both_adapters! {
    a_stop_without_a_code_fails_no_flush_and_no_close,
    nor_does_it_once_the_connection_has_ended,
    a_stop_with_a_code_fails_every_close,
    the_end_of_the_connection_fails_only_an_unfinished_half,
    a_reset_stops_the_peer_after_its_stop,
    a_reset_reaches_the_peer_after_its_reset,
    a_reset_after_both_halves_have_ended_changes_nothing,
}

/// A stream whose STOP_SENDING has arrived, and has not been met by any call yet.
async fn stopped(pair: &Pair, code: ResetCode) -> (Box<dyn Stream>, SendStream, RecvStream) {
    let (mut stream, mut send, mut recv) = pair.stream().await;
    recv.stop(pair.wire(code)).unwrap();
    send.write_all(b"?").await.unwrap();
    stream.read_exact(&mut [0]).await.unwrap();
    (stream, send, recv)
}

#[track_caller]
fn reset_in<T: std::fmt::Debug>(outcome: io::Result<T>) -> (Origin, ResetCode) {
    let error = outcome.unwrap_err();
    ResetInfo::find(&error).map(|info| (info.by(), info.code())).unwrap()
}

fn record(stream: &dyn Stream) -> Option<(Origin, ResetCode)> {
    stream.reset_info().map(|info| (info.by(), info.code()))
}

async fn flush_and_close_twice(stream: &mut dyn Stream) {
    for _ in 0..2 {
        stream.flush().await.unwrap();
        stream.close().await.unwrap();
    }
}

async fn a_stop_without_a_code_fails_no_flush_and_no_close(pair: Pair) {
    let (mut met_by_a_close, _send, _recv) = stopped(&pair, ResetCode::NONE).await;
    flush_and_close_twice(&mut met_by_a_close).await;

    let (mut met_by_a_write, _send, _recv) = stopped(&pair, ResetCode::NONE).await;
    assert_eq!(reset_in(met_by_a_write.write(b"x").await), (Origin::Remote, ResetCode::NONE));
    flush_and_close_twice(&mut met_by_a_write).await;

    let (mut finished_before, mut send, mut recv) = pair.stream().await;
    finished_before.close().await.unwrap();
    recv.stop(pair.wire(ResetCode::NONE)).unwrap();
    send.finish().unwrap();
    finished_before.read_to_end(&mut Vec::new()).await.unwrap();
    flush_and_close_twice(&mut finished_before).await;
}

async fn nor_does_it_once_the_connection_has_ended(pair: Pair) {
    let (mut stream, _send, _recv) = stopped(&pair, ResetCode::NONE).await;
    pair.peer.close(CloseCode::NONE, "").await.unwrap();
    pair.ours.closed().await;
    flush_and_close_twice(&mut stream).await;
}

async fn a_stop_with_a_code_fails_every_close(pair: Pair) {
    let (mut stream, _send, _recv) = stopped(&pair, ResetCode::GATED).await;
    for _ in 0..2 {
        assert_eq!(reset_in(stream.close().await), (Origin::Remote, ResetCode::GATED));
        assert_eq!(reset_in(stream.flush().await), (Origin::Remote, ResetCode::GATED));
    }
}

async fn the_end_of_the_connection_fails_only_an_unfinished_half(pair: Pair) {
    let (mut finished, _send, _recv) = pair.stream().await;
    let (mut unfinished, _send, _recv) = pair.stream().await;
    finished.close().await.unwrap();
    pair.peer.abort(CODE, "").unwrap();
    pair.ours.closed().await;

    flush_and_close_twice(&mut finished).await;
    for outcome in [unfinished.flush().await, unfinished.close().await] {
        assert_eq!(CloseInfo::find(&outcome.unwrap_err()).unwrap().code(), CODE);
    }
}

async fn a_reset_stops_the_peer_after_its_stop(pair: Pair) {
    for first in [ResetCode::NONE, ResetCode::GATED] {
        let (mut stream, send, _recv) = stopped(&pair, first).await;
        stream.write(b"x").await.unwrap_err();
        stream.reset(ResetCode::REJECTED).unwrap();

        assert_eq!(record(&stream), Some((Origin::Remote, first)));
        assert_eq!(reset_in(stream.write(b"x").await), (Origin::Remote, first));
        assert_eq!(reset_in(stream.read(&mut [0]).await), (Origin::Local, ResetCode::REJECTED));
        assert_eq!(send.stopped().await, Ok(Some(pair.wire(ResetCode::REJECTED))));
    }
}

async fn a_reset_reaches_the_peer_after_its_reset(pair: Pair) {
    let (mut stream, mut send, mut recv) = pair.stream().await;
    send.reset(pair.wire(ResetCode::GATED)).unwrap();
    stream.read(&mut [0]).await.unwrap_err();
    stream.reset(ResetCode::REJECTED).unwrap();
    stream.reset(ResetCode::SHUTDOWN).unwrap();

    assert_eq!(record(&stream), Some((Origin::Remote, ResetCode::GATED)));
    assert_eq!(reset_in(stream.read(&mut [0]).await), (Origin::Remote, ResetCode::GATED));
    assert_eq!(reset_in(stream.write(b"x").await), (Origin::Local, ResetCode::REJECTED));
    assert_eq!(recv.read(&mut [0]).await, Err(ReadError::Reset(pair.wire(ResetCode::REJECTED))));
}

async fn a_reset_after_both_halves_have_ended_changes_nothing(pair: Pair) {
    let (mut stream, mut send, _recv) = stopped(&pair, ResetCode::NONE).await;
    send.finish().unwrap();
    stream.read_to_end(&mut Vec::new()).await.unwrap();
    stream.close().await.unwrap();
    stream.reset(ResetCode::REJECTED).unwrap();

    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    stream.close().await.unwrap();
}
