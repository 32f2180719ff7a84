//! One link of a group, through all the times that it is dialed.

use std::{
    fmt,
    net::SocketAddr,
    time::{Duration, Instant},
};

use super::{redial, role::Role};
use crate::{CloseNotice, CloseRecord, ConnectError, Connection, SocketId};

/// Names a link within its group. They are counted from 0, in the order in which they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(pub(super) u64);

impl LinkId {
    /// The number.
    pub const fn value(self) -> u64 {
        self.0
    }
}

impl fmt::Display for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What one link of a group is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LinkState {
    /// Its handshake is under way.
    Connecting,
    /// It is connected, and held in reserve.
    Standby,
    /// It carries the stream.
    Active,
    /// What is sent on it goes unacknowledged.
    Unstable,
    /// It has ended, or never connected.
    Down,
}

/// What a group knows of one of its links.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkStatus {
    /// A caller's link keeps it when it is dialed again. A listener sees a new link then.
    pub id: LinkId,
    /// The peer's address, as last dialed.
    pub remote_addr: SocketAddr,
    /// The weight that the caller gave it.
    pub weight: u16,
    /// What it is doing.
    pub state: LinkState,
    /// Why it last ended, also if it has come back since.
    pub close_record: Option<CloseRecord>,
    /// Why the latest dial failed, until one succeeds.
    pub connect_error: Option<ConnectError>,
    /// It is down and will never be dialed again, so its port can be freed.
    pub is_finished: bool,
}

/// When a link is next dialed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dial {
    /// It was accepted, or has been closed for good.
    Never,
    OnFailure,
    At(Instant),
    /// The driver has yet to be asked.
    Due,
    /// The driver has been asked, and has yet to answer.
    Requested,
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) status: LinkStatus,
    pub(super) dial: Dial,
    /// Of its latest connection.
    pub(super) socket_id: Option<SocketId>,
    /// What its connection is to be aborted with at the next exchange.
    pub(super) pending_close: Option<CloseNotice>,
}

impl Link {
    pub(super) fn new(id: LinkId, remote_addr: SocketAddr, weight: u16, dial: Dial) -> Self {
        let (state, close_record, connect_error) = (LinkState::Connecting, None, None);
        let status = LinkStatus {
            id,
            remote_addr,
            weight,
            state,
            close_record,
            connect_error,
            is_finished: false,
        };
        Self { status, dial, socket_id: None, pending_close: None }
    }

    pub(super) fn attach(&mut self, connection: &mut Connection) {
        if let Role::Link(member) = &mut connection.role {
            member.id = Some(self.status.id);
        }
        self.socket_id = Some(connection.id());
        self.status.remote_addr = connection.remote_addr();
        self.status.state = LinkState::Connecting;
    }

    /// Socket ids are unique only within one endpoint, and link ids outlast their connections.
    pub(super) fn runs_on(&self, connection: &Connection) -> bool {
        self.socket_id == Some(connection.id())
            && connection.role.member().is_some_and(|member| member.id == Some(self.status.id))
    }

    pub(super) fn awaits_dial(&self) -> bool {
        !matches!(self.dial, Dial::Never | Dial::OnFailure)
    }

    pub(super) fn awaits_first_dial(&self) -> bool {
        self.socket_id.is_none() && self.status.state == LinkState::Connecting
    }

    pub(super) fn is_finished(&self) -> bool {
        self.status.state == LinkState::Down && self.dial == Dial::Never
    }

    /// Follows its connection, and returns whether the status has changed.
    pub(super) fn observe(&mut self, now: Instant, connection: &Connection) -> bool {
        let status = &mut self.status;
        let Some(state) = connection.link_state().filter(|&it| it != status.state) else {
            return false;
        };
        status.state = state;
        status.connect_error =
            connection.handshake_result().map_or(status.connect_error, Result::err);
        if let Some(error) = status.connect_error.filter(|_| state == LinkState::Down) {
            self.redial_after(now, Some(redial::after_handshake_error(error)));
        } else if let Some(record) = connection.close_record() {
            status.close_record = Some(record.clone());
            self.redial_after(now, redial::after_close(record));
        }
        true
    }

    /// Returns whether the status has changed.
    pub(super) fn on_dial_error(&mut self, now: Instant, error: ConnectError) -> bool {
        self.redial_after(now, redial::after_dial_error(error));
        // Why the previous connection ended tells more than that its endpoint has gone since.
        let is_news = self.socket_id.is_none() && self.status.connect_error != Some(error);
        if is_news {
            (self.status.state, self.status.connect_error) = (LinkState::Down, Some(error));
        }
        is_news
    }

    fn redial_after(&mut self, now: Instant, delay: Option<Duration>) {
        let delay = delay.filter(|_| self.dial != Dial::Never);
        self.dial = delay.map_or(Dial::Never, |delay| Dial::At(now + delay));
    }

    /// Until the group has connected each link gets one handshake, so that the group can fail.
    pub(super) fn redial_deadline(&self, is_group_connected: bool) -> Option<Instant> {
        let Dial::At(at) = self.dial else { return None };
        (is_group_connected || self.socket_id.is_none()).then_some(at)
    }
}
