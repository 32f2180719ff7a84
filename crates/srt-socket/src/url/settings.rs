//! From a query to a [`Config`]. The order of the options in the URL never matters.

use std::time::Duration;

use srt_proto::{Cipher, Config, ConfigError, KeyLength, Mode, Sealing};

use super::{
    UrlError,
    query::Query,
    units::{self, bytes, bytes_per_second, latency, millis, switch, whole},
};

/// What the engine lacks: the option, the values that do not ask for it, and its name in words.
const UNSUPPORTED: &[(&str, &[&str], &str)] = &[
    ("retransmitalgo", &["1"], "the aggressive algorithm is"),
    ("maxrexmitbw", &["-1"], "a limit apart from maxbw is"),
    ("poll-timeout", &["-1"], "GStreamer's polling is"),
];

/// What `payloadsize=0`, libsrt's "no limit", comes to.
const LARGEST_PAYLOAD: usize = 1456;
const DEFAULT_KEY_REFRESH: u32 = 1 << 24;
const DEFAULT_KEY_ANNOUNCEMENT: u32 = 1 << 16;
const SHORTEST_IDLE_TIMEOUT: Duration = Duration::from_millis(1500);

pub(super) fn config(query: &Query, default_mode: Mode) -> Result<Config, UrlError> {
    for (name, harmless, feature) in UNSUPPORTED {
        query.get(name, |value| match harmless.contains(&&*value.to_ascii_lowercase()) {
            true => Ok(()),
            false => Err(format!("{feature} not supported")),
        })?;
    }
    let mut settings = Settings { query, config: for_mode(query, default_mode)? };
    settings.connection()?;
    settings.timing()?;
    settings.bandwidth()?;
    settings.encryption()?;
    settings.protection()?;
    settings.filter()?;
    Ok(settings.config)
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

struct Settings<'a> {
    query: &'a Query,
    config: Config,
}

impl<'a> Settings<'a> {
    fn connection(&mut self) -> Result<(), UrlError> {
        self.set("streamid", text, |config, id| config.with_stream_id(id))?;
        self.set("mss", bytes, Config::with_mss)?;
        self.set("fc", whole, Config::with_flow_window)?;
        self.set("sndbuf", bytes, Config::with_send_buffer)?;
        self.set("rcvbuf", bytes, Config::with_receive_buffer)?;
        self.set("payloadsize", bytes, |config, size| {
            config.with_payload_size(if size == 0 { LARGEST_PAYLOAD } else { size })
        })?;
        self.set("lossmaxttl", whole, Config::with_reorder_tolerance)?;
        self.set_switch("nakreport", Config::with_repeated_naks)?;
        self.set("minversion", units::version, |config, [major, minor, patch]| {
            Ok(config.with_min_peer_version(major, minor, patch))
        })
    }

    /// A general option comes before the particular ones that override it.
    fn timing(&mut self) -> Result<(), UrlError> {
        // Only ffmpeg has this name, so its unit is ffmpeg's.
        self.set("tsbpddelay", units::micros, Config::with_latency)?;
        self.set("latency", latency, Config::with_latency)?;
        self.set("rcvlatency", latency, Config::with_receive_latency)?;
        self.set("peerlatency", latency, Config::with_peer_latency)?;
        let delay_or_never = |text: &str| (text != "-1").then(|| latency(text)).transpose();
        self.set("snddropdelay", delay_or_never, Config::with_send_drop_delay)?;
        self.set_switch("tsbpdmode", Config::with_timed_delivery)?;
        self.set_switch("tlpktdrop", Config::with_late_drop)?;
        self.set_switch("drifttracer", Config::with_drift_correction)?;

        self.set("conntimeo", millis, Config::with_connect_timeout)?;
        let io_timeout = |text: &str| units::limit(text, units::io_timeout);
        self.set("timeout", io_timeout, |config, timeout| match timeout {
            Some(timeout) => config.with_peer_idle_timeout(timeout.max(SHORTEST_IDLE_TIMEOUT)),
            None => Ok(config),
        })?;
        self.set("peeridletimeo", millis, Config::with_peer_idle_timeout)?;
        self.set("linger", units::seconds, Config::with_linger)
    }

    fn bandwidth(&mut self) -> Result<(), UrlError> {
        let percent = |text: &str| whole(text.strip_suffix('%').unwrap_or(text));
        self.set("oheadbw", percent, Config::with_overhead_percent)?;
        let at_least = self.query.get("mininputbw", bytes_per_second)?.unwrap_or(0);
        let rate = |text: &str| (text != "-1").then(|| bytes_per_second(text)).transpose();
        let is_unlimited = self.query.get("maxbw", rate)? == Some(None);
        self.set("maxbw", rate, |config, rate| match rate {
            None => Ok(config),
            Some(0) => Ok(config.with_measured_input_bandwidth(at_least)),
            Some(rate) => config.with_max_bandwidth(rate),
        })?;
        self.set("inputbw", rate, |config, rate| match rate {
            Some(rate @ 1..) if !is_unlimited => config.with_input_bandwidth(rate),
            _ => Ok(config),
        })
    }

    fn encryption(&mut self) -> Result<(), UrlError> {
        self.set("passphrase", text, |config, passphrase| match passphrase {
            "" => Ok(config),
            _ => config.with_passphrase(passphrase),
        })?;
        self.set("pbkeylen", key_length, |config, length| {
            Ok(length.into_iter().fold(config, Config::with_key_length))
        })?;
        self.set_switch("enforcedencryption", Config::with_enforced_encryption)?;
        self.set_switch("cleartextcontrol", Config::with_cleartext_control)?;

        let or_default = |packets, default| if packets == 0 { default } else { packets };
        let every = self.query.get("kmrefreshrate", whole)?.unwrap_or(0);
        let every = or_default(every, DEFAULT_KEY_REFRESH);
        let usual_lead = DEFAULT_KEY_ANNOUNCEMENT.min((every - 1) / 2);
        self.set("kmrefreshrate", whole::<u32>, |config, _| {
            config.with_key_refresh(every, usual_lead)
        })?;
        self.set("kmpreannounce", whole, |config, lead| {
            config.with_key_refresh(every, or_default(lead, usual_lead))
        })
    }

    /// What would protect nothing without a passphrase.
    fn protection(&mut self) -> Result<(), UrlError> {
        let has_passphrase = self.query.get("passphrase", text)?.is_some_and(|it| !it.is_empty());
        let lacking = || "it needs a passphrase".to_owned();
        let cipher = |text: &str| match cipher(text)? {
            Some(_) if !has_passphrase => Err(lacking()),
            cipher => Ok(cipher),
        };
        self.set("cryptomode", cipher, |config, cipher| {
            Ok(cipher.into_iter().fold(config, Config::with_cipher))
        })?;
        let sealing = |text: &str| match sealing(text)? {
            Sealing::Required if !has_passphrase => Err(lacking()),
            sealing => Ok(sealing),
        };
        self.set("sealing", sealing, |config, sealing| Ok(config.with_sealing(sealing)))
    }

    fn filter(&mut self) -> Result<(), UrlError> {
        let set = self.set("packetfilter", text, |config, filter| match filter {
            "" => Ok(config),
            _ => config.with_packet_filter(filter),
        });
        // The engine goes on to quote the value, into which a passphrase may have slipped.
        set.map_err(|UrlError(problem)| UrlError::new(problem.split(", not ").next().unwrap_or("")))
    }

    fn set<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
        setter: impl FnOnce(Config, T) -> Result<Config, ConfigError>,
    ) -> Result<(), UrlError> {
        let changed = self.query.get(name, |value| {
            setter(self.config.clone(), parse(value)?).map_err(|error| error.to_string())
        })?;
        if let Some(config) = changed {
            self.config = config;
        }
        Ok(())
    }

    fn set_switch(
        &mut self,
        name: &str,
        setter: fn(Config, bool) -> Config,
    ) -> Result<(), UrlError> {
        self.set(name, switch, |config, on| Ok(setter(config, on)))
    }
}

fn text(value: &str) -> Result<&str, String> {
    Ok(value)
}

fn cipher(text: &str) -> Result<Option<Cipher>, String> {
    match text.to_ascii_lowercase().as_str() {
        "0" | "auto" => Ok(None),
        "1" | "aes-ctr" | "ctr" => Ok(Some(Cipher::Ctr)),
        "2" | "aes-gcm" | "gcm" => Ok(Some(Cipher::Gcm)),
        _ => Err("it must be 0 or auto, 1 or aes-ctr, 2 or aes-gcm".to_owned()),
    }
}

fn sealing(text: &str) -> Result<Sealing, String> {
    match text.to_ascii_lowercase().as_str() {
        "off" => Ok(Sealing::Off),
        "preferred" => Ok(Sealing::Preferred),
        "required" => Ok(Sealing::Required),
        _ => Err("it must be off, preferred or required".to_owned()),
    }
}

fn key_length(text: &str) -> Result<Option<KeyLength>, String> {
    match whole(text) {
        Ok(0) => Ok(None),
        bytes => match bytes.ok().and_then(KeyLength::from_bytes) {
            None => Err("it counts bytes, and must be 16, 24 or 32".to_owned()),
            length => Ok(length),
        },
    }
}
