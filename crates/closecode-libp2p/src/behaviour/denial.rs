//! The code for a connection that a behaviour has denied.

use std::sync::Arc;

use closecode::{CloseCode, CloseInfo};
use libp2p_allow_block_list::{Blocked, NotAllowed};
use libp2p_connection_limits::Exceeded;
use libp2p_swarm::ConnectionDenied;

pub(crate) type Hook = Arc<dyn Fn(&ConnectionDenied) -> Option<(CloseCode, String)> + Send + Sync>;

/// The application's word on this very denial comes first, and then its settings.
pub(crate) fn reason(
    cause: &ConnectionDenied,
    hook: Option<&Hook>,
    configured: Option<CloseInfo>,
) -> CloseInfo {
    let chosen = hook.and_then(|hook| hook(cause));
    let chosen = chosen.map(|(code, message)| CloseInfo::local(code).with_message(message));
    let candidates = [chosen, CloseInfo::find(cause).cloned(), configured, stock_reason(cause)];
    let mut candidates = candidates.into_iter().flatten();
    let sendable = candidates.find(|info| {
        let checked = info.code().check_sendable();
        checked.inspect_err(|error| tracing::warn!(%error, "ignoring a denial's code")).is_ok()
    });
    // Of the codes for a refusal, this one claims the least, and does not keep the peer away.
    sendable.unwrap_or_else(|| CloseInfo::local(CloseCode::REJECTED))
}

pub(crate) fn known_reason(cause: &ConnectionDenied) -> Option<CloseInfo> {
    stock_reason(cause).or_else(|| CloseInfo::find(cause).cloned())
}

fn stock_reason(cause: &ConnectionDenied) -> Option<CloseInfo> {
    if is_by_limit(cause) {
        Some(CloseInfo::local(CloseCode::RESOURCE_ALLOCATION_FAILED))
    } else {
        is_by_list(cause).then(|| CloseInfo::local(CloseCode::GATED))
    }
}

fn is_by_limit(cause: &ConnectionDenied) -> bool {
    #[cfg(feature = "memory-connection-limits")]
    if cause.downcast_ref::<libp2p_memory_connection_limits::MemoryUsageLimitExceeded>().is_some() {
        return true;
    }
    cause.downcast_ref::<Exceeded>().is_some()
}

pub(crate) fn is_by_list(cause: &ConnectionDenied) -> bool {
    cause.downcast_ref::<Blocked>().is_some() || cause.downcast_ref::<NotAllowed>().is_some()
}
