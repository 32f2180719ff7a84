//! When to acknowledge.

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
pub(super) struct Progress {
    /// The first packet that has not come.
    pub(super) next: u64,
    /// There is room for packets before this one.
    pub(super) limit: u64,
}

pub(super) enum AckKind {
    Light,
    Full { number: u32 },
}

#[derive(Debug)]
pub(super) struct AckSchedule {
    /// Room that has grown by this many packets is announced at once.
    big_step: u64,
    /// As of the last full ACK, or the handshake.
    announced: Progress,
    announced_at: Instant,
    /// As of the last ACK of either kind.
    told_next: u64,
    last_number: u32,
    /// Numbers and sending times of the full ACKs that await their ACKACK, oldest first.
    unconfirmed: VecDeque<(u32, Instant)>,
    repeats: u32,
    /// The latency, if the sender needs ACKs for neither its pace nor its repairs.
    pub(super) leisure: Option<Duration>,
    light_wanted: bool,
    full_wanted: bool,
    rtt: Rtt,
}

impl AckSchedule {
    pub(super) fn new(now: Instant, window: u64, rtt: Rtt, leisure: Option<Duration>) -> Self {
        Self {
            big_step: window / 4,
            announced: Progress { next: 0, limit: window },
            announced_at: now.checked_sub(KEEPALIVE_INTERVAL).unwrap_or(now),
            told_next: 0,
            last_number: 0,
            unconfirmed: VecDeque::new(),
            repeats: 0,
            leisure,
            light_wanted: false,
            full_wanted: false,
            rtt,
        }
    }

    /// ACK to ACKACK.
    pub(super) fn rtt(&self) -> &Rtt {
        &self.rtt
    }

    /// Tells of any progress without delay.
    pub(super) fn request_light(&mut self) {
        self.light_wanted = true;
    }

    /// Repeats the whole state at the next turn, because the sender seems not to know it.
    pub(super) fn request_full(&mut self) {
        self.full_wanted = true;
    }

    /// When the next full ACK is due.
    pub(super) fn deadline(&self, progress: Progress) -> Option<Instant> {
        let Progress { next, limit } = self.announced;
        let new_room = progress.limit.saturating_sub(limit);
        let sender_is_short_of_room = limit - next < self.big_step;
        let wait = if new_room >= self.big_step {
            Duration::ZERO
        } else if self.full_wanted
            || (sender_is_short_of_room && (new_room > 0 || progress.next > next))
        {
            ACK_INTERVAL
        } else if progress.next > next {
            self.leisure.map_or(ACK_INTERVAL, |it| delayed_ack_interval(it, self.rtt.smoothed()))
        } else if !self.unconfirmed.is_empty() {
            backoff(self.rtt.upper_bound() + ACK_INTERVAL, self.repeats, KEEPALIVE_INTERVAL)
        } else {
            return None;
        };
        Some(self.announced_at + wait)
    }

    pub(super) fn poll(&mut self, now: Instant, progress: Progress) -> Option<AckKind> {
        let untold = progress.next - self.told_next;
        let is_routine = self.leisure.is_none() && untold >= LIGHT_ACK_PACKETS;
        let light_due = (std::mem::take(&mut self.light_wanted) && untold > 0) || is_routine;
        let kind = if self.deadline(progress).is_some_and(|due| due <= now) {
            AckKind::Full { number: self.announce(now, progress) }
        } else if light_due {
            AckKind::Light
        } else {
            return None;
        };
        self.told_next = progress.next;
        Some(kind)
    }

    fn announce(&mut self, now: Instant, progress: Progress) -> u32 {
        self.repeats = if progress == self.announced { self.repeats.saturating_add(1) } else { 0 };
        (self.announced, self.announced_at, self.full_wanted) = (progress, now, false);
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
