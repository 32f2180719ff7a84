//! Finds the two ends of a caller's link, anew each time that its group dials it.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    pin::Pin,
    sync::Arc,
    time::Duration,
};

use tokio::{sync::Mutex, time::timeout};

use super::link_address::LinkAddress;
use crate::{Endpoint, LinkConfig, group::Plan};

/// How long a link that has an address waits for a newer one. The resolver may be behind the very
/// network that has failed.
const LOOKUP_WAIT: Duration = Duration::from_millis(500);

type Lookup = Pin<Box<dyn Future<Output = io::Result<Vec<SocketAddr>>> + Send>>;

/// Where a link goes.
#[derive(Clone, Copy)]
pub(super) enum Remote {
    /// To an address of its host.
    Host,
    /// The same, and this one has just been looked up.
    Resolved(SocketAddr),
    /// To the address that the application chose.
    Fixed(SocketAddr),
}

pub(super) struct LinkPlan {
    link: LinkAddress,
    remote: Remote,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The host's addresses. The first is the one to call.
    remotes: Vec<SocketAddr>,
    /// The one to go back to whenever it is listed and has a route. The others may be other machines,
    /// where the group is unknown.
    preferred: Option<SocketAddr>,
    /// One that took too long for the last dial, and may serve the next.
    lookup: Option<Lookup>,
    /// The endpoint, and the address that was asked for.
    bound: Option<(SocketAddr, Endpoint)>,
}

impl LinkPlan {
    pub(super) fn new(link: &LinkAddress, remote: Remote) -> Arc<Self> {
        Arc::new(Self { link: link.clone(), remote, known: Mutex::default() })
    }

    /// The host's addresses, if they have been found, with the one that was called first.
    pub(super) fn remotes(&self) -> Vec<SocketAddr> {
        self.known.try_lock().map(|known| known.remotes.clone()).unwrap_or_default()
    }

    async fn resolve(&self, known: &mut Known) -> io::Result<SocketAddr> {
        let last = known.remotes.first().copied();
        if let (Remote::Fixed(remote), _) | (Remote::Resolved(remote), None) = (self.remote, last) {
            (known.remotes, known.preferred) = (vec![remote], Some(remote));
            return Ok(remote);
        }
        let mut lookup = known.lookup.take().unwrap_or_else(|| {
            let host_port = self.link.host_port.clone();
            Box::pin(async move { host_port.resolve().await })
        });
        let mut found = match last {
            None => lookup.await?,
            Some(last) => match timeout(LOOKUP_WAIT, &mut lookup).await {
                Ok(Ok(found)) => found,
                Ok(Err(error)) => {
                    tracing::debug!(%error, %last, "a link calls its host's last known address");
                    return Ok(last);
                }
                Err(_) => {
                    known.lookup = Some(lookup);
                    return Ok(last);
                }
            },
        };
        found.sort_by_key(|&remote| Some(remote) != known.preferred);
        known.preferred = Some(found[0]);
        if found.len() > 1 {
            for at in 0..found.len() {
                if self.link.check_route(found[at]).await.is_ok() {
                    found[..=at].rotate_right(1);
                    break;
                }
            }
        }
        known.remotes = found;
        Ok(known.remotes[0])
    }

    /// A socket outlasts the loss of its address, so it is kept unless another address is wanted. One
    /// that is bound to a device does not: the device may have come back under another index.
    async fn bind(&self, known: &mut Known, remote: SocketAddr) -> io::Result<Endpoint> {
        let local = match (self.link.local_to_call(remote, 0).await, &known.bound) {
            (_, Some((_, endpoint))) if endpoint.port_for(remote).is_shut_down() => {
                return Ok(endpoint.clone());
            }
            (Err(_), Some((local, _))) => *local,
            (local, _) => local?,
        };
        let kept = known.bound.take().filter(|(bound, _)| *bound == local).map(|(_, it)| it);
        let endpoint = match kept {
            Some(kept) if self.link.socket.device.is_none() => kept,
            Some(kept) => self.link.socket.bind(local, Endpoint::builder()).unwrap_or(kept),
            None => self.link.socket.bind(local, Endpoint::builder())?,
        };
        known.bound = Some((local, endpoint.clone()));
        Ok(endpoint)
    }
}

impl Plan for Arc<LinkPlan> {
    const IS_FIXED: bool = false;

    async fn locate(&self) -> io::Result<LinkConfig> {
        let mut known = self.known.lock().await;
        let located = async {
            let remote = self.resolve(&mut known).await?;
            let endpoint = self.bind(&mut known, remote).await?;
            Ok(LinkConfig::new(remote).with_weight(self.link.weight).with_endpoint(endpoint))
        };
        located.await.map_err(|error| self.link.blame(&error))
    }

    fn outline(&self) -> (SocketAddr, u16) {
        let remote = match self.remote {
            Remote::Resolved(remote) | Remote::Fixed(remote) => remote,
            Remote::Host => self.remotes().first().copied().unwrap_or_else(|| {
                let (host, port) = (self.link.host_port.host(), self.link.host_port.port());
                SocketAddr::new(host.parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into()), port)
            }),
        };
        (remote, self.link.weight)
    }
}
