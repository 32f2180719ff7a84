//! What a program's user reads when the peer ends or refuses a connection.

use closecode::{CloseCode, Connection as _};
use srt_socket::{Config, Endpoint, Listener, RejectCode, Request};
use tokio::io::AsyncWriteExt;

use super::{
    command::{End, Program},
    process::{BOTH_LIBRARIES, Library, Process},
};
use crate::{
    cases::{check_all, pairs},
    libsrt::ANY_PORT,
};

/// Those that exit when their stream ends. VLC calls again.
const PROGRAMS: [Program; 2] = [Program::Ffmpeg, Program::GStreamer];
const CLOSED: &str = "the peer closed the connection with GATED (4103, 0x1007)";

fn call(program: Program, library: Library, sends: bool, listener: &Listener) -> Process {
    let arguments = End { program, sends, listens: false }.arguments(listener.local_addr(), false);
    // It would otherwise call again for ever.
    let arguments = arguments.replace(" uri=", " auto-reconnect=false uri=");
    Process::start(program, library, &arguments)
}

/// The log of a program whose stream we close as GATED.
async fn log_of_close(program: Program, library: Library, sends: bool, message: &str) -> String {
    let listener = Listener::bind(ANY_PORT, Config::live()).unwrap();
    let mut process = call(program, library, sends, &listener);
    let mut input = process.input();
    let feed = async {
        while sends && input.write_all(&[0xff; 1316]).await.is_ok() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    let close = async {
        let ours = listener.accept().await.unwrap();
        if sends {
            ours.recv(&mut Vec::new()).await.unwrap();
        } else {
            ours.send(b"G").await.unwrap();
        }
        closecode_srt::Connection::new(ours).close(CloseCode::GATED, message).await.unwrap();
    };
    tokio::join!(feed, close, process.finish());
    process.log()
}

#[tokio::test(flavor = "multi_thread")]
async fn ffmpeg_shows_a_peers_gated_and_its_message_only_on_our_library() {
    check_all(pairs(BOTH_LIBRARIES, [false, true]), async |(library, sends)| {
        let log = log_of_close(Program::Ffmpeg, library, sends, "the event is over").await;
        let is_ours = library == Library::Ours;
        assert_eq!(log.contains(&format!("{CLOSED}: \"the event is over\"")), is_ours, "{log}");
        assert_eq!(log.contains("GATED"), is_ours, "{log}");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn gstreamer_has_the_reason_in_its_own_log() {
    check_all([false, true], async |sends| {
        let log = log_of_close(Program::GStreamer, Library::Ours, sends, "the event is over").await;
        let reason = format!("{CLOSED}: \"the event is over\"");
        assert!(log.lines().any(|it| it.contains(" srtlib ") && it.contains(&reason)), "{log}");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hostile_message_stays_text() {
    check_all(pairs(PROGRAMS, [false, true]), async |(program, sends)| {
        let message = "\x1b[2J\x1b]0;x\x07\r\nforged \u{9b}\u{202e}\0 %s%n";
        let log = log_of_close(program, Library::Ours, sends, message).await;
        let escaped = r#""\u{1b}[2J\u{1b}]0;x\u{7}\r\nforged \u{9b}\u{202e}\0 %s%n""#;
        assert!(log.contains(&format!("{CLOSED}: {escaped}")), "{log:?}");
        assert!(log.chars().all(|it| matches!(it, ' '..='~' | '\n')), "{log:?}");
        assert!(!log.contains("\nforged"), "{log:?}");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_is_shown_by_name_and_number() {
    check_all(PROGRAMS, async |program| {
        let refuse = async |_: Request| Err(RejectCode::new(1403));
        let listener = Endpoint::bind(ANY_PORT).unwrap().listen_with(refuse).unwrap();
        let mut process = call(program, Library::Ours, false, &listener);
        let (status, _) = process.finish().await;
        let log = process.log();
        assert_eq!(status.code(), Some(1), "{log}");
        assert!(log.contains("the peer refused with FORBIDDEN (1403), which is GATED"), "{log}");
    })
    .await;
}
