//! The table of options: names, units, ranges, and how each maps to a [`Config`]. The defaults are
//! whatever the getters find in [`Config::default`].

use std::ops::RangeInclusive;

use super::{
    Cipher, Config, ConfigError,
    ConfigErrorKind::{Conflict, OutOfRange},
    FULL_PAYLOAD, KeyLength, MSS_RANGE, Mode, Sealing,
    encryption::{KM_PRE_ANNOUNCE, KM_REFRESH_PERIOD},
    option::{
        Argument, OptionUnit,
        OptionValue::{self, Bool, Duration, Int, Text},
        Row,
    },
};
use crate::{handshake::OLDEST_SRT_VERSION, packet::handshake::MAX_TEXT_LEN};

const DAY_SECONDS: i64 = 24 * 60 * 60;
const DAY_MILLIS: i64 = 1000 * DAY_SECONDS;
/// The handshake has 16 bits of milliseconds for it.
const LATENCY: RangeInclusive<i64> = 0..=u16::MAX as i64;
const BUFFER: RangeInclusive<i64> = 32 * FULL_PAYLOAD as i64..=1 << 30;
const RATE: RangeInclusive<i64> = 1000..=1 << 40;

const CIPHERS: [Option<Cipher>; 3] = [None, Some(Cipher::Ctr), Some(Cipher::Gcm)];
const SEALINGS: [Sealing; 3] = [Sealing::Off, Sealing::Preferred, Sealing::Required];

/// Makes [`SocketOption`] and its rows from one list.
macro_rules! options {
    ($(
        $(#[$doc:meta])*
        $option:ident [$($name:literal),+] $unit:ident $(, $noun:literal in $range:expr)?;
        $(once_connected: $can_change:literal;)?
        get: $get:expr;
        set: $set:expr;
    )*) => {
        /// A setting of [`Config`] under libsrt's name, for programs that take options as data. Each
        /// links to the typed setter that explains it.
        ///
        /// ```
        /// use srt_proto::{Config, ConfigErrorKind, OptionValue, SocketOption};
        ///
        /// let mut config = Config::live();
        /// config.set_option(SocketOption::Mss, OptionValue::Int(1400))?;
        /// assert_eq!(config.option(SocketOption::Mss), Some(OptionValue::Int(1400)));
        ///
        /// let error = config.set_option(SocketOption::Mss, OptionValue::Int(9000)).unwrap_err();
        /// assert_eq!(error.option(), Some(SocketOption::Mss));
        /// assert_eq!(error.kind(), ConfigErrorKind::OutOfRange);
        /// # Ok::<(), srt_proto::ConfigError>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum SocketOption {
            $($(#[$doc])* $option,)*
        }

        impl SocketOption {
            /// Every option, each after those that it depends on or overrides.
            pub const ALL: &'static [Self] = &[$(Self::$option),*];

            pub(super) fn row(self) -> &'static Row {
                match self {
                    $(Self::$option => const { &Row {
                        names: &[$($name),+],
                        unit: OptionUnit::$unit,
                        range: options!(@or None $(, Some(($noun, $range)))?),
                        get: $get,
                        set: $set,
                        can_change_once_connected: options!(@or false $(, $can_change)?),
                    } },)*
                }
            }
        }
    };
    (@or $default:expr) => { $default };
    (@or $default:expr, $given:expr) => { $given };
}

options! {
    /// 0 for [`Mode::Live`], or 1 (file) for [`Mode::Stream`]. Unlike libsrt's, it resets no option
    /// but `MessageApi`.
    TransType ["transtype"] Choice, "transtype" in 0..=1;
    get: |c| int(c.mode != Mode::Live);
    set: |c, v| with_mode(c, v, v.choice(&[Mode::Live, Mode::Stream])?);

    /// After `TransType` 1, whether it is [`Mode::Message`]. Always on in live mode.
    MessageApi ["messageapi"] Switch;
    get: |c| Some(Bool(c.mode != Mode::Stream));
    set: |c, v| match (c.mode, v.switch()?) {
        (Mode::Live, true) => Ok(c),
        (Mode::Live, false) => Err(v.option.error(Conflict, "is always on in live mode")),
        (_, on) => with_mode(c, v, if on { Mode::Message } else { Mode::Stream }),
    };

    /// `live` or `file`. It follows from `TransType`, and cannot be set to the other.
    Congestion ["congestion", "smoother"] Text;
    get: |c| text(Some(c.congestion()));
    set: |c, v| match v.text()? == c.congestion() {
        true => Ok(c),
        false => Err(v.option.error(Conflict, "must be the same as transtype")),
    };

    /// [`Config::with_stream_id`].
    StreamId ["streamid", "srt_streamid"] Text, "stream id length" in 0..=MAX_TEXT_LEN as i64;
    get: |c| text_or_bytes(c.stream_id.as_ref().map_or(&[], |id| id.bytes()));
    set: |c, v| match &v.value {
        OptionValue::Bytes(id) => c.with_stream_id_bytes(id),
        _ => c.with_stream_id(v.text()?),
    };

    /// [`Config::with_mss`].
    Mss ["mss"] Bytes, "MSS" in *MSS_RANGE.start() as i64..=*MSS_RANGE.end() as i64;
    get: |c| int(c.mss);
    set: |c, v| c.with_mss(v.int()?);

    /// [`Config::with_flow_window`].
    Fc ["fc", "ffs"] Packets, "flow window" in 32..=1 << 20;
    get: |c| int(c.flow_window);
    set: |c, v| c.with_flow_window(v.int()?);

    /// [`Config::with_send_buffer`].
    SndBuf ["sndbuf"] Bytes, "send buffer" in BUFFER;
    get: |c| int(c.send_buffer);
    set: |c, v| c.with_send_buffer(v.int()?);

    /// [`Config::with_receive_buffer`].
    RcvBuf ["rcvbuf"] Bytes, "receive buffer" in BUFFER;
    get: |c| int(c.receive_buffer);
    set: |c, v| c.with_receive_buffer(v.int()?);

    /// [`Config::with_payload_size`]; 0 is the largest.
    PayloadSize ["payloadsize", "payload_size", "pkt_size"] Bytes,
        "payload size" in 1..=FULL_PAYLOAD as i64;
    get: |c| int(c.live.payload_size);
    set: |c, v| c.with_payload_size(nonzero(v.int()?).unwrap_or(FULL_PAYLOAD));

    /// [`Config::with_reorder_tolerance`].
    LossMaxTtl ["lossmaxttl"] Packets, "reorder tolerance" in 0..=1 << 20;
    once_connected: true;
    get: |c| int(c.reorder_tolerance);
    set: |c, v| c.with_reorder_tolerance(v.int()?);

    /// [`Config::with_repeated_naks`].
    NakReport ["nakreport"] Switch;
    get: |c| Some(Bool(c.periodic_nak));
    set: |c, v| Ok(c.with_repeated_naks(v.switch()?));

    /// [`Config::with_min_peer_version`].
    MinVersion ["minversion"] Version, "version" in 0..=0xFF_FF_FF;
    get: |c| int(c.min_peer_version.max(OLDEST_SRT_VERSION));
    set: |c, v| Ok(Config { min_peer_version: v.option.check(v.int()?)?, ..c });

    /// [`Config::with_latency`]. It reads as `RcvLatency`.
    Latency ["latency"] Milliseconds, "latency" in LATENCY;
    get: |c| Some(Duration(c.live.receive_latency));
    set: |c, v| c.with_latency(v.time()?);

    /// [`Config::with_receive_latency`].
    RcvLatency ["rcvlatency"] Milliseconds, "latency" in LATENCY;
    get: |c| Some(Duration(c.live.receive_latency));
    set: |c, v| c.with_receive_latency(v.time()?);

    /// [`Config::with_peer_latency`].
    PeerLatency ["peerlatency"] Milliseconds, "latency" in LATENCY;
    get: |c| Some(Duration(c.live.peer_latency));
    set: |c, v| c.with_peer_latency(v.time()?);

    /// [`Config::with_send_drop_delay`]; `Int(-1)` is never.
    SndDropDelay ["snddropdelay"] Milliseconds, "send drop delay" in 0..=DAY_MILLIS;
    once_connected: true;
    get: |c| Some(c.live.send_drop_delay.map_or(Int(-1), Duration));
    set: |c, v| c.with_send_drop_delay((v.value != Int(-1)).then(|| v.time()).transpose()?);

    /// [`Config::with_timed_delivery`].
    TsbpdMode ["tsbpdmode", "tsbpd"] Switch;
    get: |c| Some(Bool(c.live.tsbpd));
    set: |c, v| c.with_timed_delivery(v.switch()?).checked_for_groups();

    /// [`Config::with_late_drop`].
    TlPktDrop ["tlpktdrop"] Switch;
    get: |c| Some(Bool(c.live.too_late_drop));
    set: |c, v| c.with_late_drop(v.switch()?).checked_for_groups();

    /// [`Config::with_drift_correction`].
    DriftTracer ["drifttracer"] Switch;
    get: |c| Some(Bool(c.live.drift_tracer));
    set: |c, v| Ok(c.with_drift_correction(v.switch()?));

    /// [`Config::with_connect_timeout`].
    ConnTimeo ["conntimeo", "connect_timeout"] Milliseconds, "connect timeout" in 1..=DAY_MILLIS;
    get: |c| Some(Duration(c.connect_timeout));
    set: |c, v| c.with_connect_timeout(v.time()?);

    /// [`Config::with_peer_idle_timeout`].
    PeerIdleTimeo ["peeridletimeo"] Milliseconds, "peer idle timeout" in 1500..=DAY_MILLIS;
    get: |c| Some(Duration(c.peer_idle_timeout));
    set: |c, v| c.with_peer_idle_timeout(v.time()?);

    /// [`Config::with_linger`].
    Linger ["linger"] Seconds, "linger" in 0..=DAY_SECONDS;
    once_connected: true;
    get: |c| Some(Duration(c.linger));
    set: |c, v| c.with_linger(v.time()?);

    /// [`Config::with_max_bandwidth`]; -1 is no limit, and 0 is `InputBw` plus `OheadBw`.
    MaxBw ["maxbw"] BytesPerSecond, "maximum bandwidth" in RATE;
    once_connected: true;
    get: |c| c.max_bandwidth.map_or(Some(Int(if c.live.follows_input { 0 } else { -1 })), int);
    set: |mut c, v| match v.int::<i64>()? {
        special @ (-1 | 0) => {
            (c.max_bandwidth, c.live.follows_input) = (None, special == 0);
            Ok(c)
        }
        _ => c.with_max_bandwidth(v.int()?),
    };

    /// [`Config::with_input_bandwidth`]; 0 has it estimated. As in libsrt, and unlike that setter,
    /// it counts only while `MaxBw` is 0.
    InputBw ["inputbw"] BytesPerSecond, "input bandwidth" in RATE;
    once_connected: true;
    get: |c| int(c.live.input_bandwidth.unwrap_or(0));
    set: |mut c, v| {
        c.live.input_bandwidth = nonzero(v.int()?).map(|it| v.option.check(it)).transpose()?;
        Ok(c)
    };

    /// The floor of the estimate; see [`Config::with_measured_input_bandwidth`].
    MinInputBw ["mininputbw"] BytesPerSecond, "minimum input bandwidth" in 0..=i64::MAX;
    once_connected: true;
    get: |c| int(c.live.min_input_bandwidth);
    set: |mut c, v| {
        c.live.min_input_bandwidth = v.int()?;
        Ok(c)
    };

    /// [`Config::with_overhead_percent`].
    OheadBw ["oheadbw"] Percent, "overhead" in 5..=100;
    once_connected: true;
    get: |c| int(c.live.overhead_percent);
    set: |c, v| c.with_overhead_percent(v.int()?);

    /// [`Config::with_passphrase`]. It cannot be read.
    Passphrase ["passphrase"] Text, "passphrase length" in 10..=80;
    get: |_| None;
    set: |mut c, v| {
        c.encryption.passphrase = None;
        if v.bytes()?.is_empty() { Ok(c) } else { c.with_passphrase_bytes(v.bytes()?) }
    };

    /// [`Config::with_key_length`]: 16, 24 or 32, or 0 to leave it to the peer.
    PbKeyLen ["pbkeylen"] Bytes, "key length" in 16..=32;
    get: |c| int(c.encryption.key_length.map_or(0, KeyLength::bytes));
    set: |mut c, v| {
        let refusal = || v.option.error(OutOfRange, "must be 16, 24 or 32 bytes");
        let length = nonzero(v.int()?).map(|it| KeyLength::from_bytes(it).ok_or_else(refusal));
        c.encryption.key_length = length.transpose()?;
        Ok(c)
    };

    /// [`Config::with_enforced_encryption`].
    EnforcedEncryption ["enforcedencryption", "enforced_encryption"] Switch;
    get: |c| Some(Bool(c.encryption.enforced));
    set: |c, v| Ok(c.with_enforced_encryption(v.switch()?));

    /// [`Config::with_cleartext_control`]. libsrt lacks it.
    CleartextControl ["cleartextcontrol"] Switch;
    get: |c| Some(Bool(c.encryption.cleartext_control));
    set: |c, v| Ok(c.with_cleartext_control(v.switch()?));

    /// The period of [`Config::with_key_refresh`]; 0 is the default. It shortens a `KmPreAnnounce`
    /// that would not fit.
    // The AES counter holds 31 bits of sequence number, and must not come round under one key.
    KmRefreshRate ["kmrefreshrate"] Packets, "key refresh rate" in 2..=1 << 30;
    get: |c| int(c.encryption.km_refresh_period);
    set: |c, v| {
        let period = nonzero(v.int()?).unwrap_or(KM_REFRESH_PERIOD);
        let pre_announce = c.encryption.km_pre_announce.min((period - 1) / 2);
        c.with_key_refresh(period, pre_announce)
    };

    /// The lead of [`Config::with_key_refresh`], up to half of `KmRefreshRate`; 0 is the default.
    KmPreAnnounce ["kmpreannounce"] Packets, "key announcement lead" in 0..=1 << 29;
    get: |c| int(c.encryption.km_pre_announce);
    set: |c, v| {
        let period = c.encryption.km_refresh_period;
        let default = KM_PRE_ANNOUNCE.min((period - 1) / 2);
        c.with_key_refresh(period, nonzero(v.int()?).unwrap_or(default))
    };

    /// [`Config::with_cipher`]: 0 for either, 1 for AES-CTR, 2 for AES-GCM.
    CryptoMode ["cryptomode"] Choice, "cryptomode" in 0..=2;
    get: |c| int(CIPHERS.iter().position(|&it| it == c.encryption.cipher)?);
    set: |mut c, v| {
        c.encryption.cipher = v.choice(&CIPHERS)?;
        Ok(c)
    };

    /// [`Config::with_sealing`]: 0 for off, 1 for preferred, 2 for required. libsrt lacks it.
    Sealing ["sealing"] Choice, "sealing" in 0..=2;
    get: |c| int(SEALINGS.iter().position(|&it| it == c.encryption.sealing)?);
    set: |c, v| Ok(c.with_sealing(v.choice(&SEALINGS)?));

    /// [`Config::with_packet_filter`].
    PacketFilter ["packetfilter"] Text;
    get: |c| text(c.live.filter.as_ref().map(|filter| filter.text.as_str()));
    set: |mut c, v| {
        c.live.filter = None;
        if v.text()?.is_empty() { Ok(c) } else { c.with_packet_filter(v.text()?) }
    };

    /// [`Config::with_groups`].
    GroupConnect ["groupconnect"] Switch;
    get: |c| Some(Bool(c.live.accepts_groups));
    set: |c, v| c.with_groups(v.switch()?);
}

fn with_mode(config: Config, argument: &Argument, mode: Mode) -> Result<Config, ConfigError> {
    if mode != Mode::Live && (config.live.filter.is_some() || config.live.accepts_groups) {
        return Err(argument.option.error(Conflict, "must be live with FEC or groups"));
    }
    Ok(Config { mode, ..config })
}

fn int(number: impl TryInto<i64>) -> Option<OptionValue> {
    Some(Int(number.try_into().unwrap_or(i64::MAX)))
}

fn text(text: Option<&str>) -> Option<OptionValue> {
    Some(Text(text.unwrap_or_default().to_owned()))
}

fn text_or_bytes(bytes: &[u8]) -> Option<OptionValue> {
    Some(
        String::from_utf8(bytes.to_vec())
            .map_or_else(|it| OptionValue::Bytes(it.into_bytes()), Text),
    )
}

fn nonzero<T: Default + PartialEq>(number: T) -> Option<T> {
    (number != T::default()).then_some(number)
}
