//! Shared codes over a bare SRT connection, on loopback.

use std::time::Duration;

use closecode::{CloseCode, CloseInfo, Connection as _, Error, Origin};
use closecode_srt::{
    Connection, reject_code,
    srt_socket::{CloseNotice, CloseReason, Config, Endpoint, Listener},
};
use futures::{AsyncReadExt, AsyncWriteExt};

async fn pair() -> (Connection, Connection) {
    let listener = Listener::bind(([127, 0, 0, 1], 0).into(), Config::stream()).unwrap();
    let caller = Connection::connect(listener.local_addr(), Config::stream()).await.unwrap();
    (caller, Connection::new(listener.accept().await.unwrap()))
}

async fn bounded<T>(wait: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("the test timed out")
}

fn sendable_codes() -> impl Iterator<Item = CloseCode> {
    let unnamed = [0x1009, 0x10000, 0x7000_0000].map(CloseCode::new);
    CloseCode::NAMED.iter().copied().chain(unnamed).filter(|code| code.check_sendable().is_ok())
}

#[tokio::test]
async fn every_code_and_its_message_cross_both_ways() {
    for code in sendable_codes().chain([CloseCode::new(u32::MAX)]) {
        let ((a, b), (c, d)) = (pair().await, pair().await);
        for (closer, reader) in [(a, b), (d, c)] {
            closer.close(code, "ciao ✓").await.unwrap();
            let raw = if code == CloseCode::CLOSE { 7 } else { code.value().into() };
            for (end, by) in [(&closer, Origin::Local), (&reader, Origin::Remote)] {
                let info = bounded(end.closed()).await;
                assert_eq!((info.by(), info.code(), info.raw()), (by, code, Some(raw)));
                assert_eq!(info.message().unwrap().as_str(), "ciao ✓");
                assert!(!info.is_authenticated());
                assert_eq!(end.close_info(), Some(info));
            }
        }
    }
}

#[tokio::test]
async fn the_engines_reasons_read_as_shared_codes() {
    let cases = [
        (0, CloseCode::NONE, Some("FALLBACK")),
        (1, CloseCode::new(1), Some("INTERNAL")),
        (4, CloseCode::PROTOCOL_VIOLATION, Some("ROGUE")),
        (8, CloseCode::new(8), Some("FALLBACK")),
        (11, CloseCode::SHUTDOWN, Some("DEADLSN")),
        (100, CloseCode::new(100), None),
    ];
    for (body, code, reason) in cases {
        let (closer, reader) = pair().await;
        closer.srt().abort(CloseNotice::engine(CloseReason::new(body)));
        let info = bounded(reader.closed()).await;
        assert_eq!(
            (info.code(), info.raw(), info.transport_reason()),
            (code, Some(body.into()), reason)
        );
    }
}

#[tokio::test]
async fn every_code_can_refuse_a_caller() {
    let endpoint = Endpoint::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refuse = async |request: closecode_srt::srt_socket::Request| {
        Err(reject_code(request.stream_id().unwrap().parse().unwrap()).unwrap())
    };
    let listener = endpoint.listen_with(refuse).unwrap();
    let too_large = (CloseCode::new(u32::MAX), CloseCode::NONE);
    for (sent, read) in sendable_codes().map(|code| (code, code)).chain([too_large]) {
        let config = Config::stream().with_stream_id(&sent.to_string()).unwrap();
        match Connection::connect(listener.local_addr(), config).await {
            Err(Error::Refused(info)) => {
                assert_eq!((info.by(), info.code()), (Origin::Remote, read))
            }
            other => panic!("{sent}: {other:?}"),
        }
    }
}

#[tokio::test]
async fn only_close_and_none_are_end_of_file() {
    for code in sendable_codes() {
        let (writer, reader) = pair().await;
        writer.io().write_all(b"data").await.unwrap();
        writer.close(code, "").await.unwrap();

        let mut received = Vec::new();
        let error = bounded(reader.io().read_to_end(&mut received)).await.err();
        let expected =
            Some(code).filter(|code| ![CloseCode::CLOSE, CloseCode::NONE].contains(code));
        assert_eq!(error.map(|error| CloseInfo::find(&error).unwrap().code()), expected);
        assert_eq!(received, b"data");
        let refused = reader.io().write(b"more").await.unwrap_err();
        assert_eq!(CloseInfo::find(&refused).unwrap().code(), code);
    }
}

#[tokio::test]
async fn what_srt_cannot_do_is_an_error_that_leaves_the_connection_open() {
    let (caller, _accepted) = pair().await;
    assert!(!caller.capabilities().streams);
    assert!(matches!(caller.open_stream().await, Err(Error::Unsupported("streams"))));
    for code in [CloseCode::new(7), CloseCode::CODE_OUT_OF_RANGE] {
        assert!(matches!(caller.close(code, "").await, Err(Error::UnsendableCloseCode(_))));
        assert!(caller.abort(code, "").is_err() && reject_code(code).is_err());
    }
    assert_eq!(caller.close_info(), None);
}

#[tokio::test]
async fn closing_the_byte_stream_says_how_much_was_left() {
    let config = Config::stream().with_linger(Duration::ZERO).unwrap();
    let listener = Listener::bind(([127, 0, 0, 1], 0).into(), config.clone()).unwrap();
    let mut io = Connection::connect(listener.local_addr(), config).await.unwrap().io();
    // Nothing else runs between the two, so nothing is acknowledged.
    io.write_all(b"hello").await.unwrap();
    let error = bounded(io.close()).await.unwrap_err().downcast::<Error>().unwrap();
    assert!(matches!(error, Error::Undelivered { bytes: Some(5), .. }), "{error:?}");
}
