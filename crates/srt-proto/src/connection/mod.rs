//! One SRT connection: the handshake, then the transfer, then the close.
//!
//! It follows draft-sharabayko-srt, section 4, "SRT Data Transmission and Control". This file
//! passes each packet to the mechanism that it is for.

mod error;
mod event;
mod options;
mod peer_error;
mod read_write;
mod transfer;

use std::{borrow::BorrowMut, fmt, net::SocketAddr, time::Instant};

pub use error::TransferError;
pub use event::Event;
use event::Reported;
use peer_error::PeerErrors;
pub(crate) use transfer::Transfer;

use crate::{
    CloseNotice, CloseReason, CloseRecord, Config, ConnectError, GroupKind, LinkState, Mode, Route,
    SocketId, Stats, Transmit,
    close::{CloseState, Fault, SendProgress},
    group::{Bonding, Member, Role},
    handshake::{Concluded, HandshakeState, Outcome},
    packet::{Extension, Malformed, Packet, PacketHeader, expired_count, handshake::Handshake},
    receive,
    seal::{self, Seal},
    send,
    timing::{PeerTime, earliest, timestamp},
};

/// User data and a Peer Error can crash srt-rs, which gives an older version than this.
const OLDEST_TOLERANT_PEER: u32 = 0x01_04_00;

/// One SRT connection, made by an [`Endpoint`](crate::Endpoint). The links of a
/// [`Group`](crate::Group) are connections, and so is the side that it shows to the application.
///
/// After any call that takes `&mut self`, the driver calls
/// [`poll_transmit`](Self::poll_transmit) and [`poll_event`](Self::poll_event) until they return
/// `None`, and then sets its timer to [`poll_timeout`](Self::poll_timeout). Handling a batch of
/// datagrams first is fine, and saves ACKs.
pub struct Connection {
    id: SocketId,
    pub(crate) route: Route,
    /// Timestamps count from here.
    pub(crate) epoch: Instant,
    pub(crate) config: Config,
    pub(crate) handshake: HandshakeState,
    /// Present once the handshake has succeeded. It outlives the close, for the reader's sake.
    pub(crate) transfer: Option<Transfer>,
    seal: Option<Box<Seal>>,
    pub(crate) role: Role,
    pub(crate) close_state: CloseState,
    pub(crate) peer_errors: PeerErrors,
    pub(crate) stats: Stats,
    reported: Reported,
}

/// # Driving it
impl Connection {
    pub(crate) fn new(
        now: Instant,
        id: SocketId,
        route: Route,
        config: Config,
        handshake: HandshakeState,
    ) -> Self {
        Self {
            id,
            route,
            epoch: now,
            config,
            handshake,
            transfer: None,
            seal: None,
            role: Role::Single,
            close_state: CloseState::new(),
            peer_errors: PeerErrors::default(),
            stats: Stats::default(),
            reported: Reported::new(),
        }
    }

    /// Acts on the end of the handshake, if that is what just happened.
    pub(crate) fn on_outcome(&mut self, now: Instant, outcome: Option<Outcome>) {
        match outcome {
            None => {}
            Some(Outcome::Connected(concluded)) => self.begin_transfer(now, concluded),
            Some(Outcome::ResponseRejected(_, code, seal)) => {
                self.seal = seal;
                self.abort(
                    now,
                    CloseNotice::engine(CloseReason::LATE).with_message(code.description()),
                );
            }
            Some(Outcome::Failed(_)) => self.close_state.enter_closed(),
        }
    }

    fn begin_transfer(&mut self, now: Instant, (mut negotiated, mut keys): Concluded) {
        self.seal = keys.seal.take();
        if let Role::Link(member) = &mut self.role {
            (negotiated.send_seq, negotiated.receive_seq) =
                (member.initial_seq, member.initial_seq);
            member.negotiated = Some(Box::new(negotiated));
        }
        let (ipv6, rtt) = (self.route.remote_addr.is_ipv6(), self.handshake.round_trip(now));
        let mut transfer =
            Transfer::new(now, self.epoch, self.id, &self.config, (negotiated, keys), ipv6, rtt);
        if let Some(member) = self.role.member() {
            send::bonding::become_link(&mut transfer.sender);
            receive::bonding::become_link(&mut transfer.receiver, member.floor..member.limit);
        }
        self.transfer = Some(transfer);
    }

    /// Does what was due at [`poll_timeout`](Self::poll_timeout). An early call is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        let outcome = self.handshake.on_timeout(now);
        self.on_outcome(now, outcome);
        self.peer_errors.on_timeout(now);
        let was_transferring = self.close_state.is_transferring();
        if let Some(transfer) = &mut self.transfer {
            transfer.receiver.advance(now, &mut self.stats);
            let is_on_wire = was_transferring && self.role.aggregate().is_none();
            if is_on_wire && transfer.is_peer_idle(now) {
                self.close_state.on_peer_idle(now);
            } else if is_on_wire {
                transfer.sender.on_timeout(now, &mut self.stats);
            }
        }
        self.advance_close(now, was_transferring);
    }

    pub(crate) fn advance_close(&mut self, now: Instant, was_transferring: bool) {
        if self.close_state.record().is_none() {
            return;
        }
        let progress = match &self.transfer {
            Some(_) if self.peer_errors.received().is_some() => {
                self.close_state.linger_until(self.peer_errors.deadline().unwrap_or(now));
                SendProgress::Incomplete
            }
            Some(transfer) => transfer.send_progress(now),
            None => SendProgress::Complete,
        };
        self.close_state.advance(now, progress);
        if let Some(transfer) = &mut self.transfer
            && was_transferring
            && !self.close_state.is_transferring()
        {
            transfer.sender.release();
            transfer.receiver.on_transfer_end(&self.stats);
        }
        // A repeated SHUTDOWN unsettles the close until it has been answered.
        self.refresh(&Event::Settled);
        self.refresh(&Event::Drained);
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. A live connection has deadlines
    /// until its last message's play time, also after it has drained.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let transfer = self.transfer.as_ref();
        let open = transfer.filter(|_| self.close_state.is_transferring());
        earliest([
            self.handshake.deadline(),
            open.and_then(|transfer| match self.role.aggregate() {
                Some(group) => earliest([group.deadline, transfer.sender.expiry_deadline()]),
                None => transfer.deadline(),
            }),
            open.filter(|_| {
                self.close_state.is_lingering() && self.peer_errors.received().is_none()
            })
            .and_then(Transfer::played_out_at),
            open.and(self.peer_errors.deadline()),
            transfer.and_then(|transfer| transfer.receiver.next_play_time()),
            self.close_state.deadline(),
        ])
    }

    /// Whether the connection has ended and has nothing more to send of its own accord. The driver
    /// may then pass it to [`Endpoint::remove`](crate::Endpoint::remove); unread data stays readable.
    pub fn is_drained(&self) -> bool {
        self.close_state.is_drained() && self.handshake.deadline().is_none()
    }

    /// Takes a datagram that the endpoint routed here. During the handshake, and when the peer
    /// announces a key, this may derive a key from the passphrase, which takes about a millisecond.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &[u8]) {
        if let Err(Malformed) = self.on_datagram(now, datagram) {
            self.stats.packets_malformed += 1;
        }
    }

    /// Says how long before their `now` the next datagrams reached this host, for a driver that has
    /// receive timestamps. Only the estimates of the link's capacity and the receiving rate use it,
    /// which would otherwise measure how fast the driver reads. Default: zero.
    pub fn set_receive_delay(&mut self, delay: std::time::Duration) {
        if let Some(transfer) = &mut self.transfer {
            transfer.receiver.set_receive_delay(delay);
        }
    }

    /// Lets a steady live stream's messages wait up to 20 ms, so that up to 8 leave in one batch. It is
    /// for a driver with GSO, a fine timer and many connections. Play times do not change. The wait is at most a
    /// sixteenth of what four round trips leave of the latency, and there is none after a loss,
    /// with FEC, in a group, or with a time to live. Default: off. It can be set once connected.
    pub fn set_coalescing(&mut self, is_enabled: bool) {
        if let Some(transfer) = &mut self.transfer {
            transfer.sender.set_coalescing(is_enabled && self.role.aggregate().is_none(), self.id);
        }
    }

    /// Until when [coalescing](Self::set_coalescing) holds what was written. If the driver's timer is set
    /// for no later than that, a write needs none of the calls that otherwise follow it.
    pub fn held_until(&self) -> Option<Instant> {
        self.transfer.as_ref()?.sender.held_until()
    }

    fn on_datagram(&mut self, now: Instant, datagram: &[u8]) -> Result<(), Malformed> {
        let time = PeerTime { timestamp: PacketHeader::parse(datagram)?.timestamp, arrived: now };
        let packet = Packet::parse(datagram)?;
        let outcome = match packet {
            Packet::Handshake(body) => {
                let handshake = Handshake::parse(body)?;
                // A rendezvous peer that has restarted must not keep its dead connection alive.
                if self.transfer.is_some() && handshake.socket_id != self.handshake.peer_id() {
                    return Ok(());
                }
                let was_responding = self.handshake.is_responding();
                let outcome = self.handshake.on_handshake(&self.config, &handshake, time);
                // In a rendezvous, the stream id is that of the initiator.
                if !was_responding && self.handshake.is_responding() {
                    self.config.stream_id =
                        handshake.extensions.stream_id.or(self.config.stream_id.take());
                }
                outcome
            }
            Packet::Data(_) | Packet::Keepalive | Packet::Extension(_) => {
                self.handshake.on_traffic(now)
            }
            _ => None,
        };
        self.on_outcome(now, outcome);

        match (packet, &mut self.seal) {
            (Packet::Extension(Extension::Sealed(_)), Some(seal)) => {
                let mut scratch = [0; _];
                let opened = seal.open(datagram, &mut scratch);
                match opened.map(Packet::parse).transpose()?.filter(seal::covers).zip(opened) {
                    Some((packet, opened)) => self.on_packet(time, packet, opened),
                    None => self.stats.packets_unauthentic += 1,
                }
            }
            (packet, Some(_)) if seal::covers(&packet) => self.stats.packets_unauthentic += 1,
            (packet, _) => self.on_packet(time, packet, datagram),
        }
        Ok(())
    }

    fn on_packet(&mut self, time: PeerTime, packet: Packet<'_>, datagram: &[u8]) {
        let now = time.arrived;
        // Data and SHUTDOWNs that overtake the end of the handshake will come again.
        if self.transfer.is_none() && self.close_state.record().is_none() {
            return;
        }
        let was_transferring = self.close_state.is_transferring();
        if let Some(count) = expired_count::parse(&packet, datagram)
            && let Some(transfer) = &mut self.transfer
        {
            transfer.receiver.on_expired_count(count);
        }
        // Also during our close: libsrt acknowledges data before it tries to write it.
        if let Packet::PeerError(code) = packet {
            self.on_peer_error(now, code);
        }
        match (packet, &mut self.transfer) {
            (Packet::Shutdown(shutdown), transfer) => {
                if let Some(transfer) = transfer.as_mut().filter(|_| self.seal.is_some()) {
                    transfer.receiver.on_stated_end(shutdown.end);
                }
                self.close_state.on_shutdown(now, shutdown, self.seal.is_some());
            }
            (packet, Some(transfer)) if was_transferring => {
                if let Err(fault) = transfer.handle(time, packet, &mut self.stats) {
                    self.on_fault(now, fault);
                }
            }
            _ => self.close_state.on_peer_traffic(),
        }
        self.advance_close(now, was_transferring);
    }

    pub(crate) fn on_peer_error(&mut self, now: Instant, code: u32) {
        self.peer_errors.on_received(now, code);
        self.refresh(&Event::Writable);
    }

    fn on_fault(&mut self, now: Instant, Fault(reason, what): Fault) {
        // On a link, libsrt speaks of packets that another one carried.
        if reason == CloseReason::ROGUE && self.role.member().is_some() {
            self.stats.packets_malformed += 1;
        } else {
            self.abort(now, CloseNotice::engine(reason).with_message(what));
        }
    }

    /// Replaces the contents of `buf` with the next datagrams to send: at most `max_segments`, which
    /// must be 1 or more, and at most [`Transmit::MAX_LEN`] bytes.
    pub fn poll_transmit(
        &mut self,
        now: Instant,
        max_segments: usize,
        buf: &mut Vec<u8>,
    ) -> Option<Transmit> {
        buf.clear();
        if self.role.aggregate().is_some() {
            return None;
        }
        let header = self.header(now);
        let mut segment_size = if let Some(handshake) = self.handshake.poll_handshake(now) {
            handshake.encode(header, self.route.remote_addr.ip(), buf);
            buf.len()
        } else if self.peer_errors.poll_packet(header, buf)
            || self.transfer.as_mut().is_some_and(|transfer| transfer.poll_flushed(buf))
        {
            buf.len()
        } else if self.close_state.is_transferring() {
            self.transfer.as_mut()?.poll_transmit(
                now,
                header,
                max_segments,
                &mut self.stats,
                buf,
            )?
        } else {
            self.poll_closing(now, header, buf)?;
            buf.len()
        };
        if segment_size == buf.len()
            && let Some(count) = self.transfer.as_ref().and_then(Transfer::expired_count)
        {
            expired_count::append(count, buf);
            segment_size = buf.len();
        }
        if let Some(seal) = &mut self.seal
            && Packet::parse(buf).is_ok_and(|packet| seal::covers(&packet))
        {
            seal.seal(buf);
            segment_size = buf.len();
        }
        Some(Transmit { route: self.route, segment_size })
    }

    fn header(&self, now: Instant) -> PacketHeader {
        PacketHeader {
            timestamp: timestamp(self.epoch, now),
            destination: self.handshake.peer_id(),
        }
    }

    fn poll_closing(
        &mut self,
        now: Instant,
        header: PacketHeader,
        buf: &mut Vec<u8>,
    ) -> Option<()> {
        // A last ACK goes first, or the peer would count as undelivered what we have read.
        let is_flushing =
            self.transfer.as_mut().filter(|_| self.close_state.is_closing()).is_some_and(
                |transfer| {
                    transfer.user_data.poll_packet(header, buf)
                        || transfer.receiver.poll_ack(now, header, &mut self.stats, buf)
                },
            );
        if !is_flushing {
            let sealed = self.transfer.as_ref().filter(|_| self.seal.is_some());
            let end = sealed.map(|transfer| transfer.sender.next_seq()).unwrap_or_default();
            self.close_state.poll_shutdown(now, end)?.encode(header, buf);
        }
        Some(())
    }

    /// The next change that the application may be waiting for.
    ///
    /// An event comes when its condition turns true, and again only after the condition was false.
    /// So a reader that has been woken reads until it is blocked. Events take no memory while they
    /// wait, and one whose condition has passed is not reported.
    pub fn poll_event(&mut self) -> Option<Event> {
        let handshake =
            self.handshake_result()?.map_or_else(Event::ConnectFailed, |()| Event::Connected);
        if self.reported.insert(&handshake) {
            return Some(handshake);
        }
        Event::AFTER_HANDSHAKE
            .into_iter()
            .find(|event| self.refresh(event) && self.reported.insert(event))
    }

    /// Returns whether the event's condition holds. If not, the event may be reported again.
    fn refresh(&mut self, event: &Event) -> bool {
        let holds = match event {
            Event::Connected | Event::ConnectFailed(_) => true,
            Event::Readable => self.is_readable(),
            Event::Writable => self.is_writable(),
            Event::UserDataReadable => self.is_user_data_readable(),
            Event::UserDataWritable => self.is_user_data_writable(),
            Event::Acknowledged => self.unacknowledged_bytes() == 0,
            Event::Closed => self.close_record().is_some(),
            Event::Settled => self.is_settled(),
            Event::Drained => self.is_drained(),
        };
        if !holds {
            self.reported.remove(event);
        }
        holds
    }

    /// For when nothing will drive the connection any more. It is aborted with `CLEANUP` unless it has
    /// ended, and the messages that wait for their play time become readable at once.
    pub fn abandon(&mut self, now: Instant) {
        // This comes first, because a close discards what is held after a gap.
        if let Some(transfer) = &mut self.transfer {
            transfer.receiver.flush(now, &mut self.stats);
        }
        if let Role::Link(member) = &mut self.role {
            member.is_abandoned = true;
        }
        self.abort(now, CloseNotice::engine(CloseReason::CLEANUP));
    }
}

/// # State and closing
impl Connection {
    /// This end's socket id.
    pub fn id(&self) -> SocketId {
        self.id
    }

    /// The peer's address; for a group, that of its first link.
    pub fn remote_addr(&self) -> SocketAddr {
        self.route.remote_addr
    }

    /// The stream id that the caller sent. It is decoded lossily, and [`option`](Self::option) has it
    /// unchanged. It may hold NUL characters, and is not cut there. Escape it before printing.
    pub fn stream_id(&self) -> Option<&str> {
        self.config.stream_id.as_ref().map(|id| id.text())
    }

    /// How the handshake ended, or `None` while it goes on.
    pub fn handshake_result(&self) -> Option<Result<(), ConnectError>> {
        self.handshake.result()
    }

    fn ending(&self) -> Option<TransferError> {
        match self.handshake_result()? {
            Ok(()) => self.close_record().cloned().map(TransferError::Closed),
            Err(error) => Some(TransferError::NotConnected(error)),
        }
    }

    fn has_ended(&self) -> bool {
        self.close_record().is_some() || matches!(self.handshake_result(), Some(Err(_)))
    }

    /// What the connection carries.
    pub fn mode(&self) -> Mode {
        self.config.mode
    }

    /// Whether the ends have agreed on [sealed control](crate::Config::with_sealing).
    pub fn is_sealed(&self) -> bool {
        self.seal.is_some() || self.role.aggregate().is_some_and(|group| group.is_sealed)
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

    /// The sequence number of the first packet that this end sends (`SRTO_ISN`), once the handshake has
    /// succeeded. The peer's is the same, except in a rendezvous. A link has that of its group.
    pub fn initial_sequence(&self) -> Option<u32> {
        Some(self.transfer.as_ref()?.sender.initial_seq().value())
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
        !self.close_state.is_transferring()
            && (self.unacknowledged_bytes() > 0 || self.close_state.is_cut_short())
    }

    /// The [`TransferError::PeerError`], if the peer has sent one. Writes fail with it once the
    /// connection [is writable](Self::is_writable) again: when the peer has closed, so that its reason
    /// is on record, or else after 250 ms. A close waits no longer than that.
    pub fn peer_error(&self) -> Option<TransferError> {
        self.peer_errors.received().map(|code| TransferError::PeerError { code })
    }

    /// Tells the peer that what it sends cannot be written to its file: Peer Error 4000, which libsrt's
    /// `srt_recvfile` sends. Like that, it goes out once and leaves the connection open, so follow it
    /// with a close that gives a reason.
    ///
    /// It does nothing unless the connection is open, and nothing for a peer older than SRT 1.4.0.
    pub fn send_peer_error(&mut self) {
        self.peer_errors.is_due |= !self.has_ended()
            && self.transfer.as_ref().is_some_and(|it| it.peer_version >= OLDEST_TOLERANT_PEER);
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
        let was_transferring = self.close_state.is_transferring();
        self.close_state.close(now, notice, deadline, self.is_sealed());
        if !self.is_control_payload_allowed() {
            self.close_state.withhold_message();
        }
        let header = self.header(now);
        if let Some(transfer) = self.transfer.as_mut().filter(|_| was_transferring) {
            transfer.flush(now, header, self.id, &mut self.stats);
            transfer.receiver.discard_further_data(&self.stats);
        }
        self.advance_close(now, was_transferring);
    }

    /// Who ended the connection and why, or `None` while it is open.
    pub fn close_record(&self) -> Option<&CloseRecord> {
        self.close_state.record()
    }

    /// Whether a program may now exit: the peer has answered our SHUTDOWN, its first few copies are
    /// out, or there is none to send. Further copies follow for as long as the connection is driven.
    ///
    /// A [`Group`](crate::Group) waits for its links to settle. For a group from
    /// [`Endpoint::new_group`](crate::Endpoint::new_group) or `accept_group`, ask each link too.
    pub fn is_settled(&self) -> bool {
        self.close_state.is_settled()
            && !self.role.aggregate().is_some_and(|it| it.has_unsettled_link)
    }

    /// The counters so far. A group counts each message once; retransmissions show in those of its links.
    pub fn stats(&self) -> Stats {
        let mut stats = self.stats;
        if let Some(transfer) = &self.transfer {
            transfer.report(&mut stats);
        }
        if let Some(group) = self.role.aggregate() {
            let Stats { rtt, send_key_state, receive_key_state, key_length, cipher, .. } =
                group.link_stats;
            stats = Stats { rtt, send_key_state, receive_key_state, key_length, cipher, ..stats };
        }
        stats
    }
}

/// # Groups
impl Connection {
    /// Lets a group from [`Endpoint::new_group`](crate::Endpoint::new_group) or
    /// [`accept_group`](crate::Endpoint::accept_group) and its links act on one another, as
    /// [`Group::exchange`](crate::Group::exchange) does, but for timeouts and redialing. On other
    /// connections it does nothing. New drivers should use [`Group`](crate::Group).
    pub fn exchange<L: BorrowMut<Self>>(&mut self, now: Instant, links: &mut [L]) {
        Bonding::exchange_embedded(now, self, links);
    }

    /// How it uses its links, if it is a group.
    pub fn group_kind(&self) -> Option<GroupKind> {
        self.role.aggregate()?.kind
    }

    /// What it is doing, if it is a link of a group.
    pub fn link_state(&self) -> Option<LinkState> {
        self.role
            .member()
            .map(|member| if self.has_ended() { LinkState::Down } else { member.state })
    }

    /// The weight that the caller gave it, if it is a link of a group.
    pub fn link_weight(&self) -> Option<u16> {
        self.role.member().map(|member| member.weight)
    }

    /// Makes this new connection a link of a group.
    pub(crate) fn join(&mut self, member: Box<Member>) {
        (self.epoch, self.role) = (member.epoch, Role::Link(member));
    }
}

/// Leaves the buffers out, since they hold plaintext.
impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("id", &self.id)
            .field("remote", &self.route.remote_addr)
            .field("config", &self.config)
            .field("handshake", &self.handshake_result())
            .field("close_record", &self.close_record())
            .finish_non_exhaustive()
    }
}
