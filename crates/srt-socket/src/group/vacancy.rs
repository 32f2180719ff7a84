//! Links that cannot be called yet, because a name does not resolve or an address cannot be bound.

use std::{io, net::SocketAddr, sync::Weak, time::Duration};

use srt_proto::{ConnectError, LinkState, Stats};

use super::{Bond, LinkConfig, LinkId, LinkInfo, slot::Target};

const RETRY_DELAY: Duration = Duration::from_secs(2);

/// A link as the application gave it, whose two ends have yet to be found.
pub(crate) trait Plan: Send + Sync + 'static {
    fn locate(&self) -> impl Future<Output = io::Result<LinkConfig>> + Send;

    /// The peer's address as far as it is known, and the weight.
    fn outline(&self) -> (SocketAddr, u16);
}

impl Plan for LinkConfig {
    async fn locate(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn outline(&self) -> (SocketAddr, u16) {
        (self.remote, self.weight)
    }
}

pub(super) async fn target(plan: &impl Plan) -> io::Result<Target> {
    let target = plan.locate().await.and_then(LinkConfig::resolve);
    target.inspect_err(|error| tracing::debug!(%error, "a link cannot be called"))
}

/// What the application sees of the link meanwhile.
pub(super) fn info(id: LinkId, (remote_addr, weight): (SocketAddr, u16)) -> LinkInfo {
    LinkInfo {
        id,
        remote_addr,
        weight,
        state: LinkState::Down,
        stats: Stats::default(),
        close_record: None,
        connect_error: Some(ConnectError::Unreachable),
    }
}

/// Tries until the link has been called, or it or its group has been closed.
pub(super) async fn fill(bond: Weak<Bond>, id: LinkId, plan: impl Plan) {
    loop {
        tokio::time::sleep(RETRY_DELAY).await;
        if !bond.upgrade().is_some_and(|bond| bond.is_vacant(id)) {
            return;
        }
        if let (Ok(target), Some(bond)) = (target(&plan).await, bond.upgrade()) {
            bond.fill(id, target);
        }
    }
}
