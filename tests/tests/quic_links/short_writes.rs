//! Writes of a few bytes go straight to quinn, however much memory holding them back would save.

use closecode::{CloseInfo, Error, ResetCode, ResetInfo, Stream};
use closecode_quic::quinn::ReadError;
use futures::{AsyncReadExt, AsyncWriteExt, join};
use tokio::task::yield_now;

use crate::{
    CODE,
    pairs::{Pair, on_both_adapters},
};

on_both_adapters! {
    they_arrive_in_order_between_long_ones,
    they_arrive_without_a_flush_once_a_cut_link_is_back,
    they_wait_for_no_acknowledgement,
    a_close_does_not_overtake_the_fin_behind_them,
    a_close_delivers_them_from_a_dropped_stream,
    a_close_reports_those_that_the_peer_cut_off,
    a_reset_takes_their_place,
    a_stop_fails_them,
}

fn data(len: usize) -> Vec<u8> {
    (0..251).cycle().take(len).collect()
}

async fn write_bytewise(stream: &mut dyn Stream, data: &[u8]) {
    for byte in data.chunks(1) {
        stream.write_all(byte).await.unwrap();
    }
}

/// Gives the adapter's tasks a turn after each byte.
async fn trickle(stream: &mut dyn Stream, data: &[u8]) {
    for byte in data.chunks(1) {
        stream.write_all(byte).await.unwrap();
        yield_now().await;
    }
}

async fn they_arrive_in_order_between_long_ones(pair: Pair) {
    let (mut stream, _send, mut recv) = pair.stream().await;
    let data = data(45_000);
    let write = async {
        for part in data.chunks(20_000) {
            let (short, long) = part.split_at(1000);
            write_bytewise(&mut stream, short).await;
            stream.write_all(long).await.unwrap();
        }
        stream.close().await.unwrap();
    };
    assert!(join!(write, recv.read_to_end(data.len())).1.unwrap() == data);
}

async fn they_arrive_without_a_flush_once_a_cut_link_is_back(pair: Pair) {
    let (mut stream, _send, mut recv) = pair.stream().await;
    pair.relay.cut();
    trickle(&mut stream, &data(100)).await;
    pair.relay.drop_if(|_, _| false);
    let mut received = [0; 100];
    recv.read_exact(&mut received).await.unwrap();
    assert_eq!(received[..], data(100));
}

async fn they_wait_for_no_acknowledgement(pair: Pair) {
    let (mut stream, _send, mut recv) = pair.stream().await;
    pair.relay.drop_if(|is_to_server, _| is_to_server);
    write_bytewise(&mut stream, &data(500)).await;
    recv.read_exact(&mut [0; 500]).await.unwrap();
}

async fn a_close_does_not_overtake_the_fin_behind_them(pair: Pair) {
    let mut stream = pair.ours.open_stream().await.unwrap();
    write_bytewise(&mut stream, &data(500)).await;
    let (finished, closed) = join!(stream.close(), pair.ours.close(CODE, ""));
    assert!(finished.is_ok() && closed.is_ok());
    let mut received = Vec::new();
    pair.peer.accept_stream().await.unwrap().read_to_end(&mut received).await.unwrap();
    assert_eq!(received, data(500));
}

async fn a_close_delivers_them_from_a_dropped_stream(pair: Pair) {
    write_bytewise(&mut pair.ours.open_stream().await.unwrap(), &data(1000)).await;
    pair.ours.close(CODE, "").await.unwrap();

    let mut received = Vec::new();
    let end = pair.peer.accept_stream().await.unwrap().read_to_end(&mut received).await;
    assert_eq!(received, data(1000));
    assert_eq!(CloseInfo::find(&end.unwrap_err()).unwrap().code(), CODE);
}

async fn a_close_reports_those_that_the_peer_cut_off(pair: Pair) {
    let (mut stream, _send, _recv) = pair.stream().await;
    pair.relay.drop_if(|is_to_server, _| !is_to_server);
    write_bytewise(&mut stream, &data(1000)).await;
    drop(stream);
    let (outcome, _) = join!(pair.ours.close(CODE, ""), async { pair.peer.abort(CODE, "") });
    assert!(matches!(outcome, Err(Error::Undelivered { .. })), "{outcome:?}");
}

async fn a_reset_takes_their_place(pair: Pair) {
    let (mut stream, _send, mut recv) = pair.stream().await;
    write_bytewise(&mut stream, &data(1000)).await;
    stream.reset(ResetCode::GATED).unwrap();
    assert_eq!(recv.read(&mut [0]).await, Err(ReadError::Reset(pair.wire(ResetCode::GATED))));
    pair.ours.close(CODE, "").await.unwrap();
}

async fn a_stop_fails_them(pair: Pair) {
    let (mut stream, _send, mut recv) = pair.stream().await;
    recv.stop(pair.wire(ResetCode::GATED)).unwrap();
    let error = loop {
        if let Err(error) = stream.write(b"x").await {
            break error;
        }
        yield_now().await;
    };
    assert_eq!(ResetInfo::find(&error).unwrap().code(), ResetCode::GATED);
    pair.ours.close(CODE, "").await.unwrap();
}
