use std::{
    io,
    task::{Context, Poll, ready},
};

use srt_proto::Transmit;

use crate::udp::Udp;

/// The socket, and the one batch that may be waiting for room in it.
#[derive(Debug)]
pub(super) struct Outbox {
    pub(super) udp: Udp,
    /// The engine writes here, unless the outbox is blocked.
    pub(super) buffer: Vec<u8>,
    blocked: Option<Transmit>,
}

impl Outbox {
    pub(super) fn new(udp: Udp) -> Self {
        Self { udp, buffer: Vec::new(), blocked: None }
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    /// Sends the buffer, or keeps it until the socket has room. After an error the datagrams are
    /// lost, as they might have been on the way.
    pub(super) fn send(&mut self, transmit: Transmit) -> io::Result<()> {
        match self.udp.try_send(transmit.route, &self.buffer, transmit.segment_size) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.blocked = Some(transmit);
                Ok(())
            }
            result => result.inspect_err(
                |error| tracing::debug!(%error, to = %transmit.route.remote, "send failed"),
            ),
        }
    }

    pub(super) fn poll_unblock(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(Transmit { route, segment_size, .. }) = self.blocked {
            if let Err(error) = ready!(self.udp.poll_send(cx, route, &self.buffer, segment_size)) {
                tracing::debug!(%error, to = %route.remote, "send failed");
            }
            self.blocked = None;
        }
        Poll::Ready(())
    }
}
