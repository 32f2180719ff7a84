//! The behaviour's settings.

use std::{fmt, sync::Arc, time::Duration};

use closecode::{CloseCode, CodeRegistry};
use libp2p_swarm::ConnectionDenied;

use super::{denial::Hook, redial::RedialPolicy};

const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
const DEFAULT_MAX_CLOSING: usize = 1024;
const DEFAULT_MAX_EVENTS: usize = 4096;
const DEFAULT_HISTORY: usize = 1024;

/// The settings of a [`Behaviour`](crate::Behaviour).
#[derive(Clone)]
pub struct Config {
    pub(crate) codes: Option<CodeRegistry>,
    pub(crate) is_strict: bool,
    pub(crate) rejects_unread: bool,
    pub(crate) cancels_duplicates: bool,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) max_closing: usize,
    pub(crate) max_events: usize,
    pub(crate) history: usize,
    pub(crate) denial_hook: Option<Hook>,
    pub(crate) redial: Option<RedialPolicy>,
}

impl Config {
    /// The application's own codes. Their names are then in records, logs and metrics, the
    /// [`RedialPolicy`] follows their advice, and resets are counted by protocol too.
    ///
    /// ```
    /// closecode_libp2p::codes! {
    ///     fn chain_codes();
    ///     close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
    /// }
    ///
    /// let config = closecode_libp2p::Config::default().with_codes(chain_codes()?);
    /// # Ok::<(), closecode_libp2p::closecode::RegistryError>(())
    /// ```
    #[must_use]
    pub fn with_codes(mut self, codes: CodeRegistry) -> Self {
        self.codes = Some(codes);
        self
    }

    /// Makes a stream that is dropped before it is closed an error for its reader. The default is
    /// `false`: as in stock libp2p, the reader gets end-of-file, which some protocols rely on.
    ///
    /// When strict, a stream that this node drops is reset with `NONE`, and one that the peer drops
    /// is an error here wherever the wire shows the difference.
    #[must_use]
    pub fn with_strict_streams(mut self, strict: bool) -> Self {
        self.is_strict = strict;
        self
    }

    /// Resets with `REJECTED` an inbound stream that its protocol drops without having tried to read,
    /// write or close it, as request-response does beyond its limit on concurrent streams.
    ///
    /// The default is `false`: the opener gets end-of-file, which it may take for an empty answer.
    #[must_use]
    pub fn with_reject_unread_streams(mut self, reject: bool) -> Self {
        self.rejects_unread = reject;
        self
    }

    /// Sends `DIAL_CANCELED` when the stock limit on connections per peer denies one while another to
    /// that peer is open, which tells the peer to use that one.
    ///
    /// The peer may have no such connection: it has restarted, or two dials crossed and each end denied
    /// one. So set this at both ends. It also makes the [`RedialPolicy`] back off and redial when a dial
    /// is canceled and no other connection is left.
    ///
    /// The default is `false`: it reads `RESOURCE_ALLOCATION_FAILED`, as for the other limits.
    #[must_use]
    pub fn with_cancel_duplicate_connections(mut self, cancel: bool) -> Self {
        self.cancels_duplicates = cancel;
        self
    }

    /// How long [`Handle::shutdown`](crate::Handle::shutdown) waits for written data to be
    /// delivered. The default is 2 s.
    #[must_use]
    pub fn with_shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.shutdown_timeout = timeout;
        self
    }

    /// The most connections that may wait for their peer while they close. The default is 1024.
    ///
    /// The swarm's limits no longer count a closing connection, and its peer can hold it until the
    /// deadline. One more is aborted: its code is sent if that takes no waiting, and its unsent data
    /// is given up. Closes with `SHUTDOWN` are exempt.
    #[must_use]
    pub fn with_max_closing(mut self, connections: usize) -> Self {
        self.max_closing = connections;
        self
    }

    /// The most events that wait for the swarm. Beyond it, the oldest is dropped with a warning. The
    /// default is 4096, which only a stuck connection handler lets pile up.
    #[must_use]
    pub fn with_max_events(mut self, events: usize) -> Self {
        self.max_events = events;
        self
    }

    /// How many ended connections [`Handle::reason`](crate::Handle::reason) remembers. The default
    /// is 1024.
    #[must_use]
    pub fn with_close_history(mut self, connections: usize) -> Self {
        self.history = connections;
        self
    }

    /// Chooses the code for connections that the application's own behaviours deny.
    ///
    /// The hook sees every denial. If it returns `None`, the stock lists give `GATED`, the stock
    /// limits `RESOURCE_ALLOCATION_FAILED`, a cause that is or holds a [`CloseInfo`](crate::CloseInfo)
    /// its code and message, and anything else `REJECTED`.
    ///
    /// ```
    /// use closecode_libp2p::{CloseCode, Config};
    ///
    /// #[derive(Debug, thiserror::Error)]
    /// #[error("the peer's score is too low")]
    /// struct LowScore;
    ///
    /// let config = Config::default()
    ///     .with_denial_code(|cause| cause.downcast_ref::<LowScore>().map(|_| CloseCode::GATED));
    /// ```
    #[must_use]
    pub fn with_denial_code(
        self,
        hook: impl Fn(&ConnectionDenied) -> Option<CloseCode> + Send + Sync + 'static,
    ) -> Self {
        self.with_denial_reason(move |cause| Some((hook(cause)?, String::new())))
    }

    /// Like [`with_denial_code`](Self::with_denial_code), with a message for the peer. There is one hook,
    /// so each replaces the other's.
    #[must_use]
    pub fn with_denial_reason(
        mut self,
        hook: impl Fn(&ConnectionDenied) -> Option<(CloseCode, String)> + Send + Sync + 'static,
    ) -> Self {
        self.denial_hook = Some(Arc::new(hook));
        self
    }

    /// Follows the advice in peers' codes when dialing. By default, dials are left alone.
    #[must_use]
    pub fn with_redial(mut self, policy: RedialPolicy) -> Self {
        self.redial = Some(policy);
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            codes: None,
            is_strict: false,
            rejects_unread: false,
            cancels_duplicates: false,
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            max_closing: DEFAULT_MAX_CLOSING,
            max_events: DEFAULT_MAX_EVENTS,
            history: DEFAULT_HISTORY,
            denial_hook: None,
            redial: None,
        }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("codes", &self.codes)
            .field("strict_streams", &self.is_strict)
            .field("reject_unread_streams", &self.rejects_unread)
            .field("cancel_duplicate_connections", &self.cancels_duplicates)
            .field("shutdown_timeout", &self.shutdown_timeout)
            .field("max_closing", &self.max_closing)
            .field("max_events", &self.max_events)
            .field("history", &self.history)
            .field("redial", &self.redial)
            .finish_non_exhaustive()
    }
}
