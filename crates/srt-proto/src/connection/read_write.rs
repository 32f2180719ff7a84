//! What the application reads and writes: bytes, messages and user data.

use std::time::Instant;

use super::{Connection, Event, OLDEST_TOLERANT_PEER, Transfer, TransferError, error::check_size};
use crate::{MessageInfo, Mode, SendOptions, UserData, send};

/// # Reading and writing
impl Connection {
    /// Queues as much of `data` as there is room for, and returns how much that is. Outside stream
    /// mode, that part is one message.
    ///
    /// # Errors
    ///
    /// [`TransferError::Blocked`] while there is no room, and [`TransferError::Closed`] or
    /// [`TransferError::NotConnected`] once the connection has ended. After a Peer Error,
    /// [`TransferError::PeerError`] in their place. On a link of a group, [`TransferError::Unsupported`].
    pub fn write(&mut self, now: Instant, data: &[u8]) -> Result<usize, TransferError> {
        let is_stream = self.mode() == Mode::Stream;
        let sender = self.open_sender()?;
        let message = &data[..data.len().min(sender.max_message())];
        let written = match data {
            [] => return Ok(0),
            _ if is_stream => sender.write(now, data),
            _ if sender.write_message(now, message, SendOptions::default()) => message.len(),
            _ => 0,
        };
        self.on_write();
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
        let sender = self.open_sender()?;
        check_size(data, sender.max_message())?;
        let is_queued = sender.write_message(now, data, options);
        self.on_write();
        if is_queued { Ok(()) } else { Err(TransferError::Blocked) }
    }

    fn on_write(&mut self) {
        self.refresh(&Event::Writable);
        self.refresh(&Event::Acknowledged);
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
        if !self.refresh(&Event::Readable) {
            return Err(TransferError::Blocked);
        }
        let is_missing_data = match self.transfer.as_mut().map(|transfer| &mut transfer.receiver) {
            Some(receiver) if receiver.is_readable() => {
                let read = receiver.read(limit, sink);
                self.refresh(&Event::Readable);
                return Ok(read);
            }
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
        if transfer.peer_version < OLDEST_TOLERANT_PEER {
            return Err(TransferError::Unsupported(
                "user data can crash a peer older than SRT 1.4.0",
            ));
        }
        check_size(data, transfer.max_user_data)?;
        if !transfer.user_data.has_room() {
            return Err(TransferError::Blocked);
        }
        transfer.user_data.send(kind, data);
        self.refresh(&Event::UserDataWritable);
        Ok(())
    }

    /// The oldest user data that is waiting. Beyond the
    /// [queue's limit](crate::Config::with_user_data_queue), the oldest is dropped and counted.
    pub fn receive_user_data(&mut self) -> Option<UserData> {
        let data = self.transfer.as_mut()?.user_data.receive();
        self.refresh(&Event::UserDataReadable);
        data
    }

    /// The largest message: the payload size in live mode, and else what both ends' buffers hold.
    /// It is 0 until the handshake is over.
    pub fn max_message_len(&self) -> usize {
        self.transfer.as_ref().map_or(0, |transfer| transfer.sender.max_message())
    }

    /// The [sequence number](MessageInfo::sequence) and the [message number](MessageInfo::number) that
    /// the next message written gets. `None` in stream mode, on a link, and unless the connection is open.
    ///
    /// Packets are numbered as they are first sent. So if a message that is still queued expires unsent,
    /// the sequence number turns out lower by its packets. The message number holds in any case.
    pub fn next_message(&self) -> Option<(u32, u32)> {
        let takes_messages =
            self.mode() != Mode::Stream && self.role.member().is_none() && !self.has_ended();
        let (seq, number) =
            self.transfer.as_ref().filter(|_| takes_messages)?.sender.next_message();
        Some((seq.value(), number))
    }

    /// The most user data that fits a packet. It is 0 until the handshake is over.
    pub fn max_user_data_len(&self) -> usize {
        self.transfer.as_ref().map_or(0, |transfer| transfer.max_user_data)
    }

    /// Whether a blocked reader should try again.
    pub fn is_readable(&self) -> bool {
        let Some(Transfer { receiver, .. }) = &self.transfer else { return self.has_ended() };
        receiver.is_readable() || (self.has_ended() && receiver.next_play_time().is_none())
    }

    /// Whether a blocked writer should try again.
    pub fn is_writable(&self) -> bool {
        if self.peer_errors.received().is_some() {
            return self.has_ended() || self.peer_errors.deadline().is_none();
        }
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

    fn open_sender(&mut self) -> Result<&mut send::Sender, TransferError> {
        match self.peer_error() {
            Some(error) if self.is_writable() => Err(error),
            Some(_) => Err(TransferError::Blocked),
            None => Ok(&mut self.open_transfer()?.sender),
        }
    }

    fn open_transfer(&mut self) -> Result<&mut Transfer, TransferError> {
        match self.ending() {
            Some(error) => Err(error),
            None if self.role.member().is_some() => {
                Err(TransferError::Unsupported("a link carries only what its group sends"))
            }
            None => self.transfer.as_mut().ok_or(TransferError::Blocked),
        }
    }
}
