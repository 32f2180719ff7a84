//! A rate limiter for callers with a passphrase, which the draft does not have.
//!
//! Each costs a PBKDF2 run of up to a millisecond (draft-sharabayko-srt, section 6.1.4, "Key
//! Encrypting Key (KEK)"). Callers beyond the rate are ignored, and repeat their request.

use std::{
    collections::VecDeque,
    net::IpAddr,
    time::{Duration, Instant},
};

/// This many may come at once. An address that was among the latest gets half of that, which keeps
/// the other half free for newcomers during a flood.
const BURST: u32 = 32;

#[derive(Debug)]
pub(super) struct DerivationLimiter {
    interval: Duration,
    /// When those so far would be done, at one each `interval`.
    done_at: Option<Instant>,
    latest: VecDeque<IpAddr>,
}

impl DerivationLimiter {
    pub(super) fn new(per_second: u32) -> Self {
        let interval = Duration::from_secs(1) / per_second.max(1);
        Self { interval, done_at: None, latest: VecDeque::new() }
    }

    pub(super) fn allow(&mut self, now: Instant, caller: IpAddr) -> bool {
        // One IPv6 host has a whole /64.
        let caller = match caller {
            IpAddr::V6(ip) => IpAddr::V6((ip.to_bits() >> 64 << 64).into()),
            ip => ip,
        };
        let burst = if self.latest.contains(&caller) { BURST / 2 } else { BURST };
        let start = self.done_at.map_or(now, |done| done.max(now));
        if start > now + self.interval * (burst - 1) {
            return false;
        }
        self.done_at = Some(start + self.interval);
        self.latest.truncate(BURST as usize - 1);
        self.latest.push_front(caller);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_from_one_host_keeps_to_the_rate_and_keeps_nobody_else_out() {
        let (start, mut derivations) = (Instant::now(), DerivationLimiter::new(250));
        let mut allowed = 0;
        for tick in 0..10_000u16 {
            let now = start + Duration::from_micros(100) * tick.into();
            allowed +=
                u32::from(derivations.allow(now, [0x2001, 0xdb8, 0, 0, 0, 0, 0, tick].into()));
            if tick % 100 == 99 {
                assert!(derivations.allow(now, [192, 0, 2, (tick / 100) as u8].into()));
                allowed += 1;
            }
        }
        assert!((250..=250 + BURST).contains(&allowed), "{allowed}");
    }
}
