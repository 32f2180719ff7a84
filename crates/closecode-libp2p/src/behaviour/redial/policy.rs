//! The settings for redialing.

use std::time::Duration;

/// Keeps deadlines within what an `Instant` can hold.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// How to follow the advice in a peer's code. Turn it on with
/// [`Config::with_redial`](crate::Config::with_redial).
///
/// It acts when a peer closes its last connection to this node with an authenticated code:
///
/// | Advice | Dials to the peer, by any behaviour | If this node had dialed |
/// |---|---|---|
/// | back off | are denied during the delay | it dials that address again after the delay |
/// | do not retry | are denied for the [ban](Self::with_ban) | nothing more |
/// | use the other connection, [by an option](crate::Config::with_cancel_duplicate_connections) | as for back off, if this node had dialed | as for back off |
/// | any other | are left alone | nothing more |
///
/// A redial that fails is the next in the row, whatever the cause. A denied dial's
/// [reason](crate::Handle::reason) is the peer's. A dial that names no peer cannot be denied.
#[derive(Clone, Debug)]
pub struct RedialPolicy {
    first_delay: Duration,
    longest_delay: Duration,
    pub(super) max_attempts: u32,
    pub(super) ban: Duration,
    pub(super) max_peers: usize,
}

impl RedialPolicy {
    /// The delay starts at `first` and doubles up to `longest`. Each wait is a random time between
    /// half of the delay and all of it. The defaults are 2 s and 5 min.
    #[must_use]
    pub fn with_backoff(mut self, first: Duration, longest: Duration) -> Self {
        (self.first_delay, self.longest_delay) = (first, longest.min(LONGEST_WAIT));
        self
    }

    /// The most redials in a row. The default is 8. With 0, dials are only ever held back.
    ///
    /// A row is over once a connection has lasted a minute.
    #[must_use]
    pub fn with_max_attempts(mut self, attempts: u32) -> Self {
        self.max_attempts = attempts;
        self
    }

    /// How long dials are denied after "do not retry". The default is 1 h.
    #[must_use]
    pub fn with_ban(mut self, ban: Duration) -> Self {
        self.ban = ban.min(LONGEST_WAIT);
        self
    }

    /// The most peers to remember. The default is 1,024. Beyond it, the peer whose wait ends first
    /// is forgotten, and peers that this node never dialed go before the others.
    #[must_use]
    pub fn with_max_peers(mut self, peers: usize) -> Self {
        self.max_peers = peers;
        self
    }

    /// The wait before `attempt`, which counts from 1.
    pub(super) fn delay(&self, attempt: u32) -> Duration {
        let factor = 2u32.saturating_pow(attempt - 1);
        let delay = self.first_delay.saturating_mul(factor).min(self.longest_delay);
        delay.mul_f64(rand::random_range(0.5..=1.0))
    }
}

impl Default for RedialPolicy {
    fn default() -> Self {
        Self {
            first_delay: Duration::from_secs(2),
            longest_delay: Duration::from_secs(5 * 60),
            max_attempts: 8,
            ban: Duration::from_secs(60 * 60),
            max_peers: 1024,
        }
    }
}
