//! Records, their messages, and finding them in errors.

use std::{error::Error as StdError, io};

use closecode::{CloseCode, CloseInfo, Error, FirstCause, Message, Origin, ResetCode, ResetInfo};
use futures::{
    FutureExt,
    executor::block_on,
    future::{join, join3},
};

/// Forwards `source()` to its contents, as `Either` does, and so hides one level.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Transparent(io::Error);

#[derive(Debug, thiserror::Error)]
#[error("request failed")]
struct Context(#[source] Box<dyn StdError + Send + Sync>);

#[test]
fn records_are_found_through_any_wrapping() {
    let info = CloseInfo::remote(CloseCode::GATED);
    let as_io = || io::Error::from(info.clone());
    let errors: [Box<dyn StdError>; 7] = [
        Box::new(info.clone()),
        Box::new(Error::Refused(info.clone())),
        Box::new(as_io()),
        Box::new(io::Error::other(info.clone())),
        Box::new(io::Error::other(io::Error::other(as_io()))),
        Box::new(io::Error::other(Transparent(io::Error::other(as_io())))),
        Box::new(Context(Box::new(Error::Io(as_io())))),
    ];
    for error in &errors {
        assert_eq!(CloseInfo::find(error.as_ref()), Some(&info), "{error:?}");
        assert_eq!(ResetInfo::find(error.as_ref()), None);
    }

    let reset = ResetInfo::remote(ResetCode::REJECTED);
    assert_eq!(ResetInfo::find(&Transparent(reset.clone().into())), Some(&reset));
    assert_eq!(CloseInfo::find(&io::Error::from(io::ErrorKind::BrokenPipe)), None);
}

#[test]
fn io_errors_have_fitting_kinds_and_the_whole_reason() {
    let cases: [(io::Error, _, _); 5] = [
        (
            CloseInfo::local(CloseCode::CLOSE).with_message("done").into(),
            io::ErrorKind::ConnectionAborted,
            r#"connection closed by this end with CLOSE: "done""#,
        ),
        (
            CloseInfo::network(&io::ErrorKind::TimedOut.into()).into(),
            io::ErrorKind::TimedOut,
            "connection closed by the network (timed out)",
        ),
        (
            Error::Refused(CloseInfo::remote(CloseCode::GATED).with_transport_reason("FORBIDDEN"))
                .into(),
            io::ErrorKind::ConnectionRefused,
            "connection refused by the peer with GATED (FORBIDDEN)",
        ),
        (
            ResetInfo::from_wire(Origin::Remote, 77).into(),
            io::ErrorKind::ConnectionReset,
            "stream reset by the peer with CODE_OUT_OF_RANGE (0x4d)",
        ),
        (
            ResetInfo::from_wire(Origin::Remote, 0x20000).into(),
            io::ErrorKind::ConnectionReset,
            "stream reset by the peer with wide code 0x20000",
        ),
    ];
    for (error, kind, text) in cases {
        assert_eq!((error.kind(), error.to_string().as_str()), (kind, text));
    }
}

#[test]
fn only_32_bit_numbers_from_the_wide_range_are_wide() {
    let wide = |raw| ResetInfo::from_wire(Origin::Remote, raw).wide().map(|code| code.value());
    assert_eq!(wide(0x10100), Some(0x10100));
    assert_eq!([wide(0x100FF), wide(0x1_0002_0000)], [None, None]);
}

#[test]
fn a_transports_own_number_is_never_wide() {
    let info = ResetInfo::remote(ResetCode::CODE_OUT_OF_RANGE).with_foreign_raw(0x20000);
    assert_eq!((info.raw(), info.wide()), (Some(0x20000), None));
    assert_eq!(info.to_string(), "reset by the peer with CODE_OUT_OF_RANGE (0x20000)");
    assert!(info.with_raw(0x20000).wide().is_some());
}

#[test]
fn long_messages_are_cut_at_a_character_boundary() {
    assert_eq!(Message::new(&"x".repeat(256)).as_str().len(), 256);
    assert_eq!(Message::new(&"€".repeat(100)).as_str(), "€".repeat(85));
    assert_eq!(CloseInfo::local(CloseCode::CLOSE).with_message("").message(), None);
}

#[test]
fn received_messages_are_lossy_and_bounded() {
    assert_eq!(Message::from_wire(b"a\xFFb").unwrap().as_str(), "a\u{FFFD}b");
    assert!(Message::from_wire(&[0xFF; 256]).unwrap().as_str().len() <= Message::MAX_LEN);
    assert_eq!(Message::from_wire(&[b'x'; 257]), None);
    assert_eq!(Message::from_wire(b""), None);
}

#[test]
fn printed_messages_are_escaped() {
    let info = CloseInfo::remote(CloseCode::CLOSE).with_message("\x1b[2J\n\"é\u{202e}");
    assert_eq!(info.to_string(), r#"closed by the peer with CLOSE: "\u{1b}[2J\n\"é\u{202e}""#);
    assert!(!format!("{info:?}").contains(['\x1b', '\n', '\u{202e}']));
}

#[test]
fn an_error_that_quotes_the_peer_is_escaped() {
    let info = CloseInfo::network(&io::Error::other("bad frame \"\x1b[2J\n\u{202e}é\""));
    assert_eq!(info.transport_reason(), Some(r#"bad frame "\u{1b}[2J\n\u{202e}é""#));
}

#[test]
fn a_cancelled_wait_does_not_take_another_ones_wake_up() {
    let cause = FirstCause::new();
    let mut cancelled = Box::pin(cause.wait());
    assert_eq!((&mut cancelled).now_or_never(), None);
    let record = async {
        cause.record("only");
        drop(cancelled);
    };
    assert_eq!(*block_on(join(cause.wait(), record)).0, "only");
}

#[test]
fn the_first_cause_wins_and_wakes_every_waiter() {
    let cause = FirstCause::new();
    assert_eq!(cause.wait().now_or_never(), None);
    let record = async { [*cause.record("first"), *cause.record("second")] };
    let (a, b, standing) = block_on(join3(cause.wait(), cause.wait(), record));
    assert_eq!((*a, *b, standing), ("first", "first", ["first", "first"]));
}
