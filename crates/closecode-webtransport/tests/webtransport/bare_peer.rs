//! What other implementations and broken ones send.

use closecode::{CloseCode, CloseInfo, Connection as _, Message, Origin, ResetCode, ResetInfo};
use closecode_webtransport::quinn::{ReadError, ReadToEndError, VarInt};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use crate::support::{Bare, bounded, http3_code};

const GATED: &[u8] = b"\x68\x43\x06\0\0\x10\x07no";

fn data_frame(body: &[u8]) -> Vec<u8> {
    [&[0][..], &(0x4000 | body.len() as u16).to_be_bytes(), body].concat()
}

/// The record that `bytes` and a FIN on the CONNECT stream lead to, and the server's answer.
async fn ended_by(bytes: &[u8]) -> (CloseInfo, Vec<u8>) {
    let (mut peer, ours) = Bare::pair().await;
    peer.send.write_all(bytes).await.unwrap();
    peer.send.finish().unwrap();
    (bounded(ours.closed()).await, bounded(peer.recv.read_to_end(1024)).await.unwrap())
}

fn summary(info: &CloseInfo) -> (Origin, CloseCode, Option<&str>) {
    (info.by(), info.code(), info.message().map(Message::as_str))
}

#[tokio::test]
async fn a_close_is_found_among_other_frames_and_capsules_however_it_is_split() {
    let unknown_capsule = [&[0x17, 0x44, 0][..], &[0x68; 1024]].concat();
    let capsules = [&unknown_capsule, GATED].concat();
    for size in [1, 7, capsules.len()] {
        let reserved_and_empty_frames = [0x21, 2, 0x68, 0x43, 0, 0];
        let frames = capsules.chunks(size).map(data_frame);
        let bytes = frames.collect::<Vec<_>>().join(&reserved_and_empty_frames[..]);
        let (info, answer) = ended_by(&bytes).await;
        assert_eq!(summary(&info), (Origin::Remote, CloseCode::GATED, Some("no")));
        assert!(info.is_authenticated() && answer.is_empty());
    }
}

#[tokio::test]
async fn the_code_outlives_a_bad_message() {
    let oversized = [&b"\x68\x43\x41\x05\0\0\x10\x07"[..], &[b'x'; 257]].concat();
    for (capsule, message) in [
        (&b"\x68\x43\x06\0\0\x10\x07a\xff"[..], Some("a\u{fffd}")),
        (&oversized, None),
        (b"\x68\x43\xff\xff\xff\xff\xff\xff\xff\xff\0\0\x10\x07", None),
        (&GATED[..GATED.len() - 1], None),
    ] {
        let (info, _) = ended_by(&data_frame(capsule)).await;
        assert_eq!(summary(&info), (Origin::Remote, CloseCode::GATED, message));
    }
}

#[tokio::test]
async fn a_fin_alone_is_none_and_one_inside_a_capsule_is_a_violation() {
    let (info, _) = ended_by(b"").await;
    assert_eq!((summary(&info), info.raw()), ((Origin::Remote, CloseCode::NONE, None), None));

    let whole = data_frame(GATED);
    let before_the_code = (1..whole.len() - 2).map(|len| whole[..len].to_vec());
    for bytes in before_the_code.chain([data_frame(b"\x68\x43\x03abc")]) {
        let (info, answer) = ended_by(&bytes).await;
        assert_eq!((info.by(), info.code()), (Origin::Local, CloseCode::PROTOCOL_VIOLATION));
        assert_eq!(answer[5..9], [0, 0, 0x10, 0x03], "{bytes:02x?}");
    }
}

#[tokio::test]
async fn an_http3_error_in_place_of_a_capsule_keeps_its_number() {
    let own = |code: u32| (VarInt::from_u32(code), u64::from(code));
    for ((sent, raw), code) in [
        ((http3_code(0x1007), 0x1007), CloseCode::GATED),
        (own(0x100), CloseCode::NONE),
        (own(0x10c), CloseCode::CODE_OUT_OF_RANGE),
        (own(0x1007), CloseCode::CODE_OUT_OF_RANGE),
    ] {
        for whole_connection in [true, false] {
            let (mut peer, ours) = Bare::pair().await;
            match whole_connection {
                true => peer.quinn.close(sent, b""),
                false => peer.send.reset(sent).unwrap(),
            }
            let info = bounded(ours.closed()).await;
            assert_eq!((info.by(), info.code(), info.raw()), (Origin::Remote, code, Some(raw)));
        }
    }
}

#[tokio::test]
async fn stream_codes_out_of_range_keep_their_number() {
    let (peer, ours) = Bare::pair().await;
    let first = http3_code(0).into_inner();
    let (reserved, beyond) = (first + 30, http3_code(u32::MAX).into_inner() + 1);
    let like_wide = [0x10100, u32::MAX.into()];
    let outside = [0, 3, 0x10d, first - 1, reserved, beyond, VarInt::MAX.into_inner()];
    let outside = like_wide.into_iter().chain(outside);
    let over_255 = [256, 0x1003, 0x100ff].map(|value| (http3_code(value).into(), value.into()));

    for (sent, raw) in outside.map(|code| (code, code)).chain(over_255) {
        let (mut send, mut recv) = peer.open().await;
        let mut stream = bounded(ours.accept_stream()).await.unwrap();
        recv.stop(VarInt::from_u64(sent).unwrap()).unwrap();
        send.reset(VarInt::from_u64(sent).unwrap()).unwrap();

        let read = bounded(stream.read(&mut [0])).await.unwrap_err();
        let written = bounded(stream.write_all(&vec![0; 4 << 20])).await.unwrap_err();
        for error in [read, written] {
            let info = ResetInfo::find(&error).unwrap();
            let read = (info.code(), info.raw(), info.wide());
            assert_eq!(read, (ResetCode::CODE_OUT_OF_RANGE, Some(raw), None));
        }
    }
}

#[tokio::test]
async fn a_reset_that_takes_the_header_with_it_still_arrives() {
    let (peer, ours) = Bare::pair().await;
    let (mut send, _recv) = peer.open().await;
    send.reset(http3_code(8)).unwrap();

    let mut stream = bounded(ours.accept_stream()).await.unwrap();
    for _ in 0..2 {
        let error = stream.read(&mut [0]).await.unwrap_err();
        assert_eq!(ResetInfo::find(&error).unwrap().code(), ResetCode::GATED);
    }
}

#[tokio::test]
async fn a_stream_that_is_gone_with_its_session_fails_with_the_sessions_reason() {
    for gone in [0x170d_7b68, 0x10f, 0x10c] {
        let (mut peer, ours) = Bare::pair().await;
        let mut streams = Vec::new();
        for _ in 0..2 {
            let (mut send, recv) = peer.open().await;
            streams.push((bounded(ours.accept_stream()).await.unwrap(), recv));
            send.reset(VarInt::from_u32(gone)).unwrap();
        }

        let no_capsule = bounded(streams[0].0.read(&mut [0])).await.unwrap_err();
        let info = ResetInfo::find(&no_capsule).unwrap();
        assert_eq!((info.code(), info.raw()), (ResetCode::CODE_OUT_OF_RANGE, Some(gone.into())));
        assert_eq!(info.wide(), None);

        assert!(streams[1].0.read(&mut [0]).now_or_never().is_none());
        peer.send.write_all(&data_frame(GATED)).await.unwrap();
        let error = bounded(streams[1].0.read(&mut [0])).await.unwrap_err();
        assert_eq!(CloseInfo::find(&error).unwrap().code(), CloseCode::GATED);
    }
}

#[tokio::test]
async fn foreign_and_silent_streams_hold_up_no_other() {
    let (peer, ours) = Bare::pair().await;
    let (mut slow, _slow_recv) = peer.quinn.open_bi().await.unwrap();
    slow.write_all(&[0x40]).await.unwrap();
    let mut foreign = Vec::new();
    // Another request, and another session's stream.
    for header in [&[1, 0][..], &[0x40, 0x41, 4]] {
        let (mut send, recv) = peer.quinn.open_bi().await.unwrap();
        send.write_all(header).await.unwrap();
        foreign.push((send, recv));
    }
    let mut one_way = peer.quinn.open_uni().await.unwrap();
    one_way.write_all(&[0x40, 0x54, 0]).await.unwrap();
    peer.quinn.send_datagram(vec![0; 1000].into()).unwrap();

    let _ordinary = peer.open().await;
    let _accepted = bounded(ours.accept_stream()).await.unwrap();
    for (_send, mut recv) in foreign {
        let rejected = ReadToEndError::Read(ReadError::Reset(VarInt::from_u32(0x10b)));
        assert_eq!(bounded(recv.read_to_end(0)).await, Err(rejected));
    }
    assert_eq!(bounded(one_way.stopped()).await, Ok(Some(VarInt::from_u32(0x103))));

    // Cancelled in the middle of that header, `accept_stream` loses none of it.
    assert!(ours.accept_stream().now_or_never().is_none());
    slow.write_all(b"\x41\0late").await.unwrap();
    let mut word = [0; 4];
    let mut late = bounded(ours.accept_stream()).await.unwrap();
    bounded(late.read_exact(&mut word)).await.unwrap();
    assert_eq!(&word, b"late");
}
