//! What the application asks about a connection, and how it ends one.

use std::{net::SocketAddr, time::Instant};

use super::Connection;
use crate::{CloseNotice, CloseRecord, ConnectError, Mode, SocketId, Stats, group::Group};

impl Connection {
    /// This end's socket id.
    pub fn id(&self) -> SocketId {
        self.id
    }

    /// The peer's address; for a group, that of its first link.
    pub fn remote_addr(&self) -> SocketAddr {
        self.route.remote_addr
    }

    /// The stream id that the caller sent. A peer's is decoded lossily; escape it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.config.stream_id.as_deref()
    }

    /// How the handshake ended, or `None` while it goes on.
    pub fn handshake_result(&self) -> Option<Result<(), ConnectError>> {
        self.handshake.result()
    }

    /// What the connection carries.
    pub fn mode(&self) -> Mode {
        self.config.mode
    }

    /// Whether the ends have agreed on [sealed control](crate::Config::with_sealing).
    pub fn is_sealed(&self) -> bool {
        self.seal.is_some() || self.group().is_some_and(|group| group.is_sealed)
    }

    /// Whether close messages and user data may be sent. With a passphrase, that takes a seal or
    /// [`Config::with_cleartext_control`](crate::Config::with_cleartext_control).
    pub fn is_control_payload_allowed(&self) -> bool {
        let encryption = &self.config.encryption;
        encryption.passphrase.is_none() || encryption.cleartext_control || self.is_sealed()
    }

    /// The peer's SRT version as major, minor and patch, once the handshake has succeeded.
    pub fn peer_version(&self) -> Option<[u8; 3]> {
        let [_, version @ ..] = self.transfer.as_ref()?.peer_version.to_be_bytes();
        Some(version)
    }

    /// The FEC settings that the ends have agreed on, with every field given.
    pub fn packet_filter(&self) -> Option<String> {
        self.transfer.as_ref()?.fec.map(|fec| fec.to_string())
    }

    /// How many written bytes the peer has not acknowledged. After the close, how many it never did.
    pub fn unacknowledged_bytes(&self) -> usize {
        self.transfer.as_ref().map_or(0, |transfer| transfer.sender.unacknowledged())
    }

    /// Whether the connection ended with written data unacknowledged or, at our own close, with live
    /// messages not yet played.
    pub fn is_cut_short(&self) -> bool {
        !self.closer.is_transferring()
            && (self.unacknowledged_bytes() > 0 || self.closer.is_cut_short())
    }

    /// Records the reason, waits up to the linger time for written data to be acknowledged and, in
    /// live mode, played, and then tells the peer. Data that arrives from now on is dropped.
    ///
    /// If the wait is cut short, a plain or unstated close goes out as `INTERNAL`, so that the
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
        if let outcome @ Some(_) = self.handshake.abort(now, ConnectError::Closed) {
            return self.on_outcome(now, outcome);
        }
        let was_transferring = self.closer.is_transferring();
        self.closer.close(now, notice, deadline, self.is_sealed());
        if !self.is_control_payload_allowed() {
            self.closer.withhold_message();
        }
        if let Some(transfer) = self.transfer.as_mut().filter(|_| was_transferring) {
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
    /// For a group, this has to hold for each of its links too.
    pub fn is_settled(&self) -> bool {
        self.closer.is_settled()
    }

    /// The counters so far. A group counts each message once; repairs show in those of its links.
    pub fn stats(&self) -> Stats {
        let mut stats = self.stats;
        if let Some(transfer) = &self.transfer {
            transfer.report(&mut stats);
        }
        if let Some(Group { link_stats: link, .. }) = self.group() {
            let Stats { rtt, send_key_state, receive_key_state, key_length, cipher, .. } = *link;
            stats = Stats { rtt, send_key_state, receive_key_state, key_length, cipher, ..stats };
        }
        stats
    }
}
