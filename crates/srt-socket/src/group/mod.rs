//! Connection groups: several links, read and written as one connection.

mod bond;
mod registry;
mod slot;
mod task;
mod vacancy;

use std::{fmt, io, net::SocketAddr, sync::Arc};

pub(crate) use bond::Bond;
pub(crate) use registry::Registry;
use srt_proto::{CloseNotice, CloseRecord, Config, ConnectError, GroupKind, LinkState, Stats};
pub(crate) use vacancy::Plan;

use crate::{Connection, Endpoint, Error, now};

pub(crate) const MAX_LINKS: usize = 16;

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

    fn resolve(self) -> io::Result<slot::Target> {
        let endpoint = self.endpoint.map_or_else(|| Endpoint::for_calling(self.remote), Ok)?;
        Ok(slot::Target { remote: endpoint.reachable(self.remote)?, weight: self.weight, endpoint })
    }
}

impl From<SocketAddr> for LinkConfig {
    fn from(remote: SocketAddr) -> Self {
        Self::new(remote)
    }
}

/// Names a link within its group. They are counted from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

impl LinkId {
    /// The number.
    pub const fn value(self) -> u64 {
        self.0
    }
}

impl fmt::Display for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// How one link of a group stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LinkInfo {
    /// A caller's link keeps it when it is called again. A listener sees a new link then.
    pub id: LinkId,
    /// The peer's address. Its IP is unspecified while a URL's name has not been resolved.
    pub remote_addr: SocketAddr,
    /// The weight that the caller gave it.
    pub weight: u16,
    /// What it is doing.
    pub state: LinkState,
    /// Its counters since it last connected.
    pub stats: Stats,
    /// Why it last ended, also if it has come back since.
    pub close_record: Option<CloseRecord>,
    /// Why the latest call failed, until one succeeds.
    pub connect_error: Option<ConnectError>,
}

fn invalid(problem: &str) -> Error {
    io::Error::new(io::ErrorKind::InvalidInput, problem).into()
}

fn too_many_links() -> Error {
    invalid(&format!("a group can have at most {MAX_LINKS} links"))
}

/// # Groups
///
/// A group sends one live stream over up to 16 links and delivers each message, and each packet of
/// user data, once. It ends when it is closed or its last link does, with the reason of the link
/// that was heard from last. A link that gets nothing through for the idle timeout, while another
/// does, is closed with `UNSTABLE`.
///
/// A listener hands out groups if its settings [accept them](Config::with_groups). It has to be kept
/// for as long as links are to join or come back.
impl Connection {
    /// Calls all `links`, and returns when the first has connected. For as long as the group lasts,
    /// a link that cannot be bound, cannot connect, times out or is unstable is tried again. Cancelling
    /// gives up the attempt and frees its ports.
    ///
    /// ```
    /// # use srt_socket::{Config, Connection, GroupKind, LinkConfig, Listener};
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let listener = Listener::bind("127.0.0.1:0".parse()?, Config::live().with_groups(true)?)?;
    /// # let (fibre, mobile) = (listener.local_addr(), listener.local_addr());
    ///
    /// let links = [LinkConfig::new(fibre).with_weight(1), LinkConfig::new(mobile)];
    /// let group = Connection::connect_group(GroupKind::Backup, links, Config::live()).await?;
    /// group.send(b"a frame").await?;
    ///
    /// let (accepted, mut frame) = (listener.accept().await?, Vec::new());
    /// accepted.recv(&mut frame).await?;
    /// assert_eq!(frame, b"a frame");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If every link fails, one of their errors, as for [`Endpoint::connect`]. [`Error::Config`] for settings
    /// that no group can have. [`Error::Io`] of kind `InvalidInput` for no link, more than 16, or one whose
    /// address could never be called.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub async fn connect_group(
        kind: GroupKind,
        links: impl IntoIterator<Item = impl Into<LinkConfig>>,
        config: Config,
    ) -> Result<Self, Error> {
        let links: Vec<LinkConfig> =
            links.into_iter().take(MAX_LINKS + 1).map(Into::into).collect();
        Self::connect_planned(kind, links, config).await
    }

    pub(crate) async fn connect_planned(
        kind: GroupKind,
        plans: Vec<impl Plan>,
        config: Config,
    ) -> Result<Self, Error> {
        if plans.len() > MAX_LINKS {
            return Err(too_many_links());
        }
        let (mut targets, mut first_failure) = (Vec::new(), None);
        for plan in &plans {
            targets.push(match vacancy::target(plan).await {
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
            let no_link = || invalid("a group needs at least one link");
            return Err(first_failure.map_or_else(no_link, Error::Io));
        };
        let endpoint = first.endpoint.clone();
        let bond = Bond::new(endpoint.shared().router().engine.new_group(now(), kind, config)?);
        // The task comes last, so that the group cannot fail before it has all its links.
        let added = plans.into_iter().zip(targets).try_for_each(|(plan, target)| {
            let Some(target) = target else {
                let id = bond.add_vacancy(plan.outline());
                tokio::spawn(vacancy::fill(Arc::downgrade(&bond), id, plan));
                return Ok(());
            };
            bond.add_target(target).map(drop)
        });
        let connection = Self::new(endpoint, bond.group.clone(), Some(bond.clone()));
        task::spawn(bond.clone(), None);
        added?;

        match bond.group.wait_for(|state| state.engine.handshake_result()).await {
            Ok(()) => Ok(connection),
            Err(error) => Err(bond.explain(error)),
        }
    }

    /// How it uses its links, if it is a group.
    pub fn group_kind(&self) -> Option<GroupKind> {
        self.link.lock().engine.group_kind()
    }

    /// Begins to call a further link, of a group that this end has called.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the link cannot be bound, and of kind `InvalidInput` if this is no such group or it has
    /// 16 links. [`Error::Connect`] once the group has ended.
    ///
    /// # Panics
    ///
    /// For a link without an endpoint, outside a tokio runtime that has I/O and time enabled.
    pub fn add_link(&self, link: impl Into<LinkConfig>) -> Result<LinkId, Error> {
        let bond = self.bond.as_ref().filter(|bond| bond.is_callers());
        let bond = bond.ok_or_else(|| invalid("only the caller of a group can add a link"))?;
        bond.add_target(link.into().resolve()?)
    }

    /// Ends one link at once and for good, and tells the peer why. The other links take over what
    /// it had not delivered. Returns false if the group has no such link.
    pub fn close_link(&self, id: LinkId, notice: CloseNotice) -> bool {
        self.bond.as_ref().is_some_and(|bond| bond.close_link(id, notice))
    }

    /// The links of a group, with those that have ended until their places are needed. One that is
    /// closed before it could be called leaves at once. Any other connection has none.
    pub fn links(&self) -> Vec<LinkInfo> {
        self.bond.as_ref().map_or_else(Vec::new, |bond| bond.links())
    }

    /// Waits until the [`links`](Self::links), their states or their reasons differ from `known`, and
    /// returns them. A state that has come and gone in between is not seen. On a connection that is
    /// no group, it waits for ever. Cancel-safe.
    pub async fn links_changed(&self, known: &[LinkInfo]) -> Vec<LinkInfo> {
        let Some(bond) = &self.bond else { return std::future::pending().await };
        loop {
            let (changed, links) = (bond.changed.notified(), bond.links());
            let key = |link: &LinkInfo| {
                let ended_at = link.close_record.as_ref().map(|record| record.time);
                (link.id, link.state, ended_at, link.connect_error)
            };
            if !links.iter().map(key).eq(known.iter().map(key)) {
                return links;
            }
            changed.await;
        }
    }
}
