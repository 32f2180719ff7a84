//! Connection groups, which libsrt also calls bonding: several links that carry one live stream
//! under the same sequence numbers and timestamps.
//!
//! draft-sharabayko-srt has only their handshake, in section 3.2.1.4, "Group Membership Extension".
//! Of its group types we have broadcast and main/backup, and not balancing or multicast.

mod backup_failover;
mod bonding;
mod dedup;
mod link;
mod redial;
mod role;
mod stability;

use std::{borrow::BorrowMut, collections::VecDeque, net::SocketAddr, time::Instant};

use bonding::each;
pub(crate) use bonding::{Bonding, LinkParams, group_id};
use link::{Dial, Link};
pub use link::{LinkId, LinkState, LinkStatus};
pub(crate) use role::{Member, Role};

use crate::{
    Accepting, CloseNotice, CloseReason, Config, ConfigError, ConnectError, Connection, Endpoint,
    Incoming, RejectCode,
};

/// How a group uses its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupKind {
    /// Every message goes over every link.
    Broadcast,
    /// Messages go over the heaviest link that works. When it turns unstable, another takes over
    /// and retransmits what has not been acknowledged.
    Backup,
}

impl GroupKind {
    pub(crate) fn from_wire(value: u8) -> Option<Self> {
        [Self::Broadcast, Self::Backup].into_iter().find(|kind| kind.to_wire() == value)
    }

    pub(crate) fn to_wire(self) -> u8 {
        match self {
            Self::Broadcast => 1,
            Self::Backup => 2,
        }
    }
}

/// What a group asks of its driver, or tells it; see [`Group::poll_event`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupEvent {
    /// Answer with [`Group::dial`] or [`Group::dial_failed`].
    #[non_exhaustive]
    Dial {
        /// The link to dial.
        id: LinkId,
    },
    /// A link was added or removed, or its [status](Group::links) has changed.
    #[non_exhaustive]
    LinkChanged {
        /// Which link.
        id: LinkId,
    },
}

/// Several links that are read, written and closed as one live connection.
///
/// The group has the send buffer, the TSBPD buffer and the list of links, and decides when a link is
/// dialed again. Each link's [`Connection`] belongs to an [`Endpoint`], so the driver keeps it and
/// drives it like any other.
///
/// The driver calls [`exchange`](Self::exchange) after any call that takes `&mut self`, after a link has
/// handled datagrams or a timeout or has [settled](crate::Event::Settled), and at
/// [`poll_timeout`](Self::poll_timeout). It then polls the links, the group and its
/// [connection](Self::connection_mut).
///
/// A group is connected when its first link is, and has failed when all have. It ends with its last
/// link, for the reason of the link that was heard from last.
#[derive(Debug)]
pub struct Group {
    connection: Connection,
    bonding: Bonding,
    /// In the order of their ids.
    links: Vec<Link>,
    next_id: u64,
    /// Each at most once, oldest first.
    changed: VecDeque<LinkId>,
}

impl Group {
    /// The most links that a group has at a time.
    pub const MAX_LINKS: usize = 16;

    /// A caller's group, without links. Its id and first sequence number come from `endpoint`; its links
    /// may be on any.
    ///
    /// # Errors
    ///
    /// If the settings are not live, or have FEC, or lack timed delivery or late drop.
    pub fn new(
        now: Instant,
        endpoint: &mut Endpoint,
        kind: GroupKind,
        config: Config,
    ) -> Result<Self, ConfigError> {
        Bonding::for_caller(now, kind, config, &mut endpoint.entropy).map(Self::from_parts)
    }

    /// A listener's group for the one that this caller is a link of. It has no links yet: pass the caller
    /// on to [`prepare_link`](Self::prepare_link).
    ///
    /// # Errors
    ///
    /// `GROUP`, to reject the caller with, unless it is a link and the settings
    /// [accept groups](Config::with_groups).
    pub fn accept(now: Instant, incoming: &Incoming, config: Config) -> Result<Self, RejectCode> {
        Bonding::for_listener(now, incoming, config).map(Self::from_parts)
    }

    fn from_parts((bonding, connection): (Bonding, Connection)) -> Self {
        Self { connection, bonding, links: Vec::new(), next_id: 0, changed: VecDeque::new() }
    }

    /// How it uses its links.
    pub fn kind(&self) -> GroupKind {
        self.bonding.kind
    }

    /// The application's side of the group. It takes and sends no datagrams.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// The same, to read, write, close and change options.
    pub fn connection_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// The links by id, with those that have ended until their places are needed.
    pub fn links(&self) -> impl Iterator<Item = &LinkStatus> {
        self.links.iter().map(|link| &link.status)
    }

    /// Adds a link that this end dials, now and whenever it cannot connect, times out or is unstable.
    /// In a backup group, a greater weight is preferred.
    ///
    /// # Errors
    ///
    /// [`ConnectError::TooManyConnections`] at [`MAX_LINKS`](Self::MAX_LINKS), and
    /// [`ConnectError::Closed`] once the group has ended.
    pub fn add_link(&mut self, remote: SocketAddr, weight: u16) -> Result<LinkId, ConnectError> {
        self.push(remote, weight, Dial::Due)
    }

    /// [`add_link`](Self::add_link) and its first [`dial`](Self::dial) in one step.
    ///
    /// # Errors
    ///
    /// Those of both. The group is unchanged then.
    pub fn connect_link(
        &mut self,
        now: Instant,
        endpoint: &mut Endpoint,
        remote: SocketAddr,
        weight: u16,
    ) -> Result<(LinkId, Connection), ConnectError> {
        let params =
            self.bonding.link_params(&self.connection, weight).ok_or(ConnectError::Closed)?;
        if !self.has_room() {
            return Err(ConnectError::TooManyConnections);
        }
        let mut connection = endpoint.open_link(now, remote, params)?;
        let id = self.push(remote, weight, Dial::OnFailure)?;
        self.attach(self.links.len() - 1, &mut connection);
        Ok((id, connection))
    }

    /// Whether a further link has a place, if need be that of a finished one.
    pub fn has_room(&self) -> bool {
        self.links.len() < Self::MAX_LINKS || self.links.iter().any(Link::is_finished)
    }

    fn push(
        &mut self,
        remote: SocketAddr,
        weight: u16,
        dial: Dial,
    ) -> Result<LinkId, ConnectError> {
        if !self.connection.close_state.is_transferring() {
            return Err(ConnectError::Closed);
        }
        if self.links.len() == Self::MAX_LINKS {
            let finished = self.links.iter().position(Link::is_finished);
            self.remove(finished.ok_or(ConnectError::TooManyConnections)?);
        }
        let id = LinkId(self.next_id);
        self.next_id += 1;
        self.links.push(Link::new(id, remote, weight, dial));
        self.report(self.links.len() - 1);
        Ok(id)
    }

    fn attach(&mut self, position: usize, connection: &mut Connection) {
        self.links[position].attach(connection);
        self.set_has_unsettled_link(true);
    }

    fn set_has_unsettled_link(&mut self, has_unsettled_link: bool) {
        if let Role::Aggregate(aggregate) = &mut self.connection.role {
            aggregate.has_unsettled_link = has_unsettled_link;
        }
    }

    fn remove(&mut self, position: usize) {
        self.links[position].status.state = LinkState::Down;
        self.report(position);
        self.links.remove(position);
    }

    fn position(&self, id: LinkId) -> Option<usize> {
        self.links.iter().position(|link| link.status.id == id)
    }

    /// Begins the handshake of a link that the group has asked for. The connection takes the place of
    /// that link's earlier one.
    ///
    /// # Errors
    ///
    /// [`ConnectError::TooManyConnections`], after which the group asks again, and
    /// [`ConnectError::Closed`] if the link is no longer wanted.
    pub fn dial(
        &mut self,
        now: Instant,
        id: LinkId,
        endpoint: &mut Endpoint,
        remote: SocketAddr,
    ) -> Result<Connection, ConnectError> {
        let at = self
            .position(id)
            .filter(|&at| self.links[at].awaits_dial())
            .ok_or(ConnectError::Closed)?;
        let params = self.bonding.link_params(&self.connection, self.links[at].status.weight);
        let opened =
            params.ok_or(ConnectError::Closed).and_then(|it| endpoint.open_link(now, remote, it));
        let mut connection = opened.inspect_err(|&error| self.dial_failed(now, id, error))?;
        self.links[at].dial = Dial::OnFailure;
        self.attach(at, &mut connection);
        self.report(at);
        Ok(connection)
    }

    /// Says that a link cannot be dialed. The group asks again in 2 s after [`ConnectError::Unreachable`],
    /// never after [`ConnectError::Closed`], and otherwise in 5 s.
    pub fn dial_failed(&mut self, now: Instant, id: LinkId, error: ConnectError) {
        let Some(at) = self.position(id).filter(|&at| self.links[at].awaits_dial()) else { return };
        self.bonding.on_connect_error(error);
        let has_changed = self.links[at].on_dial_error(now, error);
        self.report_if(at, has_changed);
    }

    /// Begins to accept a link of the caller's group, with this group's settings. The connection that
    /// [`Endpoint::finish_accept`] makes of it goes to [`insert_link`](Self::insert_link).
    ///
    /// `finish_accept` rejects it with `GROUP` if the group has ended or has another stream id, and
    /// with `RESOURCE` if the group is full. If other links may have been inserted since, check
    /// [`has_room`](Self::has_room) before `finish_accept` and reject with `RESOURCE`: a caller dials
    /// again after that, and not after `LATE`.
    pub fn prepare_link(&self, incoming: Incoming) -> Accepting {
        if self.has_room() {
            self.bonding.prepare_link(&self.connection, incoming)
        } else {
            incoming.prepare_as(Err(RejectCode::RESOURCE))
        }
    }

    /// Adds a link that was accepted by way of this group's [`prepare_link`](Self::prepare_link).
    ///
    /// # Errors
    ///
    /// Those of [`add_link`](Self::add_link), if the group has filled up or ended meanwhile. The link is then
    /// aborted with `LATE`.
    pub fn insert_link(
        &mut self,
        now: Instant,
        link: &mut Connection,
    ) -> Result<LinkId, ConnectError> {
        let weight = link.link_weight().ok_or(ConnectError::Incompatible(RejectCode::GROUP));
        let pushed = weight.and_then(|weight| self.push(link.remote_addr(), weight, Dial::Never));
        let id = pushed.inspect_err(|_| link.abort(now, CloseNotice::engine(CloseReason::LATE)))?;
        self.attach(self.links.len() - 1, link);
        self.bonding.admit(now, &mut self.connection, link);
        Ok(id)
    }

    /// Ends one link for good at the next exchange, and tells the peer why. One that has never been dialed
    /// is removed. Returns false if the group has no such link.
    pub fn close_link(&mut self, id: LinkId, notice: CloseNotice) -> bool {
        let Some(at) = self.position(id) else { return false };
        let link = &mut self.links[at];
        link.dial = Dial::Never;
        link.pending_close.get_or_insert(notice);
        if link.socket_id.is_none() {
            self.remove(at);
        } else {
            self.report_if(at, false);
        }
        true
    }

    /// Does what was due at [`poll_timeout`](Self::poll_timeout), and moves packets between the group and
    /// its links. A link may be left out once its status is [`LinkState::Down`] and it has settled.
    pub fn exchange<L: BorrowMut<Connection>>(&mut self, now: Instant, links: &mut [L]) {
        self.connection.handle_timeout(now);
        for link in self.links.iter_mut().filter(|link| link.pending_close.is_some()) {
            let connection = each(links).find(|it| link.runs_on(it));
            if let Some((connection, notice)) = connection.zip(link.pending_close.take()) {
                connection.abort(now, notice);
            }
        }
        if self.links.is_empty() && self.next_id > 0 {
            // Every link was closed before it was dialed.
            self.bonding.on_connect_error(ConnectError::Closed);
        }
        let is_dialing = self.links.iter().any(Link::awaits_first_dial);
        self.bonding.exchange(now, &mut self.connection, links, is_dialing);
        self.set_has_unsettled_link(each(links).any(|link| {
            !link.is_settled() && link.role.member().is_some_and(|member| !member.is_abandoned)
        }));

        let (is_open, is_connected) =
            (self.connection.close_state.is_transferring(), self.is_connected());
        for at in 0..self.links.len() {
            let link = &mut self.links[at];
            let mut has_changed =
                each(links).find(|it| link.runs_on(it)).is_some_and(|it| link.observe(now, it));
            if !is_open {
                if link.awaits_first_dial() {
                    has_changed = link.on_dial_error(now, ConnectError::Closed);
                }
                link.dial = Dial::Never;
            } else if link.redial_deadline(is_connected).is_some_and(|due| due <= now) {
                link.dial = Dial::Due;
            }
            self.report_if(at, has_changed);
        }
    }

    fn is_connected(&self) -> bool {
        self.connection.handshake_result() == Some(Ok(()))
    }

    /// Also reports a link whose only change is that it has finished.
    fn report_if(&mut self, position: usize, has_changed: bool) {
        let link = &self.links[position];
        if has_changed || link.status.is_finished != link.is_finished() {
            self.report(position);
        }
    }

    fn report(&mut self, position: usize) {
        self.links[position].status.is_finished = self.links[position].is_finished();
        let Link { status, dial, .. } = &self.links[position];
        tracing::debug!(
            link = %status.id,
            remote = %status.remote_addr,
            state = ?status.state,
            error = ?status.connect_error,
            redial = matches!(dial, Dial::At(_)),
            "link changed"
        );
        self.changed.retain(|&id| id != status.id);
        // If nobody polls, those of links that have long been removed would pile up.
        if self.changed.len() == 2 * Self::MAX_LINKS {
            let is_removed = |id: &LinkId| self.position(*id).is_none();
            self.changed.remove(self.changed.iter().position(is_removed).unwrap_or(0));
        }
        self.changed.push_back(status.id);
    }

    /// When to call [`exchange`](Self::exchange) at the latest.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let redials =
            self.links.iter().filter_map(|link| link.redial_deadline(self.is_connected()));
        redials.chain(self.connection.poll_timeout()).min()
    }

    /// The next request to dial, or change in the links. What readers and writers wait for comes
    /// from the [connection](Self::connection_mut).
    pub fn poll_event(&mut self) -> Option<GroupEvent> {
        if let Some(link) = self.links.iter_mut().find(|link| link.dial == Dial::Due) {
            link.dial = Dial::Requested;
            return Some(GroupEvent::Dial { id: link.status.id });
        }
        self.changed.pop_front().map(|id| GroupEvent::LinkChanged { id })
    }
}
