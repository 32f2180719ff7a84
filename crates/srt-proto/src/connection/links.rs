//! Making groups and their links, and what the application asks about them.

use std::time::Instant;

use super::{Connection, Role};
use crate::{
    Config, GroupKind, LinkState, Route, SocketId,
    group::{Duty, Group, Member, Membership},
    handshake::HandshakeState,
    packet::handshake::GroupMembership,
    seq::{SeqNo, SeqSpace},
};

impl Connection {
    pub(crate) fn new_group(
        now: Instant,
        id: SocketId,
        kind: GroupKind,
        initial_seq: SeqNo,
        config: Config,
    ) -> Self {
        let route = Route::new(([0, 0, 0, 0], 0).into());
        let role = Role::Group(Box::new(Group::new(kind, initial_seq)));
        Self { role, ..Self::new(now, id, route, config, HandshakeState::for_group()) }
    }

    pub(super) fn group(&self) -> Option<&Group> {
        if let Role::Group(group) = &self.role { Some(group) } else { None }
    }

    pub(super) fn member(&self) -> Option<&Member> {
        if let Role::Link(member) = &self.role { Some(member) } else { None }
    }

    /// The settings and first sequence number of a new link, if this is a group that is open.
    pub(crate) fn link_terms(&self, weight: u16) -> Option<(Config, SeqNo)> {
        let group = self.group().filter(|_| self.closer.is_transferring())?;
        let block = GroupMembership { id: self.id, kind: Some(group.kind), weight };
        let next = self.transfer.as_ref().map_or(0, |transfer| transfer.sender.next_index());
        // libsrt refuses the highest number, and goes by the group's in any case.
        let seq = SeqSpace::new(group.initial_seq).seq(next).value() % SeqNo::MAX.value();
        Some((Config { link: Some(block), ..self.config.clone() }, SeqNo::wrapping(seq)))
    }

    /// Makes this new connection a link of `group`.
    pub(crate) fn enlist(&mut self, group: &Self, weight: u16) {
        let Some(Group { initial_seq, .. }) = group.group() else { return };
        self.epoch = group.epoch;
        self.role = Role::Link(Box::new(Member {
            initial_seq: *initial_seq,
            floor: group.transfer.as_ref().map_or(0, |transfer| transfer.receiver.floor()),
            negotiated: None,
            membership: Membership::Applying,
            duty: Duty::new(weight),
            received_at: None,
            state: LinkState::Connecting,
        }));
    }

    /// How it uses its links, if it is a group.
    pub fn group_kind(&self) -> Option<GroupKind> {
        self.group().map(|group| group.kind)
    }

    /// What it is doing, if it is a link of a group.
    pub fn link_state(&self) -> Option<LinkState> {
        self.member().map(|member| if self.has_ended() { LinkState::Down } else { member.state })
    }

    /// The weight that the caller gave it, if it is a link of a group.
    pub fn link_weight(&self) -> Option<u16> {
        self.member().map(|member| member.duty.weight)
    }
}
