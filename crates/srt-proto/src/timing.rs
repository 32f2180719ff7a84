//! Timers and clocks that both directions share: the RTT estimate (draft section 4.10, "Round-Trip
//! Time Estimation"), keep-alives (3.2.3, "Keep-Alive") with the idle timeout, and a rate limiter.
//!
//! The first RTT sample replaces the draft's initial 100 ms instead of being averaged with it. And
//! where section 4.8.1, "Packet Acknowledgement (ACKs, ACKACKs)", has a full ACK every 10 ms, a
//! live stream with latency to spare delays it up to 40 ms.

use std::time::{Duration, Instant};

/// How long any SRT receiver may hold back an ACK.
pub(crate) const ACK_INTERVAL: Duration = Duration::from_millis(10);
pub(crate) const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// libsrt gives up on a peer no sooner than after this many retransmission timeouts.
const IDLE_TIMEOUT_RTOS: u32 = 17;
/// libsrt reckons with at least this timeout, and so never gives up within 5.1 s. Below it we go by
/// the setting alone.
const LONG_RTO: Duration = Duration::from_millis(300);
/// A round trip has to stay long for one or two of these before it lengthens the idle timeout.
const MIN_RTT_PERIOD: Duration = Duration::from_secs(10);
/// The peer has a say in the round trip, but must not keep its place for ever by that.
const MAX_IDLE_TIMEOUT_FOR_RTT: Duration = Duration::from_secs(60);

/// How long our receiver holds back an ACK in a live stream that has time to spare. Losses are
/// reported at once in any case, and at video rates ACKs would be two packets in three.
pub(crate) fn delayed_ack_interval(latency: Duration, rtt: Duration) -> Duration {
    (latency.saturating_sub(2 * rtt) / 3).clamp(ACK_INTERVAL, 4 * ACK_INTERVAL)
}

pub(crate) fn earliest<const N: usize>(deadlines: [Option<Instant>; N]) -> Option<Instant> {
    deadlines.into_iter().flatten().min()
}

/// `base`, doubled for each failed attempt, but growing no further than `cap`.
pub(crate) fn backoff(base: Duration, attempts: u32, cap: Duration) -> Duration {
    base.saturating_mul(2u32.saturating_pow(attempts)).min(cap).max(base)
}

/// A packet's timestamp, and when the packet arrived.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PeerTime {
    pub(crate) timestamp: u32,
    pub(crate) arrived: Instant,
}

/// Microseconds since a connection began. The cast is the wrap: they start over every 71 minutes.
pub(crate) fn timestamp(epoch: Instant, time: Instant) -> u32 {
    time.saturating_duration_since(epoch).as_micros() as u32
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rtt {
    smoothed: Duration,
    variance: Duration,
    measured: bool,
}

impl Rtt {
    /// libsrt recognises exactly these values in an ACK as "not measured yet".
    pub(crate) const UNMEASURED: Self = Self {
        smoothed: Duration::from_millis(100),
        variance: Duration::from_millis(50),
        measured: false,
    };

    pub(crate) fn update(&mut self, sample: Duration) {
        *self = if self.measured {
            Self {
                smoothed: (self.smoothed * 7 + sample) / 8,
                variance: (self.variance * 3 + self.smoothed.abs_diff(sample)) / 4,
                measured: true,
            }
        } else {
            Self { smoothed: sample, variance: sample / 2, measured: true }
        };
    }

    pub(crate) fn measured(&self) -> Option<Duration> {
        self.measured.then_some(self.smoothed)
    }

    pub(crate) fn smoothed(&self) -> Duration {
        self.smoothed
    }

    pub(crate) fn variance(&self) -> Duration {
        self.variance
    }

    /// RTT + 4 * RTTVar, the base of every retransmission timeout.
    pub(crate) fn upper_bound(&self) -> Duration {
        self.smoothed + self.variance * 4
    }
}

/// Tracks silence in both directions.
#[derive(Debug)]
pub(crate) struct Liveness {
    idle_timeout: Duration,
    last_heard: Instant,
    last_sent: Instant,
    /// The least round trip of the previous period and of this one, and when this one began.
    min_rtts: [Duration; 2],
    period_start: Instant,
}

impl Liveness {
    pub(crate) fn new(now: Instant, idle_timeout: Duration) -> Self {
        Self {
            idle_timeout,
            last_heard: now,
            last_sent: now,
            min_rtts: [Duration::MAX; 2],
            period_start: now,
        }
    }

    pub(crate) fn on_heard(&mut self, now: Instant) {
        self.last_heard = now;
    }

    pub(crate) fn on_rtt(&mut self, now: Instant, rtt: Duration) {
        if now >= self.period_start + MIN_RTT_PERIOD {
            (self.min_rtts, self.period_start) = ([self.min_rtts[1], rtt], now);
        }
        self.min_rtts[1] = self.min_rtts[1].min(rtt);
    }

    pub(crate) fn on_sent(&mut self, now: Instant) {
        self.last_sent = now;
    }

    pub(crate) fn keepalive_at(&self) -> Instant {
        self.last_sent + KEEPALIVE_INTERVAL
    }

    pub(crate) fn last_heard(&self) -> Instant {
        self.last_heard
    }

    /// Takes the round trip and its variance, if they have been measured.
    pub(crate) fn idle_at(&self, rtt: Option<(Duration, Duration)>) -> Instant {
        // A shorter setting asks for a quick failover, whatever the path.
        let rtt = rtt.filter(|_| self.idle_timeout >= DEFAULT_IDLE_TIMEOUT);
        // A first sample or one stall gives figures that say nothing about the path.
        let longest = self.min_rtts[0].min(self.min_rtts[1]).saturating_mul(2);
        let rto = rtt.map(|(rtt, variance)| (rtt + (4 * variance).min(rtt / 2)).min(longest));
        let for_rtt = rto.filter(|&rto| rto > LONG_RTO).map_or(Duration::ZERO, |rto| {
            (IDLE_TIMEOUT_RTOS * rto + ACK_INTERVAL).min(MAX_IDLE_TIMEOUT_FOR_RTT)
        });
        self.last_heard + self.idle_timeout.max(for_rtt)
    }
}

/// Limits the work that a peer can ask for: one NAK entry or drop request can name a whole window.
#[derive(Debug)]
pub(crate) struct RateLimiter {
    /// When the work so far would be done at the limited rate.
    busy_until: Instant,
}

impl RateLimiter {
    /// Two million packets a second, which no real loss comes near.
    const NANOS_PER_PACKET: u64 = 500;
    const BURST: Duration = Duration::from_millis(20);

    pub(crate) fn new(now: Instant) -> Self {
        Self { busy_until: now }
    }

    /// False if the request is to be ignored. An honest peer repeats it.
    pub(crate) fn try_acquire(&mut self, now: Instant, packets: u64) -> bool {
        let is_allowed = self.busy_until <= now + Self::BURST;
        if is_allowed {
            self.busy_until =
                self.busy_until.max(now) + Duration::from_nanos(packets * Self::NANOS_PER_PACKET);
        }
        is_allowed
    }
}
