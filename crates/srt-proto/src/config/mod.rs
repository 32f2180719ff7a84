//! Settings. Each setter checks its value, so every `Config` can be used.
//!
//! The typed setters are here, in [`live`] and in [`encryption`]. [`table`] lists the same options
//! by name, and holds their ranges.

mod encryption;
mod endpoint;
mod error;
mod live;
mod option;
mod table;

use std::{ops::RangeInclusive, time::Duration};

pub use encryption::{Cipher, KeyLength, Sealing};
pub(crate) use encryption::{EncryptionConfig, Passphrase};
pub use endpoint::EndpointConfig;
pub use error::{ConfigError, ConfigErrorKind};
use live::LiveConfig;
use option::Argument;
pub use option::{OptionUnit, OptionValue};
pub use table::SocketOption;

use crate::{
    packet::{IPV4_OVERHEAD, handshake::GroupMembership},
    seq::SeqNo,
    stream_id::StreamId,
    timing::DEFAULT_IDLE_TIMEOUT,
};

pub(crate) const MSS_RANGE: RangeInclusive<usize> = 76..=1500;
pub(crate) const FULL_PAYLOAD: usize = *MSS_RANGE.end() - IPV4_OVERHEAD;

/// How far the default buffers and flow window grow in live mode. With 1316-byte packets it is 8 s of
/// 172 Mbit/s.
const MAX_LIVE_PACKETS: usize = 1 << 17;
const MAX_LIVE_BYTES: usize = MAX_LIVE_PACKETS * FULL_PAYLOAD;

/// The sizes that the buffers and the flow window may grow to in live mode. One that was set does not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MaxSizes {
    pub(crate) flow_window: usize,
    pub(crate) send_buffer: usize,
    pub(crate) receive_buffer: usize,
}

/// What a connection carries. Both ends must choose the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Messages of one packet each, delivered a fixed latency after they were sent, or not at all.
    Live,
    /// Reliable messages of any size: libsrt's `transtype=file` with `messageapi=1`.
    Message,
    /// A reliable byte stream, like TCP: libsrt's `transtype=file`.
    Stream,
}

/// The settings of one connection. Each setter names libsrt's option, and has libsrt's default unless
/// it says otherwise.
///
/// ```
/// # use std::time::Duration;
/// # use srt_proto::Config;
/// let config = Config::live().with_latency(Duration::from_millis(200))?.with_passphrase("correct horse")?;
/// assert!(config.with_mss(9000).is_err());
/// # Ok::<(), srt_proto::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) mode: Mode,
    pub(crate) stream_id: Option<StreamId>,
    pub(crate) initial_seq: Option<SeqNo>,
    pub(crate) mss: usize,
    pub(crate) flow_window: usize,
    pub(crate) send_buffer: usize,
    pub(crate) receive_buffer: usize,
    pub(crate) max_sizes: MaxSizes,
    pub(crate) max_bandwidth: Option<u64>,
    pub(crate) periodic_nak: bool,
    pub(crate) defers_acks: bool,
    pub(crate) reorder_tolerance: u64,
    pub(crate) user_data_queue: usize,
    pub(crate) min_peer_version: u32,
    pub(crate) connect_timeout: Duration,
    pub(crate) peer_idle_timeout: Duration,
    pub(crate) linger: Duration,
    pub(crate) live: LiveConfig,
    pub(crate) encryption: EncryptionConfig,
    /// Present in the settings of a group's link.
    pub(crate) link: Option<GroupMembership>,
}

impl Default for Config {
    /// [`Config::live`], as in libsrt.
    fn default() -> Self {
        Self::live()
    }
}

impl Config {
    /// The defaults of [`Mode::Live`].
    pub fn live() -> Self {
        Self {
            mode: Mode::Live,
            stream_id: None,
            initial_seq: None,
            mss: *MSS_RANGE.end(),
            flow_window: 25_600,
            send_buffer: 8192 * FULL_PAYLOAD,
            receive_buffer: 8192 * FULL_PAYLOAD,
            max_sizes: MaxSizes {
                flow_window: MAX_LIVE_PACKETS,
                send_buffer: MAX_LIVE_BYTES,
                receive_buffer: MAX_LIVE_BYTES,
            },
            max_bandwidth: None,
            periodic_nak: true,
            defers_acks: false,
            reorder_tolerance: 0,
            user_data_queue: 64,
            min_peer_version: 0,
            connect_timeout: Duration::from_secs(3),
            peer_idle_timeout: DEFAULT_IDLE_TIMEOUT,
            linger: Duration::from_secs(180),
            live: LiveConfig::default(),
            encryption: EncryptionConfig::default(),
            link: None,
        }
    }

    /// The defaults of [`Mode::Message`].
    pub fn message() -> Self {
        Self { mode: Mode::Message, ..Self::live() }
    }

    /// The defaults of [`Mode::Stream`].
    pub fn stream() -> Self {
        Self { mode: Mode::Stream, ..Self::live() }
    }

    /// The mode that the constructor chose.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// An option's value; `None` for the passphrase.
    pub fn option(&self, option: SocketOption) -> Option<OptionValue> {
        (option.row().get)(self)
    }

    /// Sets an option by name.
    ///
    /// # Errors
    ///
    /// If the value has the wrong type or cannot work. Nothing has changed then.
    pub fn set_option(
        &mut self,
        option: SocketOption,
        value: OptionValue,
    ) -> Result<(), ConfigError> {
        *self = (option.row().set)(self.clone(), &Argument { option, value })?;
        Ok(())
    }

    /// [`set_option`](Self::set_option) for the settings of an established connection.
    pub(crate) fn change_option(
        &mut self,
        option: SocketOption,
        value: OptionValue,
    ) -> Result<(), ConfigError> {
        // Made first, so that a refused passphrase is zeroized too.
        let argument = Argument { option, value };
        if !option.can_change_once_connected() {
            return Err(option.error(ConfigErrorKind::Connected, "cannot change once connected"));
        }
        *self = (option.row().set)(self.clone(), &argument)?;
        Ok(())
    }

    /// What a caller tells the listener it wants (`streamid`, none). It is never encrypted. One that is
    /// not UTF-8 or has NUL bytes is set as [`OptionValue::Bytes`]. The handshake pads with NULs, so the
    /// peer does not get those at the end, and an id of nothing else counts as none.
    ///
    /// # Errors
    ///
    /// If it is over 512 bytes long, or has a NUL character.
    pub fn with_stream_id(self, id: &str) -> Result<Self, ConfigError> {
        let config = self.with_stream_id_bytes(id.as_bytes())?;
        if id.contains('\0') {
            let text = "stream id must not contain a NUL character".to_owned();
            return Err(ConfigError::new(SocketOption::StreamId, ConfigErrorKind::Invalid, text));
        }
        Ok(config)
    }

    fn with_stream_id_bytes(mut self, id: &[u8]) -> Result<Self, ConfigError> {
        SocketOption::StreamId.check(id.len())?;
        // libsrt fails a handshake that has an empty extension.
        self.stream_id = id.iter().any(|&byte| byte != 0).then(|| StreamId::new(id));
        Ok(self)
    }

    /// The initial sequence number of a caller, a caller's group or a rendezvous, as for libsrt's
    /// `srt_connect_debug`. The low 31 bits count, and 2^31 - 1, which libsrt refuses, becomes 0. A
    /// listener takes its caller's. Default: a random one.
    ///
    /// This is for debugging only: a known number helps others to forge packets. Nor can it tell whose
    /// call a response is for, so a listener with libsrt 1.3.0, which names no socket, cannot be called.
    ///
    /// Connections with the same number share no AES nonce, since each draws its own key and salt. But in
    /// an unsealed rendezvous with AES-CTR, close numbers at the two ends give both directions one key
    /// stream, as an unsealed caller and listener always have.
    #[must_use]
    pub fn with_initial_sequence(mut self, sequence: u32) -> Self {
        self.initial_seq = Some(SeqNo::wrapping(sequence));
        self
    }

    /// The largest IP packet. The smaller of the two ends' wins (`mss`, 1500).
    ///
    /// # Errors
    ///
    /// Unless it is from 76 to 1500 bytes.
    pub fn with_mss(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.mss = SocketOption::Mss.check(bytes)?;
        Ok(self)
    }

    /// The most unacknowledged packets in either direction (`fc`, 25,600). In live mode it also bounds
    /// the packets that await their play time, and the default grows as needed, up to 131,072.
    ///
    /// # Errors
    ///
    /// Unless it is from 32 to 2^20 packets.
    pub fn with_flow_window(mut self, packets: usize) -> Result<Self, ConfigError> {
        self.flow_window = SocketOption::Fc.check(packets)?;
        self.max_sizes.flow_window = packets;
        Ok(self)
    }

    /// The most bytes that may await acknowledgement; as many again may wait to be sent (`sndbuf`,
    /// about 12 MB). In live mode the default grows by a latency's worth of the stream, up to about
    /// 191 MB. Memory is taken only as it is needed.
    ///
    /// # Errors
    ///
    /// Unless it is from 46,592 bytes, which is 32 packets, to 1 GiB.
    pub fn with_send_buffer(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.send_buffer = SocketOption::SndBuf.check(bytes)?;
        self.max_sizes.send_buffer = bytes;
        Ok(self)
    }

    /// The most received bytes that may await the reader (`rcvbuf`, about 12 MB). In live mode it has
    /// to hold a latency's worth, so there the default grows by what awaits its play time, up to about
    /// 191 MB. Memory is taken only as it is needed.
    ///
    /// # Errors
    ///
    /// Unless it is from 46,592 bytes, which is 32 packets, to 1 GiB.
    pub fn with_receive_buffer(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.receive_buffer = SocketOption::RcvBuf.check(bytes)?;
        self.max_sizes.receive_buffer = bytes;
        Ok(self)
    }

    /// Caps the sending rate, headers and retransmissions included (`maxbw`). Without it, live mode
    /// is capped at 1 Gbit/s and the other modes by congestion control alone.
    ///
    /// # Errors
    ///
    /// Unless it is from 1000 to 2^40 bytes per second.
    pub fn with_max_bandwidth(mut self, bytes_per_second: u64) -> Result<Self, ConfigError> {
        self.max_bandwidth = Some(SocketOption::MaxBw.check(bytes_per_second)?);
        Ok(self)
    }

    /// Whether a loss is reported again until it is repaired (`nakreport`). Default: yes, in every
    /// mode.
    #[must_use]
    pub fn with_repeated_naks(mut self, repeat: bool) -> Self {
        self.periodic_nak = repeat;
        self
    }

    /// Whether no data is acknowledged until the connection's `resume_acks` is called, not even at a
    /// close. Default: no.
    ///
    /// An application that has yet to open its output can so keep a sender from finishing with
    /// success. Data is received and can be read meanwhile, but the sender soon has to wait, and
    /// libsrt's file mode slows down if that takes more than about 300 ms.
    #[must_use]
    pub fn with_deferred_ack(mut self, defer: bool) -> Self {
        self.defers_acks = defer;
        self
    }

    /// How many later packets may overtake one before it is reported lost (`lossmaxttl`, 0). The
    /// report waits one repeat interval at most.
    ///
    /// # Errors
    ///
    /// If it is over 2^20 packets.
    pub fn with_reorder_tolerance(mut self, packets: usize) -> Result<Self, ConfigError> {
        self.reorder_tolerance = SocketOption::LossMaxTtl.check(packets)? as u64;
        Ok(self)
    }

    /// How many packets of user data may wait, in each direction. Beyond that a sender waits, and a
    /// reader loses the oldest. Default: 64.
    ///
    /// # Errors
    ///
    /// Unless it is from 1 to 65,536 packets.
    pub fn with_user_data_queue(mut self, packets: usize) -> Result<Self, ConfigError> {
        let (noun, allowed) = ("user data queue", 1..=65_536);
        if !allowed.contains(&packets) {
            return Err(ConfigError::out_of_range(None, noun, packets, allowed, " packets"));
        }
        self.user_data_queue = packets;
        Ok(self)
    }

    /// Refuses a peer whose SRT version is older (`minversion`, 1.3.0). One before 1.3.0 always is.
    #[must_use]
    pub fn with_min_peer_version(mut self, major: u8, minor: u8, patch: u8) -> Self {
        self.min_peer_version = u32::from_be_bytes([0, major, minor, patch]);
        self
    }

    /// How long a caller waits for the listener (`conntimeo`, 3 s). A rendezvous waits ten times as
    /// long.
    ///
    /// # Errors
    ///
    /// Unless it is from 1 ms to a day.
    pub fn with_connect_timeout(mut self, timeout: Duration) -> Result<Self, ConfigError> {
        self.connect_timeout = SocketOption::ConnTimeo.check_time(timeout)?;
        Ok(self)
    }

    /// How long the peer may stay silent (`peeridletimeo`, 5 s). As in libsrt, where a round trip and its
    /// variation take over 300 ms, the wait is at least 17 of them, though here at most a minute. A
    /// setting below the default holds on any path.
    ///
    /// # Errors
    ///
    /// Unless it is from 1.5 s to a day. An idle peer speaks only once a second.
    pub fn with_peer_idle_timeout(mut self, timeout: Duration) -> Result<Self, ConfigError> {
        self.peer_idle_timeout = SocketOption::PeerIdleTimeo.check_time(timeout)?;
        Ok(self)
    }

    /// How long a graceful close may wait for written data to be acknowledged and, in live mode,
    /// played (`linger`). Default: 180 s, in every mode. A silent peer ends the wait at the idle timeout.
    ///
    /// # Errors
    ///
    /// If it is over a day.
    pub fn with_linger(mut self, timeout: Duration) -> Result<Self, ConfigError> {
        self.linger = SocketOption::Linger.check_time(timeout)?;
        Ok(self)
    }

    /// The name of the congestion controller, as the handshake has it.
    pub(crate) fn congestion(&self) -> &'static str {
        if self.mode == Mode::Live { "live" } else { "file" }
    }

    /// How many packets of this MSS the receiver holds.
    pub(crate) fn receive_window(&self, mss: usize) -> usize {
        self.flow_window.min(self.receive_buffer / (mss - IPV4_OVERHEAD))
    }

    /// How many it holds at most, if they await their play time.
    pub(crate) fn max_receive_window(&self) -> usize {
        let MaxSizes { flow_window, receive_buffer, .. } = self.max_sizes;
        flow_window.min(receive_buffer / (self.mss - IPV4_OVERHEAD))
    }
}
