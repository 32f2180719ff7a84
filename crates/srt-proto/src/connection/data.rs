//! Reading and writing.

use std::time::Instant;

use super::{Connection, Transfer};
use crate::{CloseRecord, ConnectError, MessageInfo, Mode, SendOptions, UserData};

/// User data can crash srt-rs, which gives an older version than this.
const OLDEST_USER_DATA_PEER: u32 = 0x01_04_00;

/// Why a read or write moved no data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// Try again once the matching `is_*` method of [`Connection`] holds.
    #[error("the connection is not ready")]
    Blocked,
    /// The handshake failed.
    #[error("not connected: {0}")]
    NotConnected(ConnectError),
    /// The connection has ended, and for a reader not as a complete transfer does.
    #[error("connection ended: {0}")]
    Closed(CloseRecord),
    /// The peer closed as if it had finished, but some of what it sent never came.
    #[error("the transfer was cut off with data missing: {0}")]
    Truncated(CloseRecord),
    /// A message or user data is empty or too large. Nothing was sent.
    #[error("the size must be from 1 to {limit} bytes, not {len}")]
    #[non_exhaustive]
    Size {
        /// What was given.
        len: usize,
        /// The most that this connection takes.
        limit: usize,
    },
    /// This connection cannot do that, for the reason given. Nothing was sent.
    #[error("{0}")]
    Unsupported(&'static str),
}

fn check_size(data: &[u8], limit: usize) -> Result<(), TransferError> {
    if (1..=limit).contains(&data.len()) {
        Ok(())
    } else {
        Err(TransferError::Size { len: data.len(), limit })
    }
}

impl Connection {
    /// Queues as much of `data` as there is room for, and returns how much that is. Outside stream
    /// mode, that part is one message.
    ///
    /// # Errors
    ///
    /// [`TransferError::Blocked`] while there is no room, and [`TransferError::Closed`] or
    /// [`TransferError::NotConnected`] once the connection has ended. On a link of a group,
    /// [`TransferError::Unsupported`].
    pub fn write(&mut self, now: Instant, data: &[u8]) -> Result<usize, TransferError> {
        let is_stream = self.mode() == Mode::Stream;
        let sender = &mut self.open_transfer()?.sender;
        let message = &data[..data.len().min(sender.max_message())];
        let written = match data {
            [] => return Ok(0),
            _ if is_stream => sender.write(data),
            _ if sender.write_message(now, message, SendOptions::default()) => message.len(),
            _ => 0,
        };
        if written > 0 { Ok(written) } else { Err(TransferError::Blocked) }
    }

    /// Queues one message of up to [`max_message_len`](Self::max_message_len) bytes.
    ///
    /// # Errors
    ///
    /// Those of [`write`](Self::write), [`TransferError::Size`], and in stream mode
    /// [`TransferError::Unsupported`].
    pub fn send_message(
        &mut self,
        now: Instant,
        data: &[u8],
        options: SendOptions,
    ) -> Result<(), TransferError> {
        self.require_messages()?;
        let sender = &mut self.open_transfer()?.sender;
        check_size(data, sender.max_message())?;
        if sender.write_message(now, data, options) { Ok(()) } else { Err(TransferError::Blocked) }
    }

    /// Hands `sink` up to `limit` received bytes, in one or more parts, and returns how many. Outside
    /// stream mode they are of one message, whose rest stays for the next read.
    ///
    /// Everything that arrived in order comes first, in live mode each at its time. Then `Ok(0)` is
    /// the end of a complete transfer: the peer closed plainly or without a reason, and nothing is
    /// missing that the mode promises to deliver. Every other ending is an error. A `limit` of 0 also
    /// gives `Ok(0)`.
    ///
    /// # Errors
    ///
    /// [`TransferError::Blocked`] while nothing is due. After the last data, [`TransferError::Closed`],
    /// [`TransferError::Truncated`] or [`TransferError::NotConnected`].
    pub fn read(&mut self, limit: usize, sink: impl FnMut(&[u8])) -> Result<usize, TransferError> {
        if limit == 0 { Ok(0) } else { self.read_part(limit, sink).map(|(len, _)| len) }
    }

    /// Hands `sink` the next message, in one or more parts. `Ok(None)` is the end of a complete
    /// transfer, as for [`read`](Self::read).
    ///
    /// # Errors
    ///
    /// Those of [`read`](Self::read), and in stream mode [`TransferError::Unsupported`].
    pub fn receive_message(
        &mut self,
        sink: impl FnMut(&[u8]),
    ) -> Result<Option<MessageInfo>, TransferError> {
        self.require_messages()?;
        self.read_part(usize::MAX, sink).map(|(_, info)| info)
    }

    fn read_part(
        &mut self,
        limit: usize,
        sink: impl FnMut(&[u8]),
    ) -> Result<(usize, Option<MessageInfo>), TransferError> {
        if !self.is_readable() {
            return Err(TransferError::Blocked);
        }
        let is_missing_data = match self.transfer.as_mut().map(|transfer| &mut transfer.receiver) {
            Some(receiver) if receiver.is_readable() => return Ok(receiver.read(limit, sink)),
            receiver => receiver.is_some_and(|receiver| receiver.is_missing_data()),
        };
        match self.ending().unwrap_or(TransferError::Blocked) {
            TransferError::Closed(record) if record.peer_finished() => {
                if is_missing_data {
                    Err(TransferError::Truncated(record))
                } else {
                    Ok((0, None))
                }
            }
            error => Err(error),
        }
    }

    /// Queues one unreliable packet of up to [`max_user_data_len`](Self::max_user_data_len) bytes,
    /// which goes out ahead of all data and outside the pacing. `kind` is the application's to
    /// choose. Stock peers ignore it.
    ///
    /// # Errors
    ///
    /// Those of [`write`](Self::write), and [`TransferError::Size`]. [`TransferError::Unsupported`] for a peer
    /// older than SRT 1.4.0, and unless the connection [allows it](Self::is_control_payload_allowed).
    pub fn send_user_data(&mut self, kind: u32, data: &[u8]) -> Result<(), TransferError> {
        if !self.is_control_payload_allowed() {
            return Err(TransferError::Unsupported(
                "the connection is not sealed, so user data would travel in the clear; allow that with cleartextcontrol",
            ));
        }
        let transfer = self.open_transfer()?;
        if transfer.peer_version < OLDEST_USER_DATA_PEER {
            return Err(TransferError::Unsupported(
                "user data can crash a peer older than SRT 1.4.0",
            ));
        }
        check_size(data, transfer.max_user_data)?;
        if !transfer.user_data.has_room() {
            return Err(TransferError::Blocked);
        }
        transfer.user_data.send(kind, data);
        Ok(())
    }

    /// The oldest user data that is waiting. Beyond the
    /// [queue's limit](crate::Config::with_user_data_queue), the oldest is dropped and counted.
    pub fn receive_user_data(&mut self) -> Option<UserData> {
        self.transfer.as_mut()?.user_data.receive()
    }

    /// The largest message: the payload size in live mode, and else what both ends' buffers hold.
    /// It is 0 until the handshake is over.
    pub fn max_message_len(&self) -> usize {
        self.transfer.as_ref().map_or(0, |transfer| transfer.sender.max_message())
    }

    /// The most user data that fits a packet. It is 0 until the handshake is over.
    pub fn max_user_data_len(&self) -> usize {
        self.transfer.as_ref().map_or(0, |transfer| transfer.max_user_data)
    }

    /// Whether a blocked reader should try again.
    pub fn is_readable(&self) -> bool {
        let Some(Transfer { receiver, .. }) = &self.transfer else { return self.has_ended() };
        receiver.is_readable() || (self.has_ended() && receiver.playout_deadline().is_none())
    }

    /// Whether a blocked writer should try again.
    pub fn is_writable(&self) -> bool {
        self.has_ended()
            || self.transfer.as_ref().is_some_and(|transfer| transfer.sender.is_writable())
    }

    /// Whether user data is waiting.
    pub fn is_user_data_readable(&self) -> bool {
        self.transfer.as_ref().is_some_and(|transfer| transfer.user_data.has_incoming())
    }

    /// Whether a blocked sender of user data should try again.
    pub fn is_user_data_writable(&self) -> bool {
        self.has_ended()
            || self.transfer.as_ref().is_some_and(|transfer| transfer.user_data.has_room())
    }

    fn require_messages(&self) -> Result<(), TransferError> {
        if self.mode() == Mode::Stream {
            Err(TransferError::Unsupported("stream mode has no messages"))
        } else {
            Ok(())
        }
    }

    fn open_transfer(&mut self) -> Result<&mut Transfer, TransferError> {
        match self.ending() {
            Some(error) => Err(error),
            None if self.member().is_some() => {
                Err(TransferError::Unsupported("a link carries only what its group sends"))
            }
            None => self.transfer.as_mut().ok_or(TransferError::Blocked),
        }
    }

    fn ending(&self) -> Option<TransferError> {
        match self.handshake_result()? {
            Ok(()) => self.close_record().cloned().map(TransferError::Closed),
            Err(error) => Some(TransferError::NotConnected(error)),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.close_record().is_some() || matches!(self.handshake_result(), Some(Err(_)))
    }
}
