//! Which of our data the peer's application may not have read yet.
//!
//! On any GoAway but 0, js-libp2p discards the unread data of each stream that is still open there.
//! yamux has no acknowledgements, so this goes by what the peer has sent on a stream since.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

use crate::frame::{FIN, Header, RST};

/// What has passed on one stream.
#[derive(Clone, Copy, Default)]
pub(crate) struct StreamActivity {
    last_sent: Option<Instant>,
    /// Whether the peer has sent data since we last did.
    is_answered: bool,
    finished: bool,
    peer_finished: bool,
    is_reset: bool,
}

impl StreamActivity {
    pub(crate) fn on_sent(&mut self, header: Header) {
        if header.body_len() > 0 {
            (self.last_sent, self.is_answered) = (Some(Instant::now()), false);
        }
        self.finished |= header.has(FIN);
        self.is_reset |= header.has(RST);
    }

    pub(crate) fn on_received(&mut self, header: Header) {
        self.is_answered |= header.body_len() > 0;
        self.peer_finished |= header.has(FIN);
        self.is_reset |= header.has(RST);
    }

    fn last_sent_if_open(&self) -> Option<Instant> {
        self.last_sent.filter(|_| !(self.is_reset || self.finished && self.peer_finished))
    }

    /// Whether the peer has a whole stream's data, and has yet to show that it is done with it.
    /// An answer may have crossed the data, so it shows that only once the data is `age` old.
    pub(crate) fn awaits_peers_end(&self, age: Duration) -> bool {
        self.finished
            && self
                .last_sent_if_open()
                .is_some_and(|sent| !self.is_answered || sent.elapsed() < age)
    }

    /// Whether the last word on the stream is data of ours that is younger than `age`.
    pub(crate) fn has_fresh_data(&self, age: Duration) -> bool {
        !self.is_answered && self.last_sent_if_open().is_some_and(|sent| sent.elapsed() < age)
    }
}

/// The streams that this end has forgotten, and that are still open at the peer.
#[derive(Default)]
pub(crate) struct HalfClosed(HashMap<u32, StreamActivity>);

impl HalfClosed {
    /// Beyond `limit`, those that are here already stand for the rest.
    pub(crate) fn insert(&mut self, id: u32, activity: StreamActivity, limit: usize) {
        if activity.last_sent_if_open().is_some() && self.0.len() < limit {
            self.0.insert(id, activity);
        }
    }

    pub(crate) fn on_received(&mut self, header: Header) {
        if header.has(FIN | RST) {
            self.0.remove(&header.stream);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &StreamActivity> {
        self.0.values()
    }
}
