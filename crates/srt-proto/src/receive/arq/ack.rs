//! When to send a full or a light ACK, and the RTT that its ACKACK measures.
//!
//! See draft-sharabayko-srt, sections 4.8.1, "Packet Acknowledgement (ACKs, ACKACKs)", and 4.10,
//! "Round-Trip Time Estimation". The draft has a full ACK every 10 ms and a light one every 64
//! packets. We send none without news, delay them by up to 40 ms in a live stream that has the time,
//! and otherwise send a light one every 16 packets. During libsrt's slow start on a short path, a
//! full one precedes it.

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

#[derive(Debug, PartialEq, Eq)]
pub(super) enum AckKind {
    Light,
    Full { number: u32, next: u64 },
}

#[derive(Debug)]
pub(super) struct AckSchedule {
    /// A window that has opened by this many packets is announced at once.
    window_update_step: u64,
    /// As of the last full ACK, or the handshake.
    announced: AckState,
    /// When the last scheduled full ACK was sent.
    announced_at: Instant,
    /// As of the last ACK of either kind.
    acknowledged: u64,
    last_number: u32,
    /// Numbers and sending times of the full ACKs that await their ACKACK, oldest first.
    unconfirmed: VecDeque<(u32, Instant)>,
    retransmissions: u32,
    /// The latency, if ACKs may be delayed: the sender needs them neither to pace nor to retransmit.
    pub(super) delayed_ack_latency: Option<Duration>,
    /// libsrt's FileCC leaves slow start when it has sent about a flow window. 0 in live mode.
    slow_start_end: u64,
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
        has_file_cc: bool,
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
            slow_start_end: if has_file_cc { window } else { 0 },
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
        if is_routine && self.is_slow_start_on_short_path() {
            (self.acknowledged, self.light_wanted) = (state.next - 1, true);
            return Some(self.announce(now, AckState { next: self.acknowledged, ..state }));
        }
        let light_due =
            (std::mem::take(&mut self.light_wanted) && unacknowledged > 0) || is_routine;
        let kind = if self.deadline(state).is_some_and(|due| due <= now) {
            self.announced_at = now;
            self.announce(now, state)
        } else if light_due {
            AckKind::Light
        } else {
            return None;
        };
        self.acknowledged = state.next;
        Some(kind)
    }

    /// Here libsrt's sender needs a full ACK before each light one, for all but the newest packet:
    ///
    /// - Its pace after slow start is an average of the rates in full ACKs, which begins near 0 and
    ///   weighs each by 1/8. With one every 10 ms, it would settle at half of a fast link's rate.
    /// - A caller can discard its first ACK, and an ACK can wake the sending thread before it opens the
    ///   window. Unless a later one acknowledges more, the sender then waits for over 300 ms.
    fn is_slow_start_on_short_path(&self) -> bool {
        // The first ACK is what measures the path, so until then it may be short.
        self.acknowledged < self.slow_start_end
            && self.rtt.measured().map_or(self.acknowledged == 0, |rtt| rtt < ACK_INTERVAL)
    }

    fn announce(&mut self, now: Instant, state: AckState) -> AckKind {
        self.retransmissions =
            if state == self.announced { self.retransmissions.saturating_add(1) } else { 0 };
        (self.announced, self.full_wanted) = (state, false);
        // The field is signed, and 0 marks a light ACK.
        self.last_number = self.last_number % i32::MAX as u32 + 1;
        if self.unconfirmed.len() == MAX_UNCONFIRMED {
            self.unconfirmed.pop_front();
        }
        self.unconfirmed.push_back((self.last_number, now));
        AckKind::Full { number: self.last_number, next: state.next }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::ms;

    const WINDOW: u64 = 8192;

    fn schedule(now: Instant, rtt: Option<Duration>, has_file_cc: bool) -> AckSchedule {
        let mut estimate = Rtt::UNMEASURED;
        rtt.into_iter().for_each(|sample| estimate.update(sample));
        AckSchedule::new(now, WINDOW, estimate, None, has_file_cc)
    }

    /// The ACKs that go out when the packets before `next` have come.
    fn acks(schedule: &mut AckSchedule, now: Instant, next: u64) -> Vec<AckKind> {
        std::iter::from_fn(|| schedule.poll(now, AckState { next, limit: next + WINDOW })).collect()
    }

    fn full(number: u32, next: u64) -> AckKind {
        AckKind::Full { number, next }
    }

    #[test]
    fn a_first_window_that_comes_at_once_gets_two_acks() {
        let now = Instant::now();
        assert_eq!(acks(&mut schedule(now, None, true), now, 16), [full(1, 15), full(2, 16)]);
    }

    #[test]
    fn in_slow_start_a_full_ack_precedes_the_light_one_and_delays_nothing() {
        let now = Instant::now();
        let mut schedule = schedule(now, Some(ms(1)), true);
        assert_eq!(acks(&mut schedule, now, 1), [full(1, 1)]);
        assert_eq!(acks(&mut schedule, now + ms(9), 17), [full(2, 16), AckKind::Light]);
        assert_eq!(acks(&mut schedule, now + ms(10), 17), [full(3, 17)]);
    }

    #[test]
    fn acks_stay_light_after_slow_start_on_other_paths_and_in_live_mode() {
        let now = Instant::now();
        for (rtt, has_file_cc, before) in [
            (Some(ms(1)), true, WINDOW),
            (Some(ms(10)), true, 1),
            (None, true, 1),
            (Some(ms(1)), false, 1),
        ] {
            let mut schedule = schedule(now, rtt, has_file_cc);
            acks(&mut schedule, now, before);
            assert_eq!(acks(&mut schedule, now, before + 16), [AckKind::Light], "{rtt:?}");
        }
    }
}
