//! Out-of-band user data: single unreliable packets that pass the send queue and the pacing.

use std::collections::VecDeque;

use crate::{
    Stats,
    packet::{Envelope, Extension, user_data_from_wire},
};

/// In each direction.
const QUEUE_LIMIT: usize = 64;

/// One packet of user data from the peer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UserData {
    /// The sending application's number for what this is.
    pub kind: u32,
    /// When it was sent, in microseconds since the peer's connection began, wrapping.
    pub timestamp: u32,
    /// The bytes. Nothing encrypts or authenticates them.
    pub data: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct UserDataQueues {
    outgoing: VecDeque<(u32, Vec<u8>)>,
    incoming: VecDeque<UserData>,
}

impl UserDataQueues {
    pub(crate) fn has_room(&self) -> bool {
        self.outgoing.len() < QUEUE_LIMIT
    }

    pub(crate) fn send(&mut self, kind: u32, data: &[u8]) {
        self.outgoing.push_back((kind, data.to_vec()));
    }

    pub(crate) fn poll_packet(&mut self, envelope: Envelope, buf: &mut Vec<u8>) -> bool {
        let next = self.outgoing.pop_front();
        next.map(|(kind, body)| Extension::UserData { kind, body: &body }.encode(envelope, buf))
            .is_some()
    }

    /// A slow reader loses the oldest, since such data mostly tells a present state.
    pub(crate) fn on_packet(&mut self, kind: u32, timestamp: u32, body: &[u8], stats: &mut Stats) {
        if self.incoming.len() == QUEUE_LIMIT {
            self.incoming.pop_front();
            stats.user_data_dropped += 1;
        }
        self.incoming.push_back(UserData { kind, timestamp, data: user_data_from_wire(body) });
    }

    pub(crate) fn has_incoming(&self) -> bool {
        !self.incoming.is_empty()
    }

    pub(crate) fn receive(&mut self) -> Option<UserData> {
        self.incoming.pop_front()
    }
}
