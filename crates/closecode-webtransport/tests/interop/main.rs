//! Codes between this crate's server and a page in Chromium or Firefox, on loopback.

mod chromium;
mod firefox;
mod page;

use std::time::Duration;

use closecode::{
    CloseCode, CloseInfo, Connection as _, Message, Origin, ResetCode, ResetInfo, Stream, WideCode,
};
use closecode_webtransport::{Config, Connection, Endpoint, tls};
use futures::{AsyncReadExt, AsyncWriteExt};
use serde_json::{Value, json};
use tokio::{join, time::timeout};

use crate::page::{Browser, Page};

macro_rules! in_each_browser {
    ($($test:ident,)*) => {$(
        mod $test {
            #[tokio::test]
            async fn chromium() {
                super::$test(super::Browser::Chromium).await;
            }

            #[tokio::test]
            async fn firefox() {
                super::$test(super::Browser::Firefox).await;
            }
        }
    )*};
}

in_each_browser! {
    the_page_reads_every_close_code_and_its_message,
    the_server_reads_every_close_code_and_its_message,
    the_page_reads_every_reset_code,
    the_server_reads_every_reset_code,
    data_crosses_and_a_refusal_tells_the_page_nothing,
}

struct Setup {
    page: Page,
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

async fn with_browser(browser: Browser, test: impl AsyncFnOnce(&mut Setup)) {
    let identity = tls::Identity::generate().unwrap();
    let config = Config::default().with_admission(|request| {
        if request.path() == "/" { Ok(()) } else { Err(CloseCode::GATED) }
    });
    let any_port = "127.0.0.1:0".parse().unwrap();
    let server = Endpoint::listen(any_port, identity.server_config().unwrap(), config).unwrap();

    let mut page = Page::open(browser).await;
    page.eval(concat!(
        include_str!("../../../../tests/peers/js/browser.js"),
        "globalThis.readError = () => stream.readable.getReader().read().catch(describe); null",
    ))
    .await;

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

/// How Firefox fails a read that is already waiting when the reset comes.
const FIREFOX_READ_ERROR: &str = "TypeError: Error in input stream";

/// Each browser can fail one half before it has passed the code on: Chromium the writer, and
/// Firefox the reader.
#[track_caller]
fn assert_page_read(browser: Browser, errors: &Value, code: u32) {
    let expected = json!({"source": "stream", "code": code});
    let (sure, unsure, bare) = match browser {
        Browser::Chromium => (&errors[0], &errors[1], "NetworkError"),
        Browser::Firefox => (&errors[1], &errors[0], FIREFOX_READ_ERROR),
    };
    assert_eq!(*sure, expected);
    let is_bare = unsure.as_str().is_some_and(|error| error.starts_with(bare));
    assert!(*unsure == expected || is_bare, "{errors}");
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

async fn the_page_reads_every_close_code_and_its_message(browser: Browser) {
    with_browser(browser, async |setup| {
        for (code, message) in closes() {
            let expected = json!({"closeCode": code.value(), "reason": message});

            let session = setup.connect().await;
            let _open = setup.stream_from_page(&session).await;
            session.close(code, &message).await.unwrap();
            assert_eq!(setup.page.eval("sessionClosed()").await, expected);
            // WT_SESSION_GONE has not overtaken the capsule.
            let errors = setup.page.eval("streamErrors()").await;
            assert_eq!(errors[0], json!({"source": "session", "code": null}));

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

async fn the_server_reads_every_close_code_and_its_message(browser: Browser) {
    with_browser(browser, async |setup| {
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

async fn the_page_reads_every_reset_code(browser: Browser) {
    with_browser(browser, async |setup| {
        let session = setup.connect().await;
        for code in resets() {
            setup.stream_from_page(&session).await.reset(code).unwrap();
            assert_page_read(
                browser,
                &setup.page.eval("streamErrors()").await,
                code.value().into(),
            );

            let mut opened = session.open_stream().await.unwrap();
            setup.page.eval("acceptStream()").await;
            opened.reset(code).unwrap();
            assert_page_read(
                browser,
                &setup.page.eval("streamErrors()").await,
                code.value().into(),
            );
        }

        let wide = WideCode::new(u32::MAX).unwrap();
        setup.stream_from_page(&session).await.reset_wide(wide).unwrap();
        // Firefox has 8 bits for a code, and reads a wider one as 0.
        let read = if browser == Browser::Firefox { 0 } else { u32::MAX };
        assert_page_read(browser, &setup.page.eval("streamErrors()").await, read);

        session.open_stream().await.unwrap().reset(ResetCode::GATED).unwrap();
        let unused = setup.page.eval("acceptStream().then(readError)").await;
        let has_code = unused == json!({"source": "stream", "code": ResetCode::GATED.value()});
        // Firefox can lose a code that comes before the page has the stream.
        let is_lost = browser == Browser::Firefox && unused == FIREFOX_READ_ERROR;
        assert!(has_code || is_lost, "{unused}");
    })
    .await;
}

async fn the_server_reads_every_reset_code(browser: Browser) {
    with_browser(browser, async |setup| {
        let session = setup.connect().await;
        // No wide code: each browser's error type clamps what a page sends to 255.
        for code in resets() {
            let raw = code.value();
            let mut stream = setup.stream_from_page(&session).await;
            setup.page.eval(&format!("resetStream({raw})")).await;
            let errors = match browser {
                Browser::Chromium => Vec::from(errors(&mut *stream).await),
                Browser::Firefox => {
                    // It sends no STOP_SENDING, and takes several windows' worth of data.
                    stream.write_all(&vec![0; 4 << 20]).await.unwrap();
                    vec![stream.read(&mut [0]).await.unwrap_err()]
                }
            };
            for error in errors {
                let info = ResetInfo::find(&error).unwrap_or_else(|| panic!("{raw}: {error}"));
                let read = (info.by(), info.code(), info.raw(), info.wide());
                assert_eq!(read, (Origin::Remote, code, Some(raw.into()), None));
            }
        }
    })
    .await;
}

async fn data_crosses_and_a_refusal_tells_the_page_nothing(browser: Browser) {
    with_browser(browser, async |setup| {
        let session = setup.connect().await;
        assert_eq!(session.request().origin(), Some(&*setup.page.origin()));
        let mut stream = setup.stream_from_page(&session).await;
        stream.write_all(b"hello").await.unwrap();
        stream.close().await.unwrap();
        assert_eq!(setup.page.eval("finishAndRead()").await, "hello");
        assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);

        let refused = setup.try_connect("/private").await;
        assert_eq!(refused, json!({"source": "session", "code": null}));

        // Firefox keeps the session of a page that it has left.
        if let Page::Chromium(page) = &mut setup.page {
            page.navigate("about:blank").await;
            let left = session.closed().await;
            assert_eq!((left.by(), left.code()), (Origin::Remote, CloseCode::NONE), "{left:?}");
        }
    })
    .await;
}
