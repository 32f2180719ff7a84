use std::{fmt, time::Duration};

use closecode::CloseCode;
use libp2p_swarm::ConnectionDenied;

use crate::{RedialPolicy, denial::Hook};

const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// The settings of a [`Behaviour`](crate::Behaviour).
pub struct Config {
    pub(crate) is_strict: bool,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) denial_hook: Option<Hook>,
    pub(crate) redial: Option<RedialPolicy>,
}

impl Config {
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

    /// How long [`Handle::shutdown`](crate::Handle::shutdown) waits for written data to be
    /// delivered. The default is 2 s.
    #[must_use]
    pub fn with_shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.shutdown_timeout = timeout;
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
        mut self,
        hook: impl Fn(&ConnectionDenied) -> Option<CloseCode> + Send + Sync + 'static,
    ) -> Self {
        self.denial_hook = Some(Box::new(hook));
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
            is_strict: false,
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            denial_hook: None,
            redial: None,
        }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("strict_streams", &self.is_strict)
            .field("shutdown_timeout", &self.shutdown_timeout)
            .field("redial", &self.redial)
            .finish_non_exhaustive()
    }
}
