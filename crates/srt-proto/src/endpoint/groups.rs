//! Groups and their links.
//!
//! A group is a [`Connection`] that is read, written and closed like any live one, but has no
//! datagrams of its own and belongs to no endpoint. Its links do, each to any endpoint.

use std::{net::SocketAddr, time::Instant};

use super::{Endpoint, Incoming, SOCKET_ID_LIMIT};
use crate::{
    Config, ConfigError, ConnectError, Connection, GroupKind, RejectCode, SocketId,
    handshake::HandshakeState,
};

impl Incoming {
    /// The caller's group, if the caller is a link of one. [`Endpoint::accept`] rejects it then.
    pub fn group_id(&self) -> Option<SocketId> {
        self.request.extensions.group.map(|block| block.id)
    }
}

impl Endpoint {
    /// A group without links. It counts as connected when its first link is, and has failed when all
    /// have. See [`Connection::exchange`] for how to drive it.
    ///
    /// # Errors
    ///
    /// If the settings are not live, or have FEC, or lack timed delivery or late drop.
    pub fn new_group(
        &mut self,
        now: Instant,
        kind: GroupKind,
        config: Config,
    ) -> Result<Connection, ConfigError> {
        config.check_for_group()?;
        Ok(Connection::new_group(now, self.group_id(), kind, self.initial_seq(), config))
    }

    fn group_id(&mut self) -> SocketId {
        SocketId(SOCKET_ID_LIMIT + u32::from_be_bytes(self.entropy.bytes()) % SOCKET_ID_LIMIT)
    }

    /// Begins to call a listener as a link of `group`, with the group's settings. In a backup group,
    /// a greater weight is preferred.
    ///
    /// # Errors
    ///
    /// [`ConnectError::TooManyConnections`], or [`ConnectError::Closed`] unless `group` is an open group.
    pub fn connect_link(
        &mut self,
        now: Instant,
        remote: SocketAddr,
        group: &Connection,
        weight: u16,
    ) -> Result<Connection, ConnectError> {
        let (config, seq) = group.link_terms(weight).ok_or(ConnectError::Closed)?;
        let mut link = self.open(now, remote, config, seq, HandshakeState::call)?;
        link.enlist(group, weight);
        Ok(link)
    }

    /// Lets in the first link of a caller's group, and returns the new group and that link.
    ///
    /// # Errors
    ///
    /// As for [`accept`](Self::accept), and `GROUP` unless the settings [accept groups](Config::with_groups).
    pub fn accept_group(
        &mut self,
        now: Instant,
        incoming: Incoming,
        mut config: Config,
    ) -> Result<(Connection, Connection), RejectCode> {
        let kind = incoming.request.extensions.group.and_then(|block| block.kind);
        let is_allowed = config.live.accepts_groups && config.check_for_group().is_ok();
        let Some(kind) = kind.filter(|_| is_allowed) else {
            self.reject(incoming, RejectCode::GROUP);
            return Err(RejectCode::GROUP);
        };
        config.stream_id.clone_from(&incoming.request.extensions.stream_id);
        let mut group =
            Connection::new_group(now, self.group_id(), kind, incoming.request.initial_seq, config);
        let mut link = self.accept_link(now, incoming, &group)?;
        group.exchange(now, &mut [&mut link]);
        Ok((group, link))
    }

    /// Lets in a further link of the caller's group that `group` was accepted for, with the group's
    /// settings.
    ///
    /// # Errors
    ///
    /// As for [`accept`](Self::accept), and `GROUP` if the group has ended or has another stream id.
    pub fn accept_link(
        &mut self,
        now: Instant,
        incoming: Incoming,
        group: &Connection,
    ) -> Result<Connection, RejectCode> {
        let weight = incoming.request.extensions.group.map_or(0, |block| block.weight);
        let negotiated =
            group.link_terms(weight).filter(|_| group.stream_id() == incoming.stream_id());
        let Some((config, _)) = negotiated else {
            self.reject(incoming, RejectCode::GROUP);
            return Err(RejectCode::GROUP);
        };
        self.accept_as(now, incoming, config, |link| link.enlist(group, weight))
    }
}
