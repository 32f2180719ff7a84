//! What holds for any text. The property tests and the fuzz target share it.

use srt_socket::{Mode, Role, StreamId, Url, UrlError};

/// Stands for `$` in a URL, as its passphrase.
const SECRET: &str = "Zq7Xk9Wv3Jh5";

fn assert_plain(text: &str) {
    let is_special =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    assert!(!text.contains(is_special), "{text:?}");
}

fn assert_discreet(parsed: &Result<Url, UrlError>) {
    let shown = parsed.as_ref().map_or_else(UrlError::to_string, Url::to_string);
    for text in [shown, format!("{parsed:?}")] {
        assert_plain(&text);
        // Whatever follows `streamid=` or `bindtodevice=` is their value, and no passphrase.
        let is_exposed = |(at, _)| !text[..at].to_ascii_lowercase().ends_with("passphrase=");
        let has_slipped = parsed.is_ok() && !text.match_indices(SECRET).any(is_exposed);
        assert!(!text.contains(SECRET) || has_slipped, "{text}");
    }
}

/// Each `$` in `text` becomes a passphrase option. A space parts the first address from a link.
pub(crate) fn url(text: &str) {
    // A fuzzer learns the secret from the comparisons, and would put it anywhere.
    if text.contains('%') && percent_decoded(text).contains(SECRET) || text.contains(SECRET) {
        return;
    }
    // It would open whatever file the text names.
    if text.to_ascii_lowercase().contains("passphrasefile") {
        return;
    }
    let text = text.replace('$', &format!("passphrase={SECRET}"));
    let (first, link) = text.split_once(' ').unwrap_or((&text, &text));
    assert_discreet(&Url::parse_with(first, Some(Role::Listener), Mode::Stream));
    let parsed = first.parse::<Url>();
    assert_discreet(&parsed);
    let Ok(url) = parsed else { return };

    let again = Url::parse_with(&url.to_string(), Some(url.role()), Mode::Live).unwrap();
    assert_eq!((again.host(), again.port()), (url.host(), url.port()));
    assert_discreet(&url.with_link(link));
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => format!("{done}{}{}", char::from(byte), &part[2..]),
            None => format!("{done}%{part}"),
        }
    })
}

pub(crate) fn stream_id(text: &str) {
    let encoded: String = text.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let parsed = text.parse::<StreamId>();
    if text.starts_with("#!::") {
        assert_eq!(encoded.parse(), parsed);
    }
    let Ok(id) = parsed else { return };
    let shown = id.to_string();
    assert_plain(&shown);
    if !shown.contains('\\') {
        assert_eq!(shown.parse().as_ref(), Ok(&id));
    }
    assert!(id.pairs().all(|(key, value)| id.get(key) == Some(value)));
}
