//! Against quinn alone, on its default settings, as client and as server.

use std::sync::Arc;

use closecode::{CloseCode, CloseInfo, Connection as _, Message, Origin, ResetCode, ResetInfo};
use closecode_quic::{
    Config, Connection, Endpoint,
    quinn::{self, ConnectionError, ReadError, TransportConfig, VarInt, WriteError},
};
use futures::{AsyncReadExt, AsyncWriteExt, join};

use crate::support::{ANY_PORT, bounded, client_config, listen, server_config};

async fn with_bare_client(transport: TransportConfig) -> (Connection, quinn::Connection) {
    let server = listen(Config::default());
    let mut config = client_config();
    config.transport_config(Arc::new(transport));
    let client = quinn::Endpoint::client(ANY_PORT).unwrap();
    let dial = client.connect_with(config, server.local_addr().unwrap(), "localhost").unwrap();
    let bare = dial.await.unwrap();
    (server.accept().await.unwrap(), bare)
}

async fn with_bare_server() -> (Connection, quinn::Connection) {
    let mut config = server_config();
    config.transport_config(Arc::default());
    let server = quinn::Endpoint::server(config, ANY_PORT).unwrap();
    let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
    let dial = client.connect(client_config(), server.local_addr().unwrap(), "localhost");
    let (ours, bare) = join!(dial, async { server.accept().await.unwrap().await });
    (ours.unwrap(), bare.unwrap())
}

async fn in_both_roles(test: impl AsyncFn(Connection, quinn::Connection)) {
    bounded(async {
        let (ours, bare) = with_bare_client(TransportConfig::default()).await;
        test(ours, bare).await;
        let (ours, bare) = with_bare_server().await;
        test(ours, bare).await;
    })
    .await;
}

async fn stream_between(
    ours: &Connection,
    bare: &quinn::Connection,
) -> (Box<dyn closecode::Stream>, quinn::SendStream, quinn::RecvStream) {
    let mut stream = ours.open_stream().await.unwrap();
    stream.write_all(b"!").await.unwrap();
    let (send, mut recv) = bare.accept_bi().await.unwrap();
    recv.read_exact(&mut [0]).await.unwrap();
    (stream, send, recv)
}

#[tokio::test]
async fn data_crosses_both_ways_unharmed_by_a_code_and_a_message() {
    let data = Vec::from_iter(0..251).repeat(8000);
    in_both_roles(async |ours, bare| {
        let echo = async {
            let (mut stream, mut request) = (ours.accept_stream().await.unwrap(), Vec::new());
            stream.read_to_end(&mut request).await.unwrap();
            stream.write_all(&request).await.unwrap();
            stream.close().await.unwrap();
            ours.close(CloseCode::SHUTDOWN, "upgrading").await.unwrap();
        };
        let ask = async {
            let (mut send, mut recv) = bare.open_bi().await.unwrap();
            send.write_all(&data).await.unwrap();
            send.finish().unwrap();
            recv.read_to_end(data.len()).await.unwrap()
        };
        assert!(join!(echo, ask).1 == data);

        let close =
            quinn::ApplicationClose { error_code: 0x1006u32.into(), reason: "upgrading".into() };
        assert_eq!(bare.closed().await, ConnectionError::ApplicationClosed(close));
    })
    .await;
}

#[tokio::test]
async fn unknown_codes_pass_through_and_wider_ones_are_out_of_range() {
    for (raw, code) in [
        (0, CloseCode::NONE),
        (1, CloseCode::new(1)),
        (0x1007, CloseCode::GATED),
        (0x2345, CloseCode::new(0x2345)),
        (0x4741_5445, CloseCode::new(0x4741_5445)),
        (1 << 32, CloseCode::CODE_OUT_OF_RANGE),
        (1 << 32 | 0x1007, CloseCode::CODE_OUT_OF_RANGE),
        (VarInt::MAX.into_inner(), CloseCode::CODE_OUT_OF_RANGE),
    ] {
        in_both_roles(async |ours, bare| {
            bare.close(VarInt::from_u64(raw).unwrap(), b"");
            let info = ours.closed().await;
            assert_eq!((info.by(), info.code(), info.raw()), (Origin::Remote, code, Some(raw)));
            assert!(info.is_authenticated());
            assert_eq!(info.transport_reason(), None);
        })
        .await;
    }
}

#[tokio::test]
async fn a_bad_reason_phrase_does_not_touch_the_code() {
    for (phrase, message) in [(&[b'x'; 257][..], None), (b"a\xFFb", Some("a\u{FFFD}b"))] {
        in_both_roles(async |ours, bare| {
            bare.close(CloseCode::GATED.value().into(), phrase);
            let info = ours.closed().await;
            assert_eq!(info.code(), CloseCode::GATED);
            assert_eq!(info.message().map(Message::as_str), message);
        })
        .await;
    }
}

#[tokio::test]
async fn our_reset_is_reset_stream_and_stop_sending() {
    in_both_roles(async |ours, bare| {
        for (code, raw) in [(ResetCode::REJECTED, 0x1003u32), (ResetCode::new(200), 0x100C8)] {
            let (mut stream, mut send, mut recv) = stream_between(&ours, &bare).await;
            stream.reset(code).unwrap();
            assert_eq!(recv.read(&mut [0]).await, Err(ReadError::Reset(raw.into())));
            assert_eq!(send.stopped().await, Ok(Some(raw.into())));
            assert_eq!(send.write(b"x").await, Err(WriteError::Stopped(raw.into())));
        }
    })
    .await;
}

#[tokio::test]
async fn reset_codes_keep_their_raw_number() {
    in_both_roles(async |ours, bare| {
        for (raw, code) in [
            (0, ResetCode::NONE),
            (0x1000, ResetCode::PROTOCOL_NEGOTIATION_FAILED),
            (0x1002, ResetCode::RESOURCE_ALLOCATION_FAILED),
            (7, ResetCode::CODE_OUT_OF_RANGE),
            (1 << 32 | 0x1002, ResetCode::CODE_OUT_OF_RANGE),
        ] {
            let (mut stream, mut send, _recv) = stream_between(&ours, &bare).await;
            send.reset(VarInt::from_u64(raw).unwrap()).unwrap();
            let error = stream.read(&mut [0]).await.unwrap_err();
            let info = ResetInfo::find(&error).unwrap();
            assert_eq!((info.by(), info.code(), info.raw()), (Origin::Remote, code, Some(raw)));
            assert_eq!((info.wide(), info.is_authenticated()), (None, true));
        }
    })
    .await;
}

#[tokio::test]
async fn of_two_resets_the_one_that_is_met_first_stands() {
    in_both_roles(async |ours, bare| {
        for (reads_first, first) in [(true, ResetCode::GATED), (false, ResetCode::REJECTED)] {
            let (mut stream, mut send, mut recv) = stream_between(&ours, &bare).await;
            send.reset(ResetCode::GATED.to_wire().into()).unwrap();
            recv.stop(ResetCode::REJECTED.to_wire().into()).unwrap();
            for reads in [reads_first, !reads_first] {
                if reads {
                    stream.read(&mut [0]).await.unwrap_err();
                } else {
                    while stream.write(&[0; 64 << 10]).await.is_ok() {}
                }
                assert_eq!(stream.reset_info().unwrap().code(), first);
            }
        }
    })
    .await;
}

#[tokio::test]
async fn only_a_stop_with_a_code_fails_our_finish() {
    in_both_roles(async |ours, bare| {
        for (raw, failure) in [(0u32, None), (0x1008, Some(ResetCode::GATED))] {
            let (mut stream, mut send, mut recv) = stream_between(&ours, &bare).await;
            recv.stop(raw.into()).unwrap();
            send.write_all(b"answer").await.unwrap();
            send.finish().unwrap();

            // The stop was sent first, so it is here once the answer is.
            let mut answer = Vec::new();
            stream.read_to_end(&mut answer).await.unwrap();
            assert_eq!(answer, b"answer");
            let error = stream.close().await.err();
            assert_eq!(error.map(|error| ResetInfo::find(&error).unwrap().code()), failure);
        }
    })
    .await;
}

#[tokio::test]
async fn a_stop_reaches_a_writer_that_waits_for_the_connections_credit() {
    bounded(async {
        let mut transport = TransportConfig::default();
        transport.receive_window(10_000u32.into());
        let (ours, bare) = with_bare_client(transport).await;
        let (mut stream, _send, mut recv) = stream_between(&ours, &bare).await;
        let mut hog = ours.open_stream().await.unwrap();
        assert!(hog.write(&[0; 20_000]).await.unwrap() < 20_000);

        let (written, _) = join!(stream.write(b"x"), async { recv.stop(0x1003u32.into()) });
        assert_eq!(ResetInfo::find(&written.unwrap_err()).unwrap().code(), ResetCode::REJECTED);
    })
    .await;
}

#[tokio::test]
async fn a_connection_made_elsewhere_can_be_wrapped() {
    in_both_roles(async |ours, bare| {
        let wrapped = Connection::new(bare);
        let data = vec![7; 500_000];
        let mut stream = wrapped.open_stream().await.unwrap();
        stream.write_all(&data).await.unwrap();
        wrapped.close(CloseCode::CLOSE, "").await.unwrap();

        let mut received = Vec::new();
        let end = ours.accept_stream().await.unwrap().read_to_end(&mut received).await;
        assert_eq!(received.len(), data.len());
        assert_eq!(CloseInfo::find(&end.unwrap_err()).unwrap().code(), CloseCode::CLOSE);
    })
    .await;
}
