//! From a query to a [`Config`], by the engine's table of options. The order of the options in the
//! URL never matters.

use std::time::Duration;

use srt_proto::{
    Config, KeyLength, Mode, OptionUnit,
    OptionValue::{self, Bool, Bytes, Int, Text},
    SocketOption,
};

use super::{
    UrlError, passphrase_file,
    query::Query,
    units::{self, switch, whole},
};

/// What the engine lacks: the option, the values that do not ask for it, and its name in words.
const UNSUPPORTED: &[(&str, &[&str], &str)] = &[
    ("retransmitalgo", &["1"], "the aggressive algorithm is"),
    ("maxrexmitbw", &["-1"], "a limit apart from maxbw is"),
    ("poll-timeout", &["-1"], "GStreamer's polling is"),
];

pub(super) fn config(query: &Query, default_mode: Mode) -> Result<Config, UrlError> {
    for (name, harmless, feature) in UNSUPPORTED {
        query.get(name, |value| match harmless.contains(&&*value.to_ascii_lowercase()) {
            true => Ok(()),
            false => Err(format!("{feature} not supported")),
        })?;
    }
    let mut config = for_mode(query, default_mode)?;
    apply_ffmpeg_times(query, &mut config)?;
    // Unlike in libsrt, `inputbw` needs no `maxbw=0`.
    query.get("inputbw", |text| match value(SocketOption::InputBw, text)? {
        Int(1..) => set(&mut config, SocketOption::MaxBw, Int(0)),
        _ => Ok(()),
    })?;
    let is_unlimited = query.get("maxbw", |text| Ok(text == "-1"))? == Some(true);
    let has_passphrase = query.get_bytes("passphrase", |it| Ok(!it.is_empty()))? == Some(true)
        || query.has(passphrase_file::KEY);

    for &option in SocketOption::ALL {
        use SocketOption::*;
        // The mode is chosen above, and `groupconnect` depends on the role.
        if matches!(option, TransType | MessageApi | Congestion | GroupConnect) {
            continue;
        }
        if matches!(option, StreamId | Passphrase) {
            query.get_bytes(option.name(), |bytes| match option {
                // Most programs would see only what comes before it.
                StreamId if bytes.contains(&0) => {
                    Err("stream id must not contain a NUL character".to_owned())
                }
                _ => set(&mut config, option, Bytes(bytes.to_vec())),
            })?;
            continue;
        }
        query.get(option.name(), |text| match (option, value(option, text)?) {
            (InputBw, Int(rate)) if is_unlimited || rate == -1 => Ok(()),
            (CryptoMode, Int(1..)) | (Sealing, Int(2)) if !has_passphrase => {
                Err("it needs a passphrase".to_owned())
            }
            // The engine goes on to quote the value, into which a passphrase may have slipped.
            (PacketFilter, filter) => set(&mut config, option, filter)
                .map_err(|problem| problem.split(", not ").next().unwrap_or("").to_owned()),
            (_, value) => set(&mut config, option, value),
        })?;
    }
    passphrase_file::apply(query, &mut config)?;
    Ok(config)
}

fn set(config: &mut Config, option: SocketOption, value: OptionValue) -> Result<(), String> {
    config.set_option(option, value).map_err(|error| error.to_string())
}

fn for_mode(query: &Query, default: Mode) -> Result<Config, UrlError> {
    let says_live = |text: &str| match text.to_ascii_lowercase().as_str() {
        "live" | "0" => Ok(true),
        "file" | "1" => Ok(false),
        _ => Err("it is neither file nor live".to_owned()),
    };
    let is_live = query.get("transtype", says_live)?.unwrap_or(default == Mode::Live);
    query.get("congestion", |text| match says_live(text)? == is_live {
        true => Ok(()),
        false => Err("it must be the same as transtype".to_owned()),
    })?;
    let has_messages = query.get("messageapi", |text| match switch(text)? {
        false if is_live => Err("live mode always has messages; add transtype=file".to_owned()),
        on => Ok(on),
    })?;
    Ok(match (is_live, has_messages.unwrap_or(default == Mode::Message)) {
        (true, _) => Config::live(),
        (false, true) => Config::message(),
        (false, false) => Config::stream(),
    })
}

/// Names that only ffmpeg has, in its microseconds. libsrt's names override them.
fn apply_ffmpeg_times(query: &Query, config: &mut Config) -> Result<(), UrlError> {
    query.get("tsbpddelay", |text| {
        set(config, SocketOption::Latency, OptionValue::Duration(units::micros(text)?))
    })?;
    query.get("timeout", |text| {
        let Some(timeout) = units::limit(text, units::io_timeout)? else { return Ok(()) };
        let option = SocketOption::PeerIdleTimeo;
        let shortest = Duration::from_millis(option.range().map_or(0, |ms| *ms.start() as u64));
        set(config, option, OptionValue::Duration(timeout.max(shortest)))
    })?;
    Ok(())
}

/// Reads an option's text, by its unit unless the option has spellings of its own.
fn value(option: SocketOption, text: &str) -> Result<OptionValue, String> {
    use SocketOption::*;
    // The engine refuses what is too large.
    let int = |number: u64| Int(number.try_into().unwrap_or(i64::MAX));
    Ok(match (option, option.unit()) {
        (MaxBw | InputBw | SndDropDelay, _) if text == "-1" => Int(-1),
        (Latency | RcvLatency | PeerLatency | SndDropDelay, _) => {
            OptionValue::Duration(units::latency(text)?)
        }
        (CryptoMode, _) => Int(cipher(text)?),
        (Sealing, _) => Int(sealing(text)?),
        (PbKeyLen, _) => int(key_length(text)? as u64),
        (_, OptionUnit::Switch) => Bool(switch(text)?),
        (_, OptionUnit::Bytes) => int(units::bytes(text)? as u64),
        (_, OptionUnit::BytesPerSecond) => int(units::bytes_per_second(text)?),
        (_, OptionUnit::Percent) => int(whole(text.strip_suffix('%').unwrap_or(text))?),
        (_, OptionUnit::Version) => int(units::version(text)?.into()),
        (_, OptionUnit::Milliseconds) => OptionValue::Duration(units::millis(text)?),
        (_, OptionUnit::Seconds) => OptionValue::Duration(units::seconds(text)?),
        (_, OptionUnit::Text) => Text(text.to_owned()),
        _ => int(whole(text)?),
    })
}

fn cipher(text: &str) -> Result<i64, String> {
    match text.to_ascii_lowercase().as_str() {
        "0" | "auto" => Ok(0),
        "1" | "aes-ctr" | "ctr" => Ok(1),
        "2" | "aes-gcm" | "gcm" => Ok(2),
        _ => Err("it must be 0 or auto, 1 or aes-ctr, 2 or aes-gcm".to_owned()),
    }
}

fn sealing(text: &str) -> Result<i64, String> {
    match text.to_ascii_lowercase().as_str() {
        "off" => Ok(0),
        "preferred" => Ok(1),
        "required" => Ok(2),
        _ => Err("it must be off, preferred or required".to_owned()),
    }
}

fn key_length(text: &str) -> Result<usize, String> {
    (whole(text).ok().filter(|&bytes| bytes == 0 || KeyLength::from_bytes(bytes).is_some()))
        .ok_or_else(|| "it counts bytes, and must be 16, 24 or 32".to_owned())
}
