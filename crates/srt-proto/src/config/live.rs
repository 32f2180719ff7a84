use std::{ops::RangeInclusive, time::Duration};

use super::{Config, ConfigError, DAY, FULL_PAYLOAD, RATE_RANGE, checked};

/// The handshake has 16 bits of milliseconds for it.
const LATENCY_RANGE: RangeInclusive<Duration> =
    Duration::ZERO..=Duration::from_millis(u16::MAX as u64);

#[derive(Clone, Debug)]
pub(crate) struct LiveConfig {
    pub(crate) receive_latency: Duration,
    pub(crate) peer_latency: Duration,
    pub(crate) timed_delivery: bool,
    pub(crate) drop_late: bool,
    pub(crate) send_drop_delay: Option<Duration>,
    pub(crate) correct_drift: bool,
    pub(crate) payload_size: usize,
    pub(crate) input_rate: Option<InputRate>,
    pub(crate) overhead_percent: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum InputRate {
    Declared(u64),
    Measured { at_least: u64 },
}

impl Default for LiveConfig {
    fn default() -> Self {
        Self {
            receive_latency: Duration::from_millis(120),
            peer_latency: Duration::ZERO,
            timed_delivery: true,
            drop_late: true,
            send_drop_delay: Some(Duration::ZERO),
            correct_drift: true,
            payload_size: 1316,
            input_rate: None,
            overhead_percent: 25,
        }
    }
}

/// The settings of live mode. The other modes ignore them.
impl Config {
    /// Sets both [`receive_latency`](Self::receive_latency) and [`peer_latency`](Self::peer_latency)
    /// (`latency`).
    pub fn latency(self, latency: Duration) -> Result<Self, ConfigError> {
        self.receive_latency(latency)?.peer_latency(latency)
    }

    /// How long this end holds messages back, which is the time there is to repair losses. The
    /// greater of this and what the peer asks for wins (`rcvlatency`, 120 ms).
    pub fn receive_latency(mut self, latency: Duration) -> Result<Self, ConfigError> {
        self.live.receive_latency = checked("latency", latency, LATENCY_RANGE, "")?;
        Ok(self)
    }

    /// The least latency to ask of the peer's receiver (`peerlatency`, 0).
    pub fn peer_latency(mut self, latency: Duration) -> Result<Self, ConfigError> {
        self.live.peer_latency = checked("latency", latency, LATENCY_RANGE, "")?;
        Ok(self)
    }

    /// Whether messages come out at their time, or as soon as they are in order (`tsbpdmode`, yes).
    /// Without it nothing is dropped for being late.
    #[must_use]
    pub fn timed_delivery(mut self, timed: bool) -> Self {
        self.live.timed_delivery = timed;
        self
    }

    /// Whether this end's receiver gives up on a packet when the one after it is due, and lets the
    /// sender do so too (`tlpktdrop`, yes).
    #[must_use]
    pub fn drop_late(mut self, drop: bool) -> Self {
        self.live.drop_late = drop;
        self
    }

    /// The sender gives up on a message after the latency plus this, or a second if that is longer.
    /// `None` means never (`snddropdelay`, 0).
    pub fn send_drop_delay(mut self, delay: Option<Duration>) -> Result<Self, ConfigError> {
        checked("send drop delay", delay.unwrap_or_default(), Duration::ZERO..=DAY, "")?;
        self.live.send_drop_delay = delay;
        Ok(self)
    }

    /// Whether delivery follows a peer whose clock runs fast or slow (`drifttracer`, yes).
    #[must_use]
    pub fn correct_drift(mut self, correct: bool) -> Self {
        self.live.correct_drift = correct;
        self
    }

    /// The largest message that this end sends, if the MSS allows it (`payloadsize`, 1316, which is
    /// seven MPEG-TS packets).
    pub fn payload_size(mut self, bytes: usize) -> Result<Self, ConfigError> {
        self.live.payload_size = checked("payload size", bytes, 1..=FULL_PAYLOAD, " bytes")?;
        Ok(self)
    }

    /// Caps the sending rate at the stream's own rate plus the [overhead](Self::overhead_percent)
    /// (`maxbw=0` with `inputbw`). [`max_bandwidth`](Self::max_bandwidth) goes before it.
    pub fn input_bandwidth(mut self, bytes_per_second: u64) -> Result<Self, ConfigError> {
        let rate = checked("input bandwidth", bytes_per_second, RATE_RANGE, " bytes per second")?;
        self.live.input_rate = Some(InputRate::Declared(rate));
        Ok(self)
    }

    /// Like [`input_bandwidth`](Self::input_bandwidth), with the rate measured each second and taken
    /// to be no less than `at_least` bytes per second (`maxbw=0`, `inputbw=0` and `mininputbw`).
    #[must_use]
    pub fn measured_input_bandwidth(mut self, at_least: u64) -> Self {
        self.live.input_rate = Some(InputRate::Measured { at_least });
        self
    }

    /// The share of the input bandwidth that is added for retransmissions (`oheadbw`, 25).
    pub fn overhead_percent(mut self, percent: u32) -> Result<Self, ConfigError> {
        self.live.overhead_percent = checked("overhead", percent, 5..=100, " percent")?;
        Ok(self)
    }
}
