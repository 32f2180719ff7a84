//! Sharing the process's file descriptors out, so that TCP callers cannot use them all up.

use crate::metrics;

/// For the listeners, the runtime, the standard streams and the clients of `--metrics`.
const RESERVED: usize = 64 + metrics::MAX_CLIENTS;
/// Closing connections, a node's closing connections, and a node's handshakes.
const SHARES: usize = 3;
const SMALLEST_SHARE: usize = 16;
pub(crate) const LARGEST_SHARE: usize = 1024;

pub(crate) struct Budget {
    /// The most sockets of each kind that `--max-connections` does not count.
    pub(crate) share: usize,
    pub(crate) warning: Option<String>,
}

impl Budget {
    /// Where no caller has a socket of its own.
    pub(crate) const UNLIMITED: Self = Self { share: LARGEST_SHARE, warning: None };

    /// Raises the soft limit as far as is needed and allowed.
    pub(crate) fn for_connections(connections: usize) -> Self {
        let with_shares_of = |share: usize| connections.saturating_add(RESERVED + SHARES * share);
        let (limit, needed) =
            (raise_limit(with_shares_of(LARGEST_SHARE)), with_shares_of(SMALLEST_SHARE));
        let share = limit.saturating_sub(with_shares_of(0)) / SHARES;
        let warning = (limit < needed).then(|| {
            format!(
                "{connections} connections need {needed} open files, and with {limit} a caller \
                 may have to wait; raise `ulimit -n`, or lower --max-connections"
            )
        });
        Self { share: share.clamp(SMALLEST_SHARE, LARGEST_SHARE), warning }
    }
}

/// Returns the limit that holds afterwards.
#[cfg(unix)]
fn raise_limit(wanted: usize) -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current: Some(soft), maximum } = getrlimit(Resource::Nofile) else {
        return wanted;
    };
    let raised = (wanted as u64).clamp(soft, maximum.unwrap_or(u64::MAX));
    let outcome = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
    outcome.map_or(soft, |()| raised).try_into().unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn raise_limit(wanted: usize) -> usize {
    wanted
}
