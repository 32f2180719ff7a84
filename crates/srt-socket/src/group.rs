//! Where a caller's links go: from what the application gave to bound ports and resolved addresses.

use std::{io, net::SocketAddr, sync::Arc};

use srt_proto::{CloseNotice, Config, GroupKind};

pub(crate) use crate::bonding::MAX_LINKS;
use crate::{
    Endpoint, Error, LinkId,
    bonding::{Dialer, Group, Target, Task, too_many_links},
    error::invalid_input,
    now,
};

/// Where one link of a group goes. A bare address is one too.
#[derive(Clone, Debug)]
#[must_use]
pub struct LinkConfig {
    remote: SocketAddr,
    weight: u16,
    endpoint: Option<Endpoint>,
}

impl LinkConfig {
    /// A link to the listener at `remote`, with weight 0 and from a port of its own.
    pub fn new(remote: SocketAddr) -> Self {
        Self { remote, weight: 0, endpoint: None }
    }

    /// A backup group prefers the link with the greatest weight, in both directions. Default: 0.
    pub fn with_weight(mut self, weight: u16) -> Self {
        self.weight = weight;
        self
    }

    /// Calls from this endpoint. Binding each to another local address sends the links over
    /// different networks. Default: one on a port of the system's choosing.
    pub fn with_endpoint(mut self, endpoint: Endpoint) -> Self {
        self.endpoint = Some(endpoint);
        self
    }

    pub(crate) fn add_to(self, group: &Arc<Group>) -> Result<LinkId, Error> {
        let weight = self.weight;
        let (_, target) = self.bind()?;
        group.add_link(target.remote, weight, Dialer::Resolved(target))
    }

    fn bind(self) -> io::Result<(Endpoint, Target)> {
        let endpoint = self.endpoint.map_or_else(|| Endpoint::for_calling(self.remote), Ok)?;
        let target =
            Target { remote: endpoint.reachable(self.remote)?, port: endpoint.port.clone() };
        Ok((endpoint, target))
    }
}

impl From<SocketAddr> for LinkConfig {
    fn from(remote: SocketAddr) -> Self {
        Self::new(remote)
    }
}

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

async fn resolve(plan: &impl Plan) -> io::Result<(Endpoint, Target)> {
    let target = plan.locate().await.and_then(LinkConfig::bind);
    target.inspect_err(|error| tracing::debug!(%error, "a link cannot be called"))
}

/// Makes a group and begins to call its links. Returns it with the endpoint of its first link.
pub(crate) async fn dial(
    kind: GroupKind,
    plans: Vec<impl Plan>,
    config: Config,
) -> Result<(Endpoint, Arc<Group>), Error> {
    if plans.len() > MAX_LINKS {
        return Err(too_many_links());
    }
    let (mut targets, mut first_failure) = (Vec::new(), None);
    for plan in &plans {
        targets.push(match resolve(plan).await {
            Ok(target) => Some(target),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                return Err(error.into());
            }
            Err(error) => {
                first_failure.get_or_insert(error);
                None
            }
        });
    }
    let Some(first) = targets.iter().flatten().next() else {
        let no_link = || invalid_input("a group needs at least one link");
        return Err(first_failure.map_or_else(no_link, Error::Io));
    };
    let endpoint = first.0.clone();
    let engine = srt_proto::Group::new(now(), &mut endpoint.port.router().engine, kind, config)?;
    let group = Group::new(engine, true);
    let added = plans.into_iter().zip(targets).try_for_each(|(plan, target)| {
        let (remote, weight) = plan.outline();
        let dialer =
            target.map_or_else(|| unresolved(plan), |(_, target)| Dialer::Resolved(target));
        group.add_link(remote, weight, dialer).map(drop)
    });
    // The task comes last, so that the group cannot fail before it has all its links.
    tokio::spawn(Task::new(group.clone()).run());
    added.inspect_err(|_| endpoint.port.discard(&group.socket, CloseNotice::unstated()))?;
    Ok((endpoint, group))
}

fn unresolved(plan: impl Plan) -> Dialer {
    let plan = Arc::new(plan);
    Dialer::Unresolved(Box::new(move || {
        let plan = plan.clone();
        Box::pin(async move { Ok(resolve(&*plan).await?.1) })
    }))
}
