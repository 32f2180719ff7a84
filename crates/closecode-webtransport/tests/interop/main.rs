//! Codes between this crate's server and a page in Chromium, on loopback.

mod chromium;

use std::time::Duration;

use closecode::{
    CloseCode, CloseInfo, Connection as _, Message, Origin, ResetCode, ResetInfo, Stream, WideCode,
};
use closecode_webtransport::{Config, Connection, Endpoint, tls};
use futures::{AsyncReadExt, AsyncWriteExt};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{join, time::timeout};

use crate::chromium::Chromium;

struct Setup {
    page: Chromium,
    server: Endpoint,
    hash: Value,
}

impl Setup {
    async fn try_connect(&mut self, path: &str) -> Value {
        let url = format!("https://{}{path}", self.server.local_addr().unwrap());
        self.page.eval(&format!("connect({url:?}, {})", self.hash)).await
    }

    async fn connect(&mut self) -> Connection {
        assert_eq!(self.try_connect("/").await, "ready");
        self.server.accept().await.unwrap()
    }

    async fn stream_from_page(&mut self, session: &Connection) -> Box<dyn Stream> {
        self.page.eval("openStream()").await;
        let mut stream = session.accept_stream().await.unwrap();
        stream.read_exact(&mut [0]).await.unwrap();
        stream
    }
}

async fn with_browser(test: impl AsyncFnOnce(&mut Setup)) {
    let identity = tls::Identity::generate().unwrap();
    let config = Config::default().with_admission(|request| {
        if request.path() == "/" { Ok(()) } else { Err(CloseCode::GATED) }
    });
    let any_port = "127.0.0.1:0".parse().unwrap();
    let server = Endpoint::listen(any_port, identity.server_config().unwrap(), config).unwrap();

    // WebTransport needs a secure context, and a file is one.
    let blank = NamedTempFile::with_suffix(".html").unwrap();
    let mut page = Chromium::open(&format!("file://{}", blank.path().display())).await;
    page.eval(concat!(include_str!("../../../../tests/peers/js/browser.js"), "null")).await;

    let mut setup = Setup { page, server, hash: json!(identity.fingerprint().as_bytes()) };
    timeout(Duration::from_secs(120), test(&mut setup)).await.expect("the test timed out");
    setup.page.quit().await;
}

/// Each with a message of its own. The last has the longest that there is.
fn closes() -> Vec<(CloseCode, String)> {
    let named = CloseCode::NAMED.iter().copied().filter(|code| code.check_sendable().is_ok());
    let codes = named.chain([0x1_0000, 0x8000_0000].map(CloseCode::new));
    let closes = codes.map(|code| (code, format!("<b>{code}</b> \"é\"\n")));
    closes.chain([(CloseCode::new(u32::MAX), "é".repeat(128))]).collect()
}

fn resets() -> impl Iterator<Item = ResetCode> {
    let named = ResetCode::NAMED.iter().copied().filter(|code| code.check_sendable().is_ok());
    named.chain([128, 255].map(ResetCode::new))
}

/// Chromium fails more than half of the writers before it has passed their code on.
#[track_caller]
fn assert_page_read(errors: &Value, code: u32) {
    let expected = json!({"source": "stream", "code": code});
    assert_eq!(errors[0], expected);
    let is_bare = errors[1].as_str().is_some_and(|error| error.starts_with("NetworkError"));
    assert!(errors[1] == expected || is_bare, "{errors}");
}

/// How reading and writing fail.
async fn errors(stream: &mut dyn Stream) -> [std::io::Error; 2] {
    let read = stream.read_to_end(&mut Vec::new()).await.unwrap_err();
    loop {
        if let Err(written) = stream.write_all(&[0; 4096]).await {
            return [read, written];
        }
    }
}

#[tokio::test]
async fn the_page_reads_every_close_code_and_its_message() {
    with_browser(async |setup| {
        for (code, message) in closes() {
            let expected = json!({"closeCode": code.value(), "reason": message});

            let session = setup.connect().await;
            let _open = setup.stream_from_page(&session).await;
            session.close(code, &message).await.unwrap();
            assert_eq!(setup.page.eval("sessionClosed()").await, expected);

            // As a gatekeeper does it: the capsule follows right behind the response.
            let url = format!("https://{}/", setup.server.local_addr().unwrap());
            let script = format!("connect({url:?}, {}).then(sessionClosed)", setup.hash);
            let gate = async { setup.server.accept().await.unwrap().abort(code, &message) };
            let (read, aborted) = join!(setup.page.eval(&script), gate);
            aborted.unwrap();
            assert_eq!(read, expected);
        }
    })
    .await;
}

#[tokio::test]
async fn the_server_reads_every_close_code_and_its_message() {
    with_browser(async |setup| {
        let oversized = (CloseCode::GATED, "x".repeat(1000));
        for (code, message) in closes().into_iter().chain([oversized]) {
            let session = setup.connect().await;
            let mut stream = setup.stream_from_page(&session).await;
            setup.page.eval(&format!("closeSession({}, {})", code.value(), json!(message))).await;

            let errors = errors(&mut *stream).await;
            let info = session.closed().await;
            assert_eq!((info.by(), info.code()), (Origin::Remote, code), "{info}");
            let expected = Some(&*message).filter(|text| text.len() <= Message::MAX_LEN);
            assert_eq!(info.message().map(Message::as_str), expected);
            for error in errors {
                assert_eq!(CloseInfo::find(&error), Some(&info), "{error}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn the_page_reads_every_reset_code() {
    with_browser(async |setup| {
        let session = setup.connect().await;
        for code in resets() {
            setup.stream_from_page(&session).await.reset(code).unwrap();
            assert_page_read(&setup.page.eval("streamErrors()").await, code.value().into());

            let mut opened = session.open_stream().await.unwrap();
            setup.page.eval("acceptStream()").await;
            opened.reset(code).unwrap();
            assert_page_read(&setup.page.eval("streamErrors()").await, code.value().into());
        }

        let wide = WideCode::new(u32::MAX).unwrap();
        setup.stream_from_page(&session).await.reset_wide(wide).unwrap();
        assert_page_read(&setup.page.eval("streamErrors()").await, u32::MAX);

        session.open_stream().await.unwrap().reset(ResetCode::GATED).unwrap();
        let unused = setup.page.eval("acceptStream().then(streamErrors)").await;
        assert_page_read(&unused, ResetCode::GATED.value().into());
    })
    .await;
}

#[tokio::test]
async fn the_server_reads_every_reset_code() {
    with_browser(async |setup| {
        let session = setup.connect().await;
        // No wide code: Chromium's error type clamps what a page sends to 255.
        for code in resets() {
            let raw = code.value();
            let mut stream = setup.stream_from_page(&session).await;
            setup.page.eval(&format!("resetStream({raw})")).await;
            for error in errors(&mut *stream).await {
                let info = ResetInfo::find(&error).unwrap_or_else(|| panic!("{raw}: {error}"));
                let read = (info.by(), info.code(), info.raw(), info.wide());
                assert_eq!(read, (Origin::Remote, code, Some(raw.into()), None));
            }
        }
    })
    .await;
}

#[tokio::test]
async fn data_crosses_and_a_refusal_tells_the_page_nothing() {
    with_browser(async |setup| {
        let session = setup.connect().await;
        assert_eq!(session.request().origin(), Some("file://"));
        let mut stream = setup.stream_from_page(&session).await;
        stream.write_all(b"hello").await.unwrap();
        stream.close().await.unwrap();
        assert_eq!(setup.page.eval("finishAndRead()").await, "hello");
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);

        let refused = setup.try_connect("/private").await;
        assert_eq!(refused, json!({"source": "session", "code": null}));

        setup.page.navigate("about:blank").await;
        let left = session.closed().await;
        assert_eq!((left.by(), left.code()), (Origin::Remote, CloseCode::NONE), "{left:?}");
    })
    .await;
}
