//! SYN cookies. Draft section 4.3.1.1, "The Induction Phase". We add a secret key to the address
//! and the minute that the draft makes them from.

use std::{
    fmt,
    hash::{Hash, Hasher},
    net::SocketAddr,
    time::Instant,
};

use siphasher::sip::SipHasher24;

/// Makes SYN cookies: proof that a caller can receive at its address, with no state kept for it.
///
/// libsrt's cookie is an unkeyed hash that anyone can compute. Ours is keyed, and good for one to
/// two minutes.
pub(crate) struct SynCookies {
    key: [u8; 16],
    /// The first time seen; minutes count from here.
    epoch: Option<Instant>,
}

impl SynCookies {
    pub(crate) fn new(key: [u8; 16]) -> Self {
        Self { key, epoch: None }
    }

    pub(crate) fn issue(&mut self, now: Instant, caller: SocketAddr) -> u32 {
        let minute = self.minute(now);
        self.cookie(minute, caller)
    }

    pub(crate) fn verify(&mut self, now: Instant, caller: SocketAddr, cookie: u32) -> bool {
        let minute = self.minute(now);
        [minute, minute.saturating_sub(1)]
            .into_iter()
            .any(|minute| self.cookie(minute, caller) == cookie)
    }

    fn minute(&mut self, now: Instant) -> u64 {
        now.saturating_duration_since(*self.epoch.get_or_insert(now)).as_secs() / 60
    }

    fn cookie(&self, minute: u64, caller: SocketAddr) -> u32 {
        let mut hasher = SipHasher24::new_with_key(&self.key);
        (minute, caller.ip(), caller.port()).hash(&mut hasher);
        // Zero means "no cookie" to some callers.
        (hasher.finish() as u32).max(1)
    }
}

impl fmt::Debug for SynCookies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SynCookies").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_cookie_holds_for_one_address_one_key_and_two_minutes() {
        let (start, caller) = (Instant::now(), "127.0.0.1:5000".parse().unwrap());
        let mut jar = SynCookies::new([1; 16]);
        let cookie = jar.issue(start, caller);

        assert!(jar.verify(start + Duration::from_secs(119), caller, cookie));
        assert!(!jar.verify(start + Duration::from_secs(120), caller, cookie));
        assert!(!jar.verify(start, "127.0.0.1:5001".parse().unwrap(), cookie));
        assert!(!jar.verify(start, "127.0.0.2:5000".parse().unwrap(), cookie));
        assert!(!SynCookies::new([2; 16]).verify(start, caller, cookie));
    }
}
