//! Where a caller's links go: from what the application gave to bound ports and resolved addresses.

use std::{future::poll_fn, io, net::SocketAddr, pin::Pin, sync::Arc, task::Poll};

use srt_proto::{CloseNotice, Config, GroupKind};

pub(crate) use crate::bonding::MAX_LINKS;
use crate::{
    Endpoint, Error, LinkId,
    bonding::{Dialer, Group, Target, Task, too_many_links},
    error::invalid_input,
    multiplexer::Multiplexer,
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
        group.add_link(
            target.remote,
            weight,
            Poll::Ready(Some(target.clone())),
            Dialer::Fixed(target),
        )
    }

    fn bind(self) -> io::Result<(Endpoint, Target)> {
        let endpoint = self.endpoint.map_or_else(|| Endpoint::for_calling(self.remote), Ok)?;
        let remote = endpoint.reachable(self.remote)?;
        let target = Target { remote, port: endpoint.port_for(remote).clone() };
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
    /// Once found, its ends never change.
    const IS_FIXED: bool;

    fn locate(&self) -> impl Future<Output = io::Result<LinkConfig>> + Send;

    /// The peer's address as far as it is known, and the weight.
    fn outline(&self) -> (SocketAddr, u16);
}

impl Plan for LinkConfig {
    const IS_FIXED: bool = true;

    async fn locate(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn outline(&self) -> (SocketAddr, u16) {
        (self.remote, self.weight)
    }
}

type Search = Pin<Box<dyn Future<Output = io::Result<(Endpoint, Target)>> + Send>>;

fn search(plan: &Arc<impl Plan>) -> Search {
    let plan = plan.clone();
    Box::pin(async move {
        let target = plan.locate().await.and_then(LinkConfig::bind);
        target.inspect_err(|error| tracing::debug!(%error, "a link cannot be called"))
    })
}

/// How far the first search for a link's ends has come.
enum Progress {
    Searching(Search),
    Found(Endpoint, Target),
    Failed(io::Error),
}

/// Searches for all links at once, until one is found or none is left.
async fn find_any(plans: &[Arc<impl Plan>]) -> Vec<Progress> {
    let mut links: Vec<_> = plans.iter().map(|plan| Progress::Searching(search(plan))).collect();
    poll_fn(|cx| {
        for link in &mut links {
            if let Progress::Searching(search) = link
                && let Poll::Ready(found) = search.as_mut().poll(cx)
            {
                *link = found.map_or_else(Progress::Failed, |(from, to)| Progress::Found(from, to));
            }
        }
        let is_over = links.iter().any(|link| matches!(link, Progress::Found(..)))
            || links.iter().all(|link| matches!(link, Progress::Failed(_)));
        if is_over { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    links
}

/// Makes a group and begins to call its links. Returns it with the endpoint and the worker of the
/// first link that was found.
pub(crate) async fn dial(
    kind: GroupKind,
    plans: Vec<impl Plan>,
    config: Config,
) -> Result<(Endpoint, Arc<Multiplexer>, Arc<Group>), Error> {
    if plans.len() > MAX_LINKS {
        return Err(too_many_links());
    }
    let plans: Vec<_> = plans.into_iter().map(Arc::new).collect();
    let links = find_any(&plans).await;
    let first = links.iter().find_map(|link| match link {
        Progress::Found(endpoint, target) => Some((endpoint.clone(), target.port.0.clone())),
        _ => None,
    });
    let invalid = links.iter().position(
        |link| matches!(link, Progress::Failed(error) if error.kind() == io::ErrorKind::InvalidInput),
    );
    let (Some((endpoint, port)), None) = (first, invalid) else {
        return Err(match links.into_iter().nth(invalid.unwrap_or(0)) {
            Some(Progress::Failed(error)) => error.into(),
            _ => invalid_input("a group needs at least one link"),
        });
    };
    let engine = srt_proto::Group::new(now(), &mut port.router().engine, kind, config)?;
    let group = Group::new(engine, true);
    let added = plans.into_iter().zip(links).try_for_each(|(plan, link)| add(&group, plan, link));
    // The task comes last, so that the group cannot fail before it has all its links.
    tokio::spawn(Task::new(group.clone()).run());
    added.inspect_err(|_| port.discard(&group.socket, CloseNotice::unstated()))?;
    Ok((endpoint, port, group))
}

fn add<P: Plan>(group: &Arc<Group>, plan: Arc<P>, progress: Progress) -> Result<(), Error> {
    let (remote, weight) = plan.outline();
    let (first, mut begun) = match progress {
        Progress::Searching(search) => (Poll::Pending, Some(search)),
        Progress::Found(_, target) => (Poll::Ready(Some(target)), None),
        Progress::Failed(_) => (Poll::Ready(None), None),
    };
    let dialer = match &first {
        Poll::Ready(Some(target)) if P::IS_FIXED => Dialer::Fixed(target.clone()),
        _ => Dialer::Locate(Box::new(move || {
            let search = begun.take().unwrap_or_else(|| search(&plan));
            Box::pin(async move { Ok(search.await?.1) })
        })),
    };
    group.add_link(remote, weight, first, dialer).map(drop)
}
