//! Out-of-band user data: single unreliable packets that pass the send queue and the pacing.
//!
//! They are control packets of the User-Defined Type of draft-sharabayko-srt, section 3.2, "Control
//! Packets". Their subtype and format are our own.

use std::collections::VecDeque;

use crate::{
    Stats,
    packet::{Extension, PacketHeader, user_data_from_wire},
};

/// One packet of user data from the peer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UserData {
    /// The sending application's number for what this is.
    pub kind: u32,
    /// When it was sent, in microseconds since the peer's connection began, wrapping.
    pub timestamp: u32,
    /// The bytes. Only a [sealed](crate::Config::with_sealing) connection encrypts and authenticates them.
    pub data: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct UserDataQueues {
    limit: usize,
    /// The kind, a group's timestamp, and the data.
    outgoing: VecDeque<(u32, Option<u32>, Vec<u8>)>,
    incoming: VecDeque<UserData>,
}

impl UserDataQueues {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, outgoing: VecDeque::new(), incoming: VecDeque::new() }
    }

    pub(crate) fn has_room(&self) -> bool {
        self.outgoing.len() < self.limit
    }

    pub(crate) fn send(&mut self, kind: u32, data: &[u8]) {
        self.outgoing.push_back((kind, None, data.to_vec()));
    }

    /// Queues a group's user data on a link.
    pub(crate) fn send_copy(&mut self, kind: u32, timestamp: u32, data: &[u8]) {
        self.outgoing.push_back((kind, Some(timestamp), data.to_vec()));
    }

    pub(crate) fn has_outgoing(&self) -> bool {
        !self.outgoing.is_empty()
    }

    pub(crate) fn take_outgoing(&mut self) -> Option<(u32, Vec<u8>)> {
        self.outgoing.pop_front().map(|(kind, _, data)| (kind, data))
    }

    pub(crate) fn poll_packet(&mut self, mut header: PacketHeader, buf: &mut Vec<u8>) -> bool {
        let Some((kind, timestamp, body)) = self.outgoing.pop_front() else { return false };
        header.timestamp = timestamp.unwrap_or(header.timestamp);
        Extension::UserData { kind, body: &body }.encode(header, buf);
        true
    }

    pub(crate) fn on_packet(&mut self, kind: u32, timestamp: u32, body: &[u8], stats: &mut Stats) {
        self.deliver(UserData { kind, timestamp, data: user_data_from_wire(body) }, stats);
    }

    /// A slow reader loses the oldest, since such data mostly tells a present state.
    pub(crate) fn deliver(&mut self, data: UserData, stats: &mut Stats) {
        if self.incoming.len() == self.limit {
            self.incoming.pop_front();
            stats.user_data_dropped += 1;
        }
        self.incoming.push_back(data);
    }

    pub(crate) fn has_incoming(&self) -> bool {
        !self.incoming.is_empty()
    }

    pub(crate) fn receive(&mut self) -> Option<UserData> {
        self.incoming.pop_front()
    }
}
