//! FileCC: congestion control for message and stream mode. Draft section 5.2, "File Transfer
//! Congestion Control (FileCC)".
//!
//! We do not use the AIMD of section 5.2.1, "SRT's Default FileCC Algorithm", which takes light
//! random loss for congestion. Ours follows BBR: pace at the measured delivery rate, keep about
//! twice the bandwidth-delay product in flight, and probe for more in cycles. It needs nothing new
//! of the receiver, so the handshake still calls it `file`.
//!
//! A deep queue that stays when we hold back is another flow's. It then counts as part of the path,
//! and we start up again to win a share. When that flow ends, the round trip falls, and all our
//! flows on the path hold back together, so that none goes on competing with the others.

mod delivery_rate;
mod inflight_limit;
mod min_rtt;
mod phase;

use std::time::{Duration, Instant};

pub(crate) use delivery_rate::Transmission;
use delivery_rate::{RateSample, Sampler};
use inflight_limit::{InflightLimit, RoundLoss};
use min_rtt::{Expiry, MinRtt};
use phase::{Phase, RoundSummary};

use tracing::{debug, trace};

use crate::timing::ACK_INTERVAL;

const INITIAL_WINDOW_PACKETS: u64 = 32;
const MIN_WINDOW_PACKETS: u64 = 8;
/// Every SRT receiver acknowledges after this many packets, or after [`ACK_INTERVAL`].
const PACKETS_PER_ACK: u64 = 64;
/// A shorter round trip is lost in the timers' and the scheduler's jitter.
const SHORTEST_ROUND: Duration = Duration::from_millis(1);

/// Longer than a cycle of phases, so that the maximum rate always includes a probe.
const MAX_RATE_FILTER_ROUNDS: usize = 12;

/// After congestion, the maximum rate is at most this share of the latest.
const RATE_AFTER_CONGESTION: f64 = 0.85;

/// A longer minimum round trip may be mostly another flow's queue, which overflows whatever we do.
/// Startup and the RTT probe then ignore loss: a share given up would take minutes to win back.
const LONG_ROUND_TRIP: Duration = Duration::from_millis(300);
/// Startup's gain after heavy loss that it ignores. It still grows, and overruns the buffer less.
const GAIN_AFTER_HEAVY_LOSS: f64 = 1.5;

/// The sampler's counts when the current round trip began, and its extremes so far.
#[derive(Debug)]
struct Round {
    began_at: Instant,
    sent: u64,
    resolved: u64,
    lost: u64,
    most_in_flight: u64,
    shortest_rtt: Option<Duration>,
}

impl Round {
    fn begin(now: Instant, &Sampler { sent, resolved, lost, .. }: &Sampler) -> Self {
        let most_in_flight = sent - resolved;
        Self { began_at: now, sent, resolved, lost, most_in_flight, shortest_rtt: None }
    }
}

/// Sizes are bytes on the wire, and rates are those per second.
#[derive(Debug)]
pub(crate) struct FileCc {
    packet_size: u64,
    sampler: Sampler,
    phase: Phase,
    round: Round,
    /// The highest delivery rate of each recent round, newest first.
    recent_rates: [f64; MAX_RATE_FILTER_ROUNDS],
    rate_before_deep_queue: f64,
    min_rtt: MinRtt,
    first_sent_at: Option<Instant>,
    inflight_limit: InflightLimit,
    /// In the last round.
    ignored_heavy_loss: bool,
}

impl FileCc {
    pub(crate) fn new(now: Instant, packet_size: usize) -> Self {
        let sampler = Sampler::new(now);
        Self {
            packet_size: packet_size as u64,
            phase: Phase::START,
            round: Round::begin(now, &sampler),
            sampler,
            recent_rates: [0.0; MAX_RATE_FILTER_ROUNDS],
            rate_before_deep_queue: 0.0,
            min_rtt: MinRtt::default(),
            first_sent_at: None,
            inflight_limit: InflightLimit::NONE,
            ignored_heavy_loss: false,
        }
    }

    /// How many more full packets may be in flight.
    pub(crate) fn room_in_packets(&self) -> usize {
        self.window().saturating_sub(self.sampler.in_flight()).div_ceil(self.packet_size) as usize
    }

    pub(crate) fn window(&self) -> u64 {
        // The fixed part counts for more in a small flow, which draws flows together.
        let fixed = MIN_WINDOW_PACKETS / 2 * self.packet_size;
        let full = 2 * self.bdp() + self.awaiting_ack() + fixed;
        let window = match self.phase {
            Phase::Startup { .. } => full.max(INITIAL_WINDOW_PACKETS * self.packet_size),
            // Only the smallest window shows how much of the queue is not ours.
            Phase::ProbeRtt { cause: Expiry::DeepQueue { .. } | Expiry::Fall, .. } => 0,
            Phase::ProbeRtt { .. } => full / 4,
            _ => full,
        };
        let inflight_limit = (self.inflight_limit.packets * self.packet_size as f64) as u64;
        window.min(inflight_limit).max(MIN_WINDOW_PACKETS * self.packet_size)
    }

    pub(crate) fn pacing_rate(&self) -> f64 {
        let (packets, time) = match self.phase {
            Phase::Startup { .. } => (INITIAL_WINDOW_PACKETS, self.round_trip()),
            // Never so slow that the ACK interval, not the path, sets the measured rate.
            _ => (MIN_WINDOW_PACKETS / 2, self.round_trip() + ACK_INTERVAL),
        };
        let slowest = (packets * self.packet_size) as f64 / time.as_secs_f64();
        let gain = self.phase.pacing_gain();
        let gain = if self.ignored_heavy_loss { gain.min(GAIN_AFTER_HEAVY_LOSS) } else { gain };
        gain * self.max_rate().max(slowest)
    }

    pub(crate) fn min_rtt(&self) -> Option<Duration> {
        self.min_rtt.get()
    }

    /// Whether this transmission, or a later one, is known to have arrived.
    pub(crate) fn is_resolved(&self, transmission: &Transmission) -> bool {
        transmission.position <= self.sampler.resolved
    }

    pub(crate) fn on_sent(&mut self, now: Instant, bytes: u64) -> Transmission {
        self.round.most_in_flight = self.round.most_in_flight.max(self.sampler.in_flight() + bytes);
        self.first_sent_at.get_or_insert(now);
        self.sampler.on_sent(now, bytes)
    }

    pub(crate) fn on_lost(&mut self, bytes: u64) {
        self.sampler.lost += bytes;
    }

    /// There was room to send, but the application or the peer's buffer held the sender back.
    pub(crate) fn on_app_limited(&mut self) {
        self.sampler.on_app_limited();
    }

    /// Needless retransmissions may still be under way, but no ACK will tell of them.
    pub(crate) fn on_all_acknowledged(&mut self) {
        self.sampler.resolved = self.sampler.sent;
    }

    pub(crate) fn on_rtt(&mut self, now: Instant, rtt: Duration) {
        self.round.shortest_rtt = Some(self.round.shortest_rtt.map_or(rtt, |it| it.min(rtt)));
        let Some(cause) = self.min_rtt.on_rtt(now, rtt) else { return };
        if let Expiry::DeepQueue { .. } = cause {
            self.rate_before_deep_queue = self.max_rate();
            // The old rate times the new round trip would be a window that floods the path.
            self.cap_rate(self.sampler.in_flight() as f64 / rtt.as_secs_f64());
        }
        self.enter(self.phase.on_min_rtt_expired(now + rtt, cause));
    }

    pub(crate) fn on_arrived(&mut self, now: Instant, transmission: &Transmission) {
        // On a path slower than the first timeout, the first news is of a packet that was sent
        // twice. Taken for the second copy's, it would give far too high a rate.
        if let (None, Some(first_sent_at)) = (self.min_rtt(), self.first_sent_at) {
            self.min_rtt.on_rtt(now, now.saturating_duration_since(first_sent_at));
            return;
        }
        let Some(sample) = self.sampler.on_arrived(now, transmission) else { return };
        self.record_rate(sample);
        if transmission.position > self.round.sent && now >= self.round.began_at + SHORTEST_ROUND {
            self.end_round(now, sample.app_limited);
        }
    }

    fn record_rate(&mut self, sample: RateSample) {
        if sample.interval.is_zero() || self.min_rtt().is_some_and(|min| sample.interval < min) {
            return;
        }
        let rate = sample.bytes as f64 / sample.interval.as_secs_f64();
        self.recent_rates[0] = self.recent_rates[0].max(rate);
    }

    fn end_round(&mut self, now: Instant, app_limited: bool) {
        let in_packets = |bytes: u64| bytes as f64 / self.packet_size as f64;
        let loss = RoundLoss {
            resolved: in_packets(self.sampler.resolved - self.round.resolved),
            lost: in_packets(self.sampler.lost - self.round.lost),
            most_in_flight: in_packets(self.round.most_in_flight),
            rtts: self.round.shortest_rtt.zip(self.min_rtt()),
        };
        let is_probing_rtt = matches!(self.phase, Phase::ProbeRtt { .. });
        if !is_probing_rtt {
            self.min_rtt.after_round(self.round.shortest_rtt, app_limited);
        }
        let app_limited = app_limited || is_probing_rtt;
        let heeds_loss = self.phase.is_probing_bandwidth() || self.round_trip() <= LONG_ROUND_TRIP;
        if heeds_loss && self.inflight_limit.after_round(now, loss) {
            // Or the remembered rate would take back at once what the limit has given up.
            let latest = self.recent_rates[0].max(self.recent_rates[1]);
            self.cap_rate((RATE_AFTER_CONGESTION * latest).max(self.max_rate() / 2.0));
            debug!(loss.lost, loss.resolved, window = self.window(), "congestion: cut the window");
        }
        let heavy_loss = heeds_loss && loss.has_heavy_loss();
        self.ignored_heavy_loss = !heeds_loss && loss.has_heavy_loss();

        let has_queue = self.sampler.in_flight() > self.bdp() + self.awaiting_ack();
        let (max_rate, min_rtt) = (self.max_rate(), self.round_trip());
        let summary = RoundSummary { max_rate, min_rtt, app_limited, heavy_loss, has_queue };
        let next = self.phase.after_round(now, summary);
        if is_probing_rtt && !matches!(next, Phase::ProbeRtt { .. }) {
            self.min_rtt.on_probe_ended();
            if let Phase::Startup { .. } = next {
                self.inflight_limit = InflightLimit::NONE;
            } else if let Phase::ProbeRtt { cause: Expiry::DeepQueue { .. }, .. } = self.phase {
                // The queue was ours, so the link had slowed. A cellular one is often fast again by
                // now: try the old rate for two rounds.
                self.recent_rates[MAX_RATE_FILTER_ROUNDS - 2] = self.rate_before_deep_queue;
            }
        }
        self.enter(next);

        // An application-limited round must not push out what the path has shown it can do.
        if !app_limited {
            self.recent_rates.rotate_right(1);
            self.recent_rates[0] = 0.0;
        }
        self.round = Round::begin(now, &self.sampler);
    }

    fn enter(&mut self, phase: Phase) {
        let before = std::mem::replace(&mut self.phase, phase);
        let (from, to) = (before.name(), phase.name());
        if from == to {
            return;
        }
        // The probing cycle turns every few round trips, which on a LAN is hundreds a second.
        if before.is_probing_bandwidth() && phase.is_probing_bandwidth() {
            trace!(from, to, rate = self.max_rate(), window = self.window(), "congestion phase");
        } else {
            debug!(from, to, rate = self.max_rate(), window = self.window(), "congestion phase");
        }
    }

    fn cap_rate(&mut self, cap: f64) {
        self.recent_rates = self.recent_rates.map(|rate| rate.min(cap));
    }

    fn max_rate(&self) -> f64 {
        self.recent_rates.into_iter().fold(0.0, f64::max)
    }

    fn round_trip(&self) -> Duration {
        self.min_rtt().unwrap_or_default().max(SHORTEST_ROUND)
    }

    fn sent_in(&self, time: Duration) -> u64 {
        // Beyond any buffer, and small enough that sums and products of it cannot overflow.
        const MAX_BYTES: f64 = 1e12;
        (self.max_rate() * time.as_secs_f64()).min(MAX_BYTES) as u64
    }

    /// The bandwidth-delay product.
    fn bdp(&self) -> u64 {
        self.sent_in(self.round_trip())
    }

    /// The most that has arrived but is not acknowledged yet.
    fn awaiting_ack(&self) -> u64 {
        self.sent_in(ACK_INTERVAL).min(PACKETS_PER_ACK * self.packet_size)
    }
}
