//! The query of an `srt://` address, in libsrt's option names and units.

use std::{str::FromStr, time::Duration};

use srt_socket::{Config, ConfigError};

const NAMES: &[&str] = &[
    "conntimeo",
    "fc",
    "linger",
    "maxbw",
    "mode",
    "mss",
    "peeridletimeo",
    "rcvbuf",
    "sndbuf",
    "streamid",
    "transtype",
];

/// Common options of libsrt that are not misspellings, so no other name should be offered.
const UNSUPPORTED: &[&str] = &[
    "adapter",
    "latency",
    "messageapi",
    "packetfilter",
    "passphrase",
    "payloadsize",
    "pbkeylen",
    "peerlatency",
    "rcvlatency",
    "tlpktdrop",
    "tsbpdmode",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Caller,
    Listener,
    Rendezvous,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TransType {
    Live,
    File,
}

#[derive(Debug)]
pub(super) struct SrtOptions {
    pub(super) config: Config,
    pub(super) mode: Option<Mode>,
    pub(super) transtype: Option<TransType>,
}

impl FromStr for SrtOptions {
    type Err = String;

    fn from_str(query: &str) -> Result<Self, String> {
        let mut options = Self { config: Config::stream(), mode: None, transtype: None };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            // At the first `=`: a stream id has more of them.
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if !NAMES.contains(&key) {
                return Err(unknown(key));
            }
            options = percent_decode(value)
                .and_then(|value| options.with(key, &value))
                .map_err(|problem| format!("option {key}: {problem}"))?;
        }
        Ok(options)
    }
}

impl SrtOptions {
    fn with(mut self, key: &str, value: &str) -> Result<Self, String> {
        match (key, value) {
            ("mode", "caller" | "client") => self.mode = Some(Mode::Caller),
            ("mode", "listener" | "server") => self.mode = Some(Mode::Listener),
            ("mode", "rendezvous") => self.mode = Some(Mode::Rendezvous),
            ("mode", _) => return Err(format!("'{value}' is neither caller nor listener")),
            ("transtype", "live") => self.transtype = Some(TransType::Live),
            ("transtype", "file") => self.transtype = Some(TransType::File),
            ("transtype", _) => return Err(format!("'{value}' is neither file nor live")),
            _ => self.config = configure(self.config, key, value)?,
        }
        Ok(self)
    }
}

fn configure(config: Config, key: &str, value: &str) -> Result<Config, String> {
    let millis = || number(value, "milliseconds").map(Duration::from_millis);
    let configured: Result<_, ConfigError> = match key {
        "conntimeo" => config.connect_timeout(millis()?),
        "fc" => config.flow_window(number(value, "packets")?),
        "linger" => config.linger(Duration::from_secs(number(value, "seconds")?)),
        // libsrt's "no limit", and its "follow the input rate", which is none for a file.
        "maxbw" if matches!(value, "-1" | "0") => Ok(config),
        "maxbw" => config.max_bandwidth(number(value, "bytes per second")?),
        "mss" => config.mss(number(value, "bytes")?),
        "peeridletimeo" => config.peer_idle_timeout(millis()?),
        "rcvbuf" => config.receive_buffer(number(value, "bytes")?),
        "sndbuf" => config.send_buffer(number(value, "bytes")?),
        "streamid" => config.stream_id(value),
        _ => return Err(unknown(key)),
    };
    configured.map_err(|error| error.to_string())
}

fn number<T: FromStr>(value: &str, unit: &str) -> Result<T, String> {
    value.parse().map_err(|_| format!("'{value}' is not a whole number of {unit}"))
}

fn unknown(key: &str) -> String {
    const SIMILAR_ENOUGH: f64 = 0.7;
    if UNSUPPORTED.contains(&key) {
        return format!("the SRT option {key} is not supported");
    }
    let typed = key.to_ascii_lowercase();
    let nearest = NAMES
        .iter()
        .map(|name| (strsim::jaro_winkler(name, &typed), name))
        .filter(|&(similarity, _)| similarity >= SIMILAR_ENOUGH)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, name)) => format!("unknown SRT option '{key}'; did you mean {name}?"),
        None => format!("unknown SRT option '{key}'; the options are {}", NAMES.join(", ")),
    }
}

/// Decodes `%XX`. A `+`, and a `%` without two hexadecimal digits, stay as they are.
fn percent_decode(text: &str) -> Result<String, String> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut decoded = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [byte, after @ ..] = rest {
        rest = after;
        if let (b'%', [high, low, after @ ..]) = (byte, after)
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            decoded.push((high << 4 | low) as u8);
            rest = after;
        } else {
            decoded.push(*byte);
        }
    }
    String::from_utf8(decoded).map_err(|_| "the value is not UTF-8".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_reaches_its_setter_in_libsrt_units() -> Result<(), ConfigError> {
        let query = "conntimeo=250&fc=64&linger=7&maxbw=125000&mode=client&mss=1400\
                     &peeridletimeo=2000&rcvbuf=100000&sndbuf=200000&streamid=a&transtype=file";
        assert_eq!(query.split('&').count(), NAMES.len());
        let expected = Config::stream()
            .connect_timeout(Duration::from_millis(250))?
            .flow_window(64)?
            .linger(Duration::from_secs(7))?
            .max_bandwidth(125_000)?
            .mss(1400)?
            .peer_idle_timeout(Duration::from_secs(2))?
            .receive_buffer(100_000)?
            .send_buffer(200_000)?
            .stream_id("a")?;

        let options: SrtOptions = query.parse().unwrap();
        assert_eq!(format!("{:?}", options.config), format!("{expected:?}"));
        assert_eq!((options.mode, options.transtype), (Some(Mode::Caller), Some(TransType::File)));
        Ok(())
    }

    #[test]
    fn only_whole_escapes_are_decoded() {
        assert_eq!(
            percent_decode("%23!%3a%3Ar=a+b,100%,%zz,%C3%A9").unwrap(),
            "#!::r=a+b,100%,%zz,é"
        );
        assert!(percent_decode("%ff").is_err());
    }
}
