//! The tokio runtime for this crate's sockets, timers and tasks.
//!
//! The swarm and its tasks may be polled anywhere. Where no runtime is current, async-compat's
//! background thread stands in.

use async_compat::CompatExt;
use futures::FutureExt;
use tokio::runtime::Handle;

/// Runs `work` inside a runtime's context.
pub(crate) fn enter<T>(work: impl FnOnce() -> T) -> T {
    let current = async { Handle::current() }.compat().now_or_never();
    let _context = current.as_ref().map(Handle::enter);
    work()
}
