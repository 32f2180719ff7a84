//! What becomes of the streams that are open when a session ends.

use closecode::{CloseCode, CloseInfo, Connection as _, Stream};
use closecode_webtransport::{
    Config, Connection,
    quinn::{ReadError, ReadToEndError, RecvStream, SendStream, VarInt},
};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use crate::support::{Bare, URL, bounded, dial, listen};

const GONE: VarInt = VarInt::from_u32(0x170d_7b68);

type BareStream = (SendStream, RecvStream);

/// A stream that the peer opens, on which this end writes `data`.
async fn stream(peer: &Bare, ours: &Connection, data: &[u8]) -> (BareStream, Box<dyn Stream>) {
    let theirs = peer.open().await;
    let mut stream = bounded(ours.accept_stream()).await.unwrap();
    stream.write_all(data).await.unwrap();
    (theirs, stream)
}

async fn assert_gone((send, recv): &mut BareStream) {
    assert_eq!(bounded(send.stopped()).await, Ok(Some(GONE)));
    assert_eq!(bounded(recv.received_reset()).await, Ok(Some(GONE)));
}

async fn assert_reads(stream: &mut dyn Stream, data: &[u8], code: CloseCode) {
    let mut read = Vec::new();
    let error = bounded(stream.read_to_end(&mut read)).await.unwrap_err();
    assert_eq!((&read[..], CloseInfo::find(&error).map(CloseInfo::code)), (data, Some(code)));
    let error = bounded(stream.write_all(b"x")).await.unwrap_err();
    assert_eq!(
        (CloseInfo::find(&error).map(CloseInfo::code), stream.reset_info()),
        (Some(code), None)
    );
}

#[tokio::test]
async fn an_abort_ends_held_and_dropped_streams_behind_its_capsule() {
    let (mut peer, ours) = Bare::pair().await;
    let (mut of_held, mut held) = stream(&peer, &ours, b"").await;
    let (mut of_dropped, dropped) = stream(&peer, &ours, b"").await;
    ours.abort(CloseCode::GATED, "").unwrap();
    drop(dropped);

    assert_gone(&mut of_held).await;
    let capsule = peer.recv.read_to_end(9).now_or_never();
    assert_eq!(capsule, Some(Ok(b"\0\x07\x68\x43\x04\0\0\x10\x07".to_vec())));
    assert_gone(&mut of_dropped).await;
    assert_reads(&mut *held, b"", CloseCode::GATED).await;
}

#[tokio::test]
async fn the_peers_close_ends_them_and_leaves_what_is_unread() {
    let (mut peer, ours) = Bare::pair().await;
    let (mut of_idle, mut idle) = stream(&peer, &ours, b"").await;
    let ((mut send, _recv), mut unread) = stream(&peer, &ours, b"").await;
    let ((mut finish, _recv), mut finished) = stream(&peer, &ours, b"").await;
    send.write_all(b"last words").await.unwrap();
    finish.finish().unwrap();
    bounded(finish.stopped()).await.unwrap();
    peer.send.finish().unwrap();

    assert_gone(&mut of_idle).await;
    assert_reads(&mut *idle, b"", CloseCode::NONE).await;
    assert_reads(&mut *unread, b"last words", CloseCode::NONE).await;
    assert_eq!(bounded(finished.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn a_graceful_close_resets_no_half_that_has_data() {
    let (peer, ours) = Bare::pair().await;
    let (mut of_empty, _empty) = stream(&peer, &ours, b"").await;
    let (of_held, _held) = stream(&peer, &ours, b"data").await;
    let (of_dropped, dropped) = stream(&peer, &ours, b"data").await;
    drop(ours);
    drop(dropped);

    assert_gone(&mut of_empty).await;
    let mut spared = [of_held, of_dropped];
    for (send, _) in &mut spared {
        assert_eq!(bounded(send.stopped()).await, Ok(Some(GONE)));
    }
    let end = bounded(peer.quinn.closed()).await;
    for (_, mut recv) in spared {
        let mut data = [0; 4];
        recv.read_exact(&mut data).await.unwrap();
        assert_eq!(&data, b"data");
        let lost = ReadToEndError::Read(ReadError::ConnectionLost(end.clone()));
        assert_eq!(recv.read_to_end(0).await, Err(lost));
    }
}

#[tokio::test]
async fn a_late_reader_gets_all_that_a_graceful_close_promised_and_then_its_code() {
    let server = listen(Config::default());
    let dialed = dial(&server, URL).await.unwrap();
    let accepted = bounded(server.accept()).await.unwrap();
    let data = vec![7; 100_000];
    let mut written = [dialed.open_stream().await.unwrap(), dialed.open_stream().await.unwrap()];
    for stream in &mut written {
        stream.write_all(&data).await.unwrap();
    }
    let mut early = bounded(accepted.accept_stream()).await.unwrap();
    bounded(dialed.close(CloseCode::SHUTDOWN, "")).await.unwrap();
    bounded(accepted.quinn().closed()).await;

    let mut late = bounded(accepted.accept_stream()).await.unwrap();
    assert_reads(&mut *early, &data, CloseCode::SHUTDOWN).await;
    assert_reads(&mut *late, &data, CloseCode::SHUTDOWN).await;
}

/// Whoever ends the session and however, what has arrived is still there for a late reader.
#[tokio::test]
async fn no_ending_takes_back_data_that_has_arrived() {
    for (writer_ends, is_abort) in [(false, false), (false, true), (true, true)] {
        let server = listen(Config::default());
        let reader = dial(&server, URL).await.unwrap();
        let writer = bounded(server.accept()).await.unwrap();
        let answered = async |finish| {
            let mut asked = reader.open_stream().await.unwrap();
            let mut answering = bounded(writer.accept_stream()).await.unwrap();
            answering.write_all(b"!answer").await.unwrap();
            if finish {
                answering.close().await.unwrap();
            }
            // One frame has it all, since this runtime has one thread.
            bounded(asked.read_exact(&mut [0])).await.unwrap();
            (asked, answering)
        };
        let (mut of_finished, _finished) = answered(true).await;
        let (mut of_held, _held) = answered(false).await;
        let (mut of_dropped, dropped) = answered(false).await;

        let closer = if writer_ends { &writer } else { &reader };
        if is_abort {
            closer.abort(CloseCode::GATED, "").unwrap();
        } else {
            bounded(closer.close(CloseCode::GATED, "")).await.unwrap();
        }
        bounded(writer.closed()).await;
        drop(dropped);
        bounded(reader.quinn().closed()).await;

        assert_reads(&mut *of_held, b"answer", CloseCode::GATED).await;
        assert_reads(&mut *of_dropped, b"answer", CloseCode::GATED).await;
        let mut whole = Vec::new();
        bounded(of_finished.read_to_end(&mut whole)).await.unwrap();
        assert_eq!(whole, b"answer");
    }
}
