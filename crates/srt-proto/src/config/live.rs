//! The settings of live mode: latency, TSBPD, too-late drop, bandwidth, FEC and groups. Draft
//! section 7.1, "Live Streaming".

use std::{sync::Arc, time::Duration};

use super::{Config, ConfigError, ConfigErrorKind, Mode, SocketOption};
use crate::fec::Filter;

#[derive(Clone, Debug)]
pub(crate) struct LiveConfig {
    pub(crate) receive_latency: Duration,
    pub(crate) peer_latency: Duration,
    pub(crate) tsbpd: bool,
    pub(crate) too_late_drop: bool,
    pub(crate) send_drop_delay: Option<Duration>,
    pub(crate) drift_tracer: bool,
    pub(crate) payload_size: usize,
    /// `maxbw=0`: the maximum bandwidth is the input bandwidth plus the overhead.
    pub(crate) follows_input: bool,
    /// Estimated if absent.
    pub(crate) input_bandwidth: Option<u64>,
    pub(crate) min_input_bandwidth: u64,
    pub(crate) overhead_percent: u32,
    pub(crate) filter: Option<Arc<Filter>>,
    pub(crate) accepts_groups: bool,
}

impl Default for LiveConfig {
    fn default() -> Self {
        Self {
            receive_latency: Duration::from_millis(120),
            peer_latency: Duration::ZERO,
            tsbpd: true,
            too_late_drop: true,
            send_drop_delay: Some(Duration::ZERO),
            drift_tracer: true,
            payload_size: 1316,
            follows_input: false,
            input_bandwidth: None,
            min_input_bandwidth: 0,
            overhead_percent: 25,
            filter: None,
            accepts_groups: false,
        }
    }
}

/// The settings of live mode. The other modes ignore them.
impl Config {
    /// Sets both [this end's latency](Self::with_receive_latency) and [the peer's](Self::with_peer_latency)
    /// (`latency`).
    ///
    /// # Errors
    ///
    /// If it is over 65,535 ms.
    pub fn with_latency(self, latency: Duration) -> Result<Self, ConfigError> {
        SocketOption::Latency.check_time(latency)?;
        self.with_receive_latency(latency)?.with_peer_latency(latency)
    }

    /// How long this end holds messages back, which is the time there is to repair losses. The
    /// greater of this and what the peer asks for wins (`rcvlatency`, 120 ms).
    ///
    /// # Errors
    ///
    /// If it is over 65,535 ms.
    pub fn with_receive_latency(mut self, latency: Duration) -> Result<Self, ConfigError> {
        self.live.receive_latency = SocketOption::RcvLatency.check_time(latency)?;
        Ok(self)
    }

    /// The least latency to ask of the peer's receiver (`peerlatency`, 0).
    ///
    /// # Errors
    ///
    /// If it is over 65,535 ms.
    pub fn with_peer_latency(mut self, latency: Duration) -> Result<Self, ConfigError> {
        self.live.peer_latency = SocketOption::PeerLatency.check_time(latency)?;
        Ok(self)
    }

    /// Whether messages come out at their time, or as soon as they are in order (`tsbpdmode`, yes).
    /// Without it nothing is dropped for being late.
    #[must_use]
    pub fn with_timed_delivery(mut self, timed: bool) -> Self {
        self.live.tsbpd = timed;
        self
    }

    /// Whether this end's receiver gives up on a packet when the one after it is due, and lets the
    /// sender do so too (`tlpktdrop`, yes).
    #[must_use]
    pub fn with_late_drop(mut self, drop: bool) -> Self {
        self.live.too_late_drop = drop;
        self
    }

    /// The sender gives up on a message after the latency plus this, or a second if that is longer.
    /// `None` means never (`snddropdelay`, 0).
    ///
    /// # Errors
    ///
    /// If it is over a day.
    pub fn with_send_drop_delay(mut self, delay: Option<Duration>) -> Result<Self, ConfigError> {
        SocketOption::SndDropDelay.check_time(delay.unwrap_or_default())?;
        self.live.send_drop_delay = delay;
        Ok(self)
    }

    /// Whether delivery follows a peer whose clock runs fast or slow (`drifttracer`, yes).
    #[must_use]
    pub fn with_drift_correction(mut self, correct: bool) -> Self {
        self.live.drift_tracer = correct;
        self
    }

    /// The largest message that this end sends, if the MSS allows it (`payloadsize`, 1316, which is
    /// seven MPEG-TS packets). A peer may send larger ones: srt-live-transmit cuts its input at 1456.
    ///
    /// # Errors
    ///
    /// Unless it is from 1 to 1456 bytes.
    pub fn with_payload_size(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.live.payload_size = SocketOption::PayloadSize.check(bytes)?;
        Ok(self)
    }

    /// Caps the sending rate at the stream's own rate plus the [overhead](Self::with_overhead_percent)
    /// (`maxbw=0` with `inputbw`). [`with_max_bandwidth`](Self::with_max_bandwidth) goes before it.
    ///
    /// # Errors
    ///
    /// Unless it is from 1000 to 2^40 bytes per second.
    pub fn with_input_bandwidth(mut self, bytes_per_second: u64) -> Result<Self, ConfigError> {
        self.live.input_bandwidth = Some(SocketOption::InputBw.check(bytes_per_second)?);
        self.live.follows_input = true;
        Ok(self)
    }

    /// Like [`with_input_bandwidth`](Self::with_input_bandwidth), with the rate measured each second and taken
    /// to be no less than `at_least` bytes per second (`maxbw=0`, `inputbw=0` and `mininputbw`).
    #[must_use]
    pub fn with_measured_input_bandwidth(mut self, at_least: u64) -> Self {
        (self.live.input_bandwidth, self.live.min_input_bandwidth) = (None, at_least);
        self.live.follows_input = true;
        self
    }

    /// The share of the input bandwidth that is added for retransmissions (`oheadbw`, 25).
    ///
    /// # Errors
    ///
    /// Unless it is from 5 to 100.
    pub fn with_overhead_percent(mut self, percent: u32) -> Result<Self, ConfigError> {
        self.live.overhead_percent = SocketOption::OheadBw.check(percent)?;
        Ok(self)
    }

    /// Adds forward error correction in both directions (`packetfilter`), as in `fec,cols:10,rows:5`.
    ///
    /// | Field | Values | Default |
    /// |---|---|---|
    /// | `cols` | packets in a row, 2 to 255 | none; one end must give it |
    /// | `rows` | packets in a column, up to 255; 1 for rows alone, negative for columns alone | 1 |
    /// | `layout` | `even`, `staircase` | `staircase` |
    /// | `arq` | ask for a lost packet `always`, `never`, or once parity has failed (`onreq`) | `onreq` |
    ///
    /// The two ends' fields are merged, and an end without a filter takes the other's. The handshake
    /// fails with `FILTER` on a conflict, with a peer that has no FEC, and if `cols` times `rows` is
    /// over half of either end's receive window. The latency has to cover that many packets.
    ///
    /// # Errors
    ///
    /// If the text is malformed or over 64 bytes long, outside live mode, and with
    /// [groups](Self::with_groups).
    pub fn with_packet_filter(mut self, filter: &str) -> Result<Self, ConfigError> {
        let refusal = |kind, problem| {
            ConfigError::new(SocketOption::PacketFilter, kind, format!("packet filter {problem}"))
        };
        if self.mode != Mode::Live {
            return Err(refusal(ConfigErrorKind::Conflict, "needs live mode".to_owned()));
        }
        let filter =
            filter.parse().map_err(|problem| refusal(ConfigErrorKind::Invalid, problem))?;
        self.live.filter = Some(Arc::new(filter));
        self.checked_for_groups()
    }

    /// Whether a listener also takes callers that are links of a group (`groupconnect`, no). It then
    /// hands out each group as one connection.
    ///
    /// # Errors
    ///
    /// If the settings so far are not live, or have FEC, or lack timed delivery or late drop. If either of
    /// those is turned off later, listening fails with the same error.
    pub fn with_groups(mut self, accept: bool) -> Result<Self, ConfigError> {
        self.live.accepts_groups = accept;
        self.checked_for_groups()
    }

    pub(super) fn checked_for_groups(self) -> Result<Self, ConfigError> {
        if self.live.accepts_groups {
            self.check_for_group()?;
        }
        Ok(self)
    }

    pub(crate) fn check_for_group(&self) -> Result<(), ConfigError> {
        let needs = [
            (self.mode == Mode::Live, "live mode", SocketOption::TransType),
            (self.live.tsbpd, "timed delivery", SocketOption::TsbpdMode),
            (self.live.too_late_drop, "late packets to be dropped", SocketOption::TlPktDrop),
            (self.live.filter.is_none(), "to do without FEC", SocketOption::PacketFilter),
        ];
        match needs.into_iter().find(|(is_met, ..)| !is_met) {
            Some((_, need, option)) => {
                let text = format!("a group needs {need} ({})", option.name());
                Err(ConfigError::new(option, ConfigErrorKind::Conflict, text))
            }
            None => Ok(()),
        }
    }
}
