//! The keys of a URL: the engine's options, and those that only a URL has.

use srt_proto::SocketOption;

/// Keys for the role, the socket and groups, other tools' keys, and unsupported ones. The first
/// spelling is the one that the code asks for: libsrt's, if it has one.
const URL_ONLY: &[&[&str]] = &[
    &["adapter", "localip", "localaddress"],
    &["bind"],
    &["bindtodevice"],
    &["groupminstabletimeo"],
    &["grouptype", "type"],
    &["iptos"],
    &["ipttl"],
    &["ipv6only"],
    &["listen_timeout"],
    &["maxrexmitbw"],
    &["mode"],
    &["passphrasefile"],
    &["poll-timeout"],
    &["port", "localport"],
    &["recv_buffer_size"],
    &["retransmitalgo"],
    &["send_buffer_size"],
    &["timeout", "rw_timeout"],
    &["tsbpddelay"],
    &["weight"],
];

/// Each key's first name, and its aliases.
fn keys() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let engine = SocketOption::ALL.iter().map(|option| (option.name(), option.aliases()));
    engine.chain(URL_ONLY.iter().map(|spellings| (spellings[0], &spellings[1..])))
}

/// Every spelling, after its key's first name.
fn spellings() -> impl Iterator<Item = (&'static str, &'static str)> {
    keys().flat_map(|(name, aliases)| {
        std::iter::once(name).chain(aliases.iter().copied()).map(move |spelling| (name, spelling))
    })
}

/// The key's first name, and the spelling that was typed.
pub(super) fn find(typed: &str) -> Option<(&'static str, &'static str)> {
    spellings().find(|(_, spelling)| spelling.eq_ignore_ascii_case(typed))
}

pub(super) fn nearest(typed: &str) -> Option<&'static str> {
    const SIMILAR_ENOUGH: f64 = 0.75;
    let typed = typed.to_ascii_lowercase();
    spellings()
        .map(|(_, spelling)| (strsim::jaro_winkler(spelling, &typed), spelling))
        .filter(|&(similarity, _)| similarity >= SIMILAR_ENOUGH)
        .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)))
        .map(|(_, spelling)| spelling)
}

#[cfg(test)]
mod tests {
    use srt_proto::{OptionUnit, OptionValue};

    use super::*;

    const MANUAL: &str = include_str!("../../../../docs/srt.md");

    /// The manual's table of options: libsrt's name, URL key, method, value and default.
    fn rows() -> Vec<Vec<&'static str>> {
        let table = MANUAL.lines().skip_while(|line| !line.starts_with("| `SRTO_` | URL key |"));
        let rows = table.skip(2).take_while(|line| line.starts_with('|'));
        rows.map(|row| row.split('|').skip(1).map(str::trim).collect()).collect()
    }

    fn quoted(text: &str) -> impl Iterator<Item = &str> {
        text.split('`').skip(1).step_by(2).map(|code| code.split('=').next().unwrap())
    }

    /// How the manual writes an option's default.
    fn default_in_words(option: SocketOption) -> String {
        use SocketOption::*;
        let Some(default) = option.default_value() else { return "none".to_owned() };
        match (option, default) {
            (TransType, OptionValue::Int(0)) => "`live`".to_owned(),
            (Sealing, OptionValue::Int(1)) => "`preferred`".to_owned(),
            (CryptoMode, OptionValue::Int(0)) => "a caller uses AES-CTR".to_owned(),
            (SndBuf | RcvBuf, OptionValue::Int(n)) => format!("about {:.0} MB", n as f64 / 1e6),
            (KmRefreshRate | KmPreAnnounce, OptionValue::Int(n)) if n.count_ones() == 1 => {
                format!("2^{}", n.ilog2())
            }
            (MinVersion, OptionValue::Int(n)) => {
                format!("{}.{}.{}", n >> 16, (n >> 8) as u8, n as u8)
            }
            (_, OptionValue::Int(n)) => n.to_string(),
            (_, OptionValue::Bool(on)) => if on { "on" } else { "off" }.to_owned(),
            (_, OptionValue::Text(text)) if text.is_empty() => "none".to_owned(),
            (_, OptionValue::Text(text)) => format!("`{text}`"),
            (_, OptionValue::Duration(time)) if option.unit() == OptionUnit::Seconds => {
                time.as_secs().to_string()
            }
            (_, OptionValue::Duration(time)) => time.as_millis().to_string(),
            (_, other) => panic!("{other:?}"),
        }
    }

    #[test]
    fn the_manual_has_every_key_and_no_other() {
        for (_, spelling) in spellings() {
            let is_there = [format!("`{spelling}`"), format!("`{spelling}=")];
            assert!(is_there.iter().any(|it| MANUAL.contains(it)), "{spelling}");
        }
        for row in rows() {
            quoted(row[1]).for_each(|key| assert!(find(key).is_some(), "{key}"));
        }
    }

    #[test]
    fn the_manual_gives_each_option_its_names_unit_and_default() {
        use SocketOption::*;
        let rows = rows();
        for &option in SocketOption::ALL {
            let name = option.name();
            let row = rows.iter().find(|row| quoted(row[1]).any(|key| key == name)).expect(name);

            let aliases = option.aliases().join("`, `");
            assert!(aliases.is_empty() || row[1].contains(&format!("`{name}` (`{aliases}`)")));
            let is_ours = matches!(option, Sealing | CleartextControl);
            assert_eq!(quoted(row[0]).any(|it| it == name.to_uppercase()), !is_ours, "{name}");

            let unit = match option.unit() {
                OptionUnit::Milliseconds => ", ms",
                OptionUnit::Seconds => ", s",
                OptionUnit::Packets => "Packets",
                OptionUnit::Percent => "percent",
                OptionUnit::BytesPerSecond => "rate",
                _ => "",
            };
            assert!(row[3].contains(unit), "{name}: {}", row[3]);

            // For these the manual gives the effect: in file mode, and after negotiation.
            if !matches!(option, MessageApi | PeerLatency | PbKeyLen) {
                let mut keys = quoted(row[1]).filter(|&key| find(key) == Some((key, key)));
                let position = keys.position(|key| key == name).unwrap();
                let stated = row[4].split(", ").take(position + 1).last().unwrap();
                let rest = stated.strip_prefix(&default_in_words(option));
                assert!(
                    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ';'])),
                    "{name}: {stated}"
                );
            }
        }
    }
}
