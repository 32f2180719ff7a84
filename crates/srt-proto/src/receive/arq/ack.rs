//! When to send a full or a light ACK, and the RTT that its ACKACK measures.
//!
//! See draft-sharabayko-srt, sections 4.8.1, "Packet Acknowledgement (ACKs, ACKACKs)", and 4.10,
//! "Round-Trip Time Estimation". The draft has a full ACK every 10 ms and a light one every 64
//! packets. We send none without news, delay them by up to 40 ms in a live stream that has the time,
//! and otherwise send a light one every 16 packets.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::timing::{ACK_INTERVAL, KEEPALIVE_INTERVAL, Rtt, backoff, delayed_ack_interval};

/// Between full ACKs, this many packets earn a light one, which keeps the sender's window moving.
const LIGHT_ACK_PACKETS: u64 = 16;
/// Enough full ACKs to measure a round trip of several seconds.
const MAX_UNCONFIRMED: usize = 512;

/// What an ACK tells the sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::receive) struct AckState {
    /// The first packet that has not come.
    pub(crate) next: u64,
    /// There is room for packets before this one.
    pub(crate) limit: u64,
}

pub(super) enum AckKind {
    Light,
    Full { number: u32 },
}

#[derive(Debug)]
pub(super) struct AckSchedule {
    /// A window that has opened by this many packets is announced at once.
    window_update_step: u64,
    /// As of the last full ACK, or the handshake.
    announced: AckState,
    announced_at: Instant,
    /// As of the last ACK of either kind.
    acknowledged: u64,
    last_number: u32,
    /// Numbers and sending times of the full ACKs that await their ACKACK, oldest first.
    unconfirmed: VecDeque<(u32, Instant)>,
    retransmissions: u32,
    /// The latency, if ACKs may be delayed: the sender needs them neither to pace nor to retransmit.
    pub(super) delayed_ack_latency: Option<Duration>,
    light_wanted: bool,
    full_wanted: bool,
    rtt: Rtt,
}

impl AckSchedule {
    pub(super) fn new(
        now: Instant,
        window: u64,
        rtt: Rtt,
        delayed_ack_latency: Option<Duration>,
    ) -> Self {
        Self {
            window_update_step: window / 4,
            announced: AckState { next: 0, limit: window },
            announced_at: now.checked_sub(KEEPALIVE_INTERVAL).unwrap_or(now),
            acknowledged: 0,
            last_number: 0,
            unconfirmed: VecDeque::new(),
            retransmissions: 0,
            delayed_ack_latency,
            light_wanted: false,
            full_wanted: false,
            rtt,
        }
    }

    /// ACK to ACKACK.
    pub(super) fn rtt(&self) -> &Rtt {
        &self.rtt
    }

    /// Acknowledges whatever is new without delay.
    pub(super) fn request_light(&mut self) {
        self.light_wanted = true;
    }

    /// Repeats the whole state at the next turn, because the sender seems not to know it.
    pub(super) fn request_full(&mut self) {
        self.full_wanted = true;
    }

    /// When the next full ACK is due.
    pub(super) fn deadline(&self, state: AckState) -> Option<Instant> {
        let AckState { next, limit } = self.announced;
        let new_room = state.limit.saturating_sub(limit);
        let sender_is_short_of_room = limit - next < self.window_update_step;
        let wait = if new_room >= self.window_update_step {
            Duration::ZERO
        } else if self.full_wanted
            || (sender_is_short_of_room && (new_room > 0 || state.next > next))
        {
            ACK_INTERVAL
        } else if state.next > next {
            self.delayed_ack_latency
                .map_or(ACK_INTERVAL, |it| delayed_ack_interval(it, self.rtt.smoothed()))
        } else if !self.unconfirmed.is_empty() {
            backoff(self.rtt.upper_bound() + ACK_INTERVAL, self.retransmissions, KEEPALIVE_INTERVAL)
        } else {
            return None;
        };
        Some(self.announced_at + wait)
    }

    pub(super) fn poll(&mut self, now: Instant, state: AckState) -> Option<AckKind> {
        let unacknowledged = state.next - self.acknowledged;
        let is_routine = self.delayed_ack_latency.is_none() && unacknowledged >= LIGHT_ACK_PACKETS;
        let light_due =
            (std::mem::take(&mut self.light_wanted) && unacknowledged > 0) || is_routine;
        let kind = if self.deadline(state).is_some_and(|due| due <= now) {
            AckKind::Full { number: self.announce(now, state) }
        } else if light_due {
            AckKind::Light
        } else {
            return None;
        };
        self.acknowledged = state.next;
        Some(kind)
    }

    fn announce(&mut self, now: Instant, state: AckState) -> u32 {
        self.retransmissions =
            if state == self.announced { self.retransmissions.saturating_add(1) } else { 0 };
        (self.announced, self.announced_at, self.full_wanted) = (state, now, false);
        // The field is signed, and 0 marks a light ACK.
        self.last_number = self.last_number % i32::MAX as u32 + 1;
        if self.unconfirmed.len() == MAX_UNCONFIRMED {
            self.unconfirmed.pop_front();
        }
        self.unconfirmed.push_back((self.last_number, now));
        self.last_number
    }

    /// Returns the round trip that this measured.
    pub(super) fn on_ackack(&mut self, now: Instant, number: u32) -> Option<Duration> {
        let position = self.unconfirmed.iter().position(|&(sent, _)| sent == number)?;
        let sample = now.saturating_duration_since(self.unconfirmed[position].1);
        self.rtt.update(sample);
        self.unconfirmed.drain(..=position);
        Some(sample)
    }
}
