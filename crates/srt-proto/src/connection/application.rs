//! The side of a connection that faces the application.

use std::{net::SocketAddr, time::Instant};

use super::{Connection, Opening};
use crate::{CloseNotice, CloseRecord, ConnectError, SocketId, Stats};

/// Why a read or write moved no data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// Try again once [`Connection::is_readable`] or [`Connection::is_writable`] holds.
    #[error("the connection is not ready")]
    Blocked,
    /// The handshake failed.
    #[error("not connected: {0}")]
    NotConnected(#[source] ConnectError),
    /// The connection has ended, and for a reader not as a complete transfer does.
    #[error("connection ended: {0}")]
    Closed(#[source] CloseRecord),
    /// The peer closed as if it had finished, but some of what it sent never came.
    #[error("the transfer was cut off with data missing: {0}")]
    Truncated(#[source] CloseRecord),
}

impl Connection {
    /// This end's socket id.
    pub fn id(&self) -> SocketId {
        self.id
    }

    /// The peer's address.
    pub fn remote_addr(&self) -> SocketAddr {
        self.route.remote
    }

    /// The stream id that the caller sent. A peer's is decoded lossily; escape it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.config.stream_id.as_deref()
    }

    /// How the handshake ended, or `None` while it goes on.
    pub fn handshake_result(&self) -> Option<Result<(), ConnectError>> {
        match self.opening {
            Opening::Calling(_) => None,
            Opening::Called | Opening::Accepted { .. } => Some(Ok(())),
            Opening::Failed(error) => Some(Err(error)),
        }
    }

    /// Queues as much of `data` as there is room for, and returns how much that is.
    pub fn write(&mut self, data: &[u8]) -> Result<usize, TransferError> {
        if let Some(error) = self.ending() {
            return Err(error);
        }
        match self.transfer.as_mut().map_or(0, |transfer| transfer.sender.write(data)) {
            0 if !data.is_empty() => Err(TransferError::Blocked),
            written => Ok(written),
        }
    }

    /// Hands `sink` up to `limit` received bytes, in one or more parts, and returns how many.
    ///
    /// Everything that arrived in order comes first. Then `Ok(0)` is the end of a complete transfer:
    /// the peer closed plainly or without a reason, and nothing is known to be missing. Every other
    /// ending is an error. A `limit` of 0 also gives `Ok(0)`.
    pub fn read(&mut self, limit: usize, sink: impl FnMut(&[u8])) -> Result<usize, TransferError> {
        let receiver = self.transfer.as_mut().map(|transfer| &mut transfer.receiver);
        let is_missing_data = match receiver {
            Some(receiver) if receiver.is_readable() || limit == 0 => {
                return Ok(receiver.read(limit, sink));
            }
            Some(receiver) => receiver.is_missing_data(),
            None => false,
        };
        match self.ending() {
            None => Err(TransferError::Blocked),
            Some(TransferError::Closed(record)) if record.peer_finished() => {
                if is_missing_data {
                    Err(TransferError::Truncated(record))
                } else {
                    Ok(0)
                }
            }
            Some(error) => Err(error),
        }
    }

    fn ending(&self) -> Option<TransferError> {
        match self.opening {
            Opening::Failed(error) => Some(TransferError::NotConnected(error)),
            _ => self.close_record().cloned().map(TransferError::Closed),
        }
    }

    fn has_ended(&self) -> bool {
        self.close_record().is_some() || matches!(self.opening, Opening::Failed(_))
    }

    /// Whether a blocked reader should try again.
    pub fn is_readable(&self) -> bool {
        self.has_ended()
            || self.transfer.as_ref().is_some_and(|transfer| transfer.receiver.is_readable())
    }

    /// Whether a blocked writer should try again.
    pub fn is_writable(&self) -> bool {
        self.has_ended()
            || self.transfer.as_ref().is_some_and(|transfer| transfer.sender.is_writable())
    }

    /// How many written bytes the peer has not acknowledged. After the close, how many it never did.
    pub fn unacknowledged(&self) -> usize {
        self.transfer.as_ref().map_or(0, |transfer| transfer.sender.unacknowledged())
    }

    /// Records the reason, waits up to the linger time for written data to be acknowledged, and then
    /// tells the peer. Data that arrives from now on is dropped.
    ///
    /// If data is left unacknowledged, a plain or unstated close goes out as `INTERNAL`, so that the
    /// peer does not take the transfer for complete. Once the connection has ended, this does nothing.
    pub fn close(&mut self, now: Instant, notice: CloseNotice) {
        self.close_by(now, notice, now + self.config.linger);
    }

    /// Like [`close`](Self::close) without the wait. It also cuts short an earlier close, whose reason
    /// stands.
    pub fn abort(&mut self, now: Instant, notice: CloseNotice) {
        self.close_by(now, notice, now);
    }

    fn close_by(&mut self, now: Instant, notice: CloseNotice, deadline: Instant) {
        if let Opening::Calling(_) = self.opening {
            return self.fail(ConnectError::Closed);
        }
        let was_transferring = self.closer.is_transferring();
        self.closer.close(now, notice, deadline);
        if let Some(transfer) = &mut self.transfer {
            transfer.receiver.discard_further_data();
        }
        self.advance_close(now, was_transferring);
    }

    /// Who ended the connection and why, or `None` while it is open.
    pub fn close_record(&self) -> Option<&CloseRecord> {
        self.closer.record()
    }

    /// Whether a program may now exit: the peer has answered our SHUTDOWN, its first few copies are
    /// out, or there is none to send. Further copies follow for as long as the connection is driven.
    pub fn is_settled(&self) -> bool {
        self.closer.is_settled()
    }

    /// The counters so far.
    pub fn stats(&self) -> Stats {
        let Some(transfer) = &self.transfer else { return self.stats };
        Stats {
            bytes_acknowledged: transfer.sender.acknowledged(),
            rtt: transfer.rtt(),
            ..self.stats
        }
    }
}
