//! The text that goes with a close code.

use closecode::{CloseCode, CloseInfo, Message, Origin};

use crate::harness::{Transport, assert_reason};

/// Checks that both ends record `expected`, by close and by abort. Returns the peer's last record.
async fn assert_carried(transport: &Transport, sent: &str, expected: Option<&str>) -> CloseInfo {
    let mut last = None;
    // Some transports have a wire form of their own for NONE and CLOSE.
    for code in [CloseCode::NONE, CloseCode::CLOSE, CloseCode::GATED] {
        for abort in [false, true] {
            let (a, b) = transport.pair().await;
            if abort { a.abort(code, sent) } else { a.close(code, sent).await }.unwrap();
            for (end, by) in [(a, Origin::Local), (b, Origin::Remote)] {
                let info = end.closed().await;
                assert_reason(&info, by, code);
                assert_eq!(info.message().map(Message::as_str), expected, "{code}, {by}");
                last = Some(info);
            }
        }
    }
    last.unwrap()
}

pub(crate) async fn empty_text_is_no_message(transport: &Transport) {
    assert_carried(transport, "", None).await;
}

pub(crate) async fn a_message_of_256_bytes_arrives_whole(transport: &Transport) {
    let text = "é".repeat(128);
    assert_carried(transport, &text, Some(&text)).await;
}

pub(crate) async fn a_longer_message_is_cut_at_a_character_boundary(transport: &Transport) {
    // Three bytes each, so the 86th would straddle the limit.
    assert_carried(transport, &"€".repeat(1000), Some(&"€".repeat(85))).await;
}

pub(crate) async fn control_characters_arrive_and_print_escaped(transport: &Transport) {
    let text = "\0one\r\ntwo\x1b[2J\u{202e}\"\0";
    let info = assert_carried(transport, text, Some(text)).await;
    for printed in [info.to_string(), format!("{info:?}")] {
        assert!(!printed.contains(|c: char| c.is_control() || c == '\u{202e}'), "{printed:?}");
    }
}
