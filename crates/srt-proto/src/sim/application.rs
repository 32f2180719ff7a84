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

pub(super) fn next_message_at(node: &Node, now: Instant) -> Option<Instant> {
    let source = node.source.filter(|source| node.sent_at.len() < source.count)?;
    Some(node.sent_at.last().map_or(now, |&last| last + source.interval))
}

pub(super) fn exchange_messages(node: &mut Node, now: Instant) {
    while let Some(source) =
        node.source.filter(|_| next_message_at(node, now).is_some_and(|at| at <= now))
    {
        let (clock, message) = (node.clock(now), message(node.sent_at.len(), source.len));
        if node.conn_mut().send_message(clock, &message, source.options).is_err() {
            break;
        }
        node.sent_at.push(now);
    }
    while node.conn().mode() != Mode::Stream
        && node.reading
        && node.read_end.is_none()
        && node.conn().is_readable()
    {
        let mut received = Vec::new();
        match node.conn_mut().receive_message(|part| received.extend_from_slice(part)) {
            Ok(Some(_)) => {
                let number = received.first_chunk().map_or(0, |&it| usize::from_be_bytes(it));
                assert!(
                    !node.checks_content || received == message(number, received.len()),
                    "wrong bytes"
                );
                node.received += received.len();
                node.played.push((number, now));
            }
            end => node.read_end = Some(end.map(drop)),
        }
    }
}

pub(super) fn exchange_bytes(node: &mut Node, clock: Instant) {
    let group = node.group.as_mut().map(Group::connection_mut);
    let Some(connection) = node.connection.as_mut().or(group) else { return };
    while node.to_write > 0 && (!node.write_blocked || connection.is_writable()) {
        let rest = &CONTENT[node.written % CONTENT.len()..];
        let result = connection.write(clock, &rest[..rest.len().min(node.to_write)]);
        node.write_blocked = result.is_err();
        let Ok(len) = result else { break };
        node.written += len;
        node.to_write -= len;
    }
    while node.reading && node.read_end.is_none() && connection.is_readable() {
        let mut expected = &CONTENT[node.received % CONTENT.len()..];
        let check = |part: &[u8]| {
            assert!(
                expected.split_off(..part.len()) == Some(part) || !node.checks_content,
                "wrong bytes"
            )
        };
        match connection.read(CONTENT.len() - node.received % CONTENT.len(), check) {
            Ok(len @ 1..) => node.received += len,
            end => node.read_end = Some(end.map(drop)),
        }
    }
}
