//! What a connection holds for a group's sake.

use std::time::Instant;

use super::{Bonding, GroupKind, LinkId, LinkState, stability::LinkStability};
use crate::{Stats, handshake::Negotiated, seq::SeqNo};

#[derive(Debug)]
pub(crate) enum Role {
    Single,
    Link(Box<Member>),
    /// The application's side of a group. It has no datagrams of its own.
    Aggregate(Box<Aggregate>),
}

impl Role {
    pub(crate) fn member(&self) -> Option<&Member> {
        if let Self::Link(member) = self { Some(member) } else { None }
    }

    pub(crate) fn aggregate(&self) -> Option<&Aggregate> {
        if let Self::Aggregate(aggregate) = self { Some(aggregate) } else { None }
    }

    pub(crate) fn bonding(&self) -> Option<&Bonding> {
        self.aggregate()?.bonding.as_deref()
    }
}

/// What the application's side of a group knows of the links.
#[derive(Debug, Default)]
pub(crate) struct Aggregate {
    pub(crate) kind: Option<GroupKind>,
    pub(crate) is_sealed: bool,
    /// The links carry the group's SHUTDOWN, so it settles no sooner than they do.
    pub(crate) has_unsettled_link: bool,
    /// Of the link that stands for the group in its statistics.
    pub(crate) link_stats: Stats,
    /// When the links have to be looked at again.
    pub(crate) deadline: Option<Instant>,
    /// Counts the changes of options, for the links to follow.
    pub(crate) options_version: u64,
    /// Only for a group from `Endpoint::new_group` or `accept_group`, which has no `Group` to hold it.
    pub(super) bonding: Option<Box<Bonding>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Membership {
    /// The group has not seen it connected yet.
    Pending,
    Joined,
    /// It has ended, or the group has turned it down.
    Left,
}

/// The group's state in one of its links.
#[derive(Debug)]
pub(crate) struct Member {
    pub(super) id: Option<LinkId>,
    pub(crate) weight: u16,
    /// All links share the group's timestamps and sequence numbers.
    pub(crate) epoch: Instant,
    pub(crate) initial_seq: SeqNo,
    /// The first packet that the group waited for when the link was made.
    pub(crate) floor: u64,
    /// The first that it had no room for then.
    pub(crate) limit: u64,
    /// Kept from the end of the handshake until the group has checked it.
    pub(crate) negotiated: Option<Box<Negotiated>>,
    /// That of the group's options which the link has.
    pub(super) options_version: u64,
    pub(super) membership: Membership,
    pub(super) stability: LinkStability,
    pub(super) received_at: Option<Instant>,
    pub(crate) state: LinkState,
    /// Nothing drives it any more, so it will never settle.
    pub(crate) is_abandoned: bool,
}
