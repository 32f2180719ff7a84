//! A file as a series of messages, in the sizes that the C program uses.

use std::{path::Path, time::Duration};

use srt_socket::{Connection, SendOptions};

use crate::libsrt::bounded;

pub(crate) fn split(path: &Path, largest: usize) -> Vec<Vec<u8>> {
    let file = std::fs::read(path).unwrap();
    let mut rest = &file[..];
    let next = |number: usize| {
        rest.split_off(..rest.len().min(largest - number * 7919 % largest))
            .filter(|it| !it.is_empty())
    };
    (0..).map_while(next).map(<[u8]>::to_vec).collect()
}

/// What the C program received: each message behind its size.
pub(crate) fn written_by_libsrt(path: &Path) -> Vec<Vec<u8>> {
    let file = std::fs::read(path).unwrap();
    let mut rest = &file[..];
    let next = || {
        let size = u32::from_be_bytes(rest.split_off(..4)?.try_into().unwrap());
        Some(rest.split_off(..size as usize).unwrap().to_vec())
    };
    std::iter::from_fn(next).collect()
}

/// Sends two messages a millisecond, like an encoder.
pub(crate) async fn send(connection: &Connection, messages: &[Vec<u8>], options: SendOptions) {
    let mut clock = tokio::time::interval(Duration::from_millis(1));
    for pair in messages.chunks(2) {
        clock.tick().await;
        for message in pair {
            bounded(connection.send_with(message, options)).await.unwrap();
        }
    }
}

/// Stops at the peer's close, or after `limit` messages.
pub(crate) async fn receive(connection: &Connection, limit: usize) -> Vec<Vec<u8>> {
    let (mut messages, mut message) = (Vec::new(), Vec::new());
    while messages.len() < limit && bounded(connection.recv(&mut message)).await.unwrap().is_some()
    {
        messages.push(message.clone());
    }
    messages
}
