//! Connection groups, which libsrt also calls bonding: several links that carry one live stream
//! under the same sequence numbers and timestamps.

mod duty;
mod once;

use std::time::Instant;

pub(crate) use duty::{Duty, Survey};
pub(crate) use once::DeliveredOnce;

use crate::{CloseRecord, SocketId, Stats, handshake::Negotiated, seq::SeqNo};

/// How a group uses its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupKind {
    /// Every message goes over every link.
    Broadcast,
    /// Messages go over the heaviest link that works. When it falters, another one takes over and
    /// repeats what has not been acknowledged.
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

/// What a connection that is a group has besides.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) kind: GroupKind,
    /// Of both directions, on every link.
    pub(crate) initial_seq: SeqNo,
    /// Known from the first link on, whose terms all others have to meet.
    pub(crate) peer_id: Option<SocketId>,
    pub(crate) is_sealed: bool,
    /// Packets before this one are acknowledged or too old.
    pub(crate) first_wanted: u64,
    pub(crate) user_data: DeliveredOnce,
    /// Of the ended links, the one that was heard from last, and when that was.
    pub(crate) last_ending: Option<(Instant, CloseRecord)>,
    /// Of the link that stands for the group in its statistics.
    pub(crate) link_stats: Stats,
    pub(crate) deadline: Option<Instant>,
}

impl Group {
    pub(crate) fn new(kind: GroupKind, initial_seq: SeqNo) -> Self {
        Self {
            kind,
            initial_seq,
            peer_id: None,
            is_sealed: false,
            first_wanted: 0,
            user_data: DeliveredOnce::default(),
            last_ending: None,
            link_stats: Stats::default(),
            deadline: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Membership {
    /// The group has not seen it connected yet.
    Applying,
    Joined,
    /// It has ended, or the group has turned it down.
    Gone,
}

/// What a connection that is a link has besides.
#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) initial_seq: SeqNo,
    /// Where the group's receiver stood when the link was made.
    pub(crate) floor: u64,
    pub(crate) negotiated: Option<Box<Negotiated>>,
    pub(crate) membership: Membership,
    pub(crate) duty: Duty,
    pub(crate) received_at: Option<Instant>,
    pub(crate) state: LinkState,
}
