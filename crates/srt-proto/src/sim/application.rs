//! What runs on a node: it writes known content, and checks what it reads.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::Node;
use crate::{Group, Mode, SendOptions};

/// Every stream repeats this. Its length is prime, so no misplaced packet fits by chance.
static CONTENT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut content = vec![0; 100_003];
    StdRng::seed_from_u64(0).fill_bytes(&mut content);
    content
});

/// Sends `count` messages of `len` bytes, one each `interval`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub(crate) count: usize,
    pub(crate) len: usize,
    pub(crate) interval: Duration,
    pub(crate) options: SendOptions,
}

impl Source {
    /// Video-sized messages.
    pub(crate) fn new(count: usize, interval: Duration) -> Self {
        Self { count, len: 1316, interval, options: SendOptions::default() }
    }
}

/// A message is its number, and then content that depends on it.
fn message(number: usize, len: usize) -> Vec<u8> {
    [&number.to_be_bytes(), &CONTENT[number % 1000..][..len - size_of::<usize>()]].concat()
}

impl Node {
    pub(super) fn next_message_at(&self, now: Instant) -> Option<Instant> {
        let source = self.source.filter(|source| self.sent_at.len() < source.count)?;
        Some(self.sent_at.last().map_or(now, |&last| last + source.interval))
    }

    pub(super) fn exchange_messages(&mut self, now: Instant) {
        while let Some(source) =
            self.source.filter(|_| self.next_message_at(now).is_some_and(|at| at <= now))
        {
            let (clock, message) = (self.clock(now), message(self.sent_at.len(), source.len));
            if self.conn_mut().send_message(clock, &message, source.options).is_err() {
                break;
            }
            self.sent_at.push(now);
        }
        while self.conn().mode() != Mode::Stream
            && self.reading
            && self.read_end.is_none()
            && self.conn().is_readable()
        {
            let mut received = Vec::new();
            match self.conn_mut().receive_message(|part| received.extend_from_slice(part)) {
                Ok(Some(_)) => {
                    let number = received.first_chunk().map_or(0, |&it| usize::from_be_bytes(it));
                    assert!(
                        !self.checks_content || received == message(number, received.len()),
                        "wrong bytes"
                    );
                    self.received += received.len();
                    self.played.push((number, now));
                }
                end => self.read_end = Some(end.map(drop)),
            }
        }
    }

    pub(super) fn exchange_bytes(&mut self, clock: Instant) {
        let group = self.group.as_mut().map(Group::connection_mut);
        let Some(connection) = self.connection.as_mut().or(group) else { return };
        while self.to_write > 0 && (!self.write_blocked || connection.is_writable()) {
            let rest = &CONTENT[self.written % CONTENT.len()..];
            let result = connection.write(clock, &rest[..rest.len().min(self.to_write)]);
            self.write_blocked = result.is_err();
            let Ok(len) = result else { break };
            self.written += len;
            self.to_write -= len;
        }
        while self.reading && self.read_end.is_none() && connection.is_readable() {
            let mut expected = &CONTENT[self.received % CONTENT.len()..];
            let check = |part: &[u8]| {
                assert!(
                    expected.split_off(..part.len()) == Some(part) || !self.checks_content,
                    "wrong bytes"
                )
            };
            match connection.read(CONTENT.len() - self.received % CONTENT.len(), check) {
                Ok(len @ 1..) => self.received += len,
                end => self.read_end = Some(end.map(drop)),
            }
        }
    }
}
