//! One connection's state: the handshake, then the transfer, then the close.

mod application;
mod data;
mod exchange;
mod links;
mod transfer;

use std::{fmt, time::Instant};

pub use data::TransferError;
use transfer::Transfer;

use crate::{
    CloseNotice, CloseReason, Config, Route, SocketId, Stats, Transmit,
    close::{Closer, Delivery, Fault},
    group::{Group, Member},
    handshake::{Agreement, Opening, Outcome},
    packet::{Envelope, Extension, Malformed, Packet, handshake::Handshake},
    seal::{self, Seal},
    timing::{PeerTime, earliest, timestamp},
};

#[derive(Debug)]
enum Role {
    Single,
    Link(Box<Member>),
    Group(Box<Group>),
}

/// One SRT connection, made by an [`Endpoint`](crate::Endpoint). It may also be a
/// [group](crate::Endpoint::new_group), or one of a group's links.
///
/// After any call that takes `&mut self`, the driver calls
/// [`poll_transmit`](Self::poll_transmit) until it returns `None`, and then sets its timer to
/// [`poll_timeout`](Self::poll_timeout). Handling a batch of datagrams first is fine, and saves ACKs.
pub struct Connection {
    id: SocketId,
    route: Route,
    /// Timestamps count from here.
    epoch: Instant,
    config: Config,
    opening: Opening,
    /// Present once the handshake has succeeded. It outlives the close, for the reader's sake.
    transfer: Option<Transfer>,
    seal: Option<Box<Seal>>,
    role: Role,
    closer: Closer,
    stats: Stats,
}

impl Connection {
    pub(crate) fn new(
        now: Instant,
        id: SocketId,
        route: Route,
        config: Config,
        opening: Opening,
    ) -> Self {
        Self {
            id,
            route,
            epoch: now,
            config,
            opening,
            transfer: None,
            seal: None,
            role: Role::Single,
            closer: Closer::new(),
            stats: Stats::default(),
        }
    }

    /// Acts on the end of the handshake, if that is what just happened.
    pub(crate) fn on_outcome(&mut self, now: Instant, outcome: Option<Outcome>) {
        match outcome {
            None => {}
            Some(Outcome::Agreed(agreement)) => self.begin_transfer(now, agreement),
            Some(Outcome::RefusedLate(_, code, seal)) => {
                self.seal = seal;
                self.abort(
                    now,
                    CloseNotice::engine(CloseReason::LATE).with_message(code.description()),
                );
            }
            Some(Outcome::Failed(_)) => self.closer.fall_silent(),
        }
    }

    fn begin_transfer(&mut self, now: Instant, (mut terms, mut keys): Agreement) {
        self.seal = keys.seal.take();
        if let Role::Link(member) = &mut self.role {
            (terms.send_seq, terms.receive_seq) = (member.initial_seq, member.initial_seq);
            member.terms = Some(Box::new(terms));
        }
        let (ipv6, rtt) = (self.route.remote.is_ipv6(), self.opening.round_trip(now));
        let mut transfer =
            Transfer::new(now, self.epoch, self.id, &self.config, (terms, keys), ipv6, rtt);
        if let Some(member) = self.member() {
            transfer.sender.become_link();
            transfer.receiver.become_link(member.floor);
        }
        self.transfer = Some(transfer);
    }

    /// Takes a datagram that the endpoint routed here.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &[u8]) {
        if let Err(Malformed) = self.on_datagram(now, datagram) {
            self.stats.packets_malformed += 1;
        }
    }

    fn on_datagram(&mut self, now: Instant, datagram: &[u8]) -> Result<(), Malformed> {
        let time = PeerTime { timestamp: Envelope::parse(datagram)?.timestamp, arrived: now };
        let packet = Packet::parse(datagram)?;
        let outcome = match packet {
            Packet::Handshake(body) => {
                let handshake = Handshake::parse(body)?;
                // A rendezvous peer that has restarted must not keep its dead connection alive.
                if self.transfer.is_some() && handshake.socket_id != self.opening.peer_id() {
                    return Ok(());
                }
                let was_responding = self.opening.is_responding();
                let outcome = self.opening.on_handshake(&self.config, &handshake, time);
                // In a rendezvous, the stream id is that of whichever end makes the offer.
                if !was_responding && self.opening.is_responding() {
                    self.config.stream_id =
                        handshake.blocks.stream_id.or(self.config.stream_id.take());
                }
                outcome
            }
            Packet::Data(_) | Packet::Keepalive | Packet::Extension(_) => {
                self.opening.on_traffic(now)
            }
            _ => None,
        };
        self.on_outcome(now, outcome);

        match (packet, &mut self.seal) {
            (Packet::Extension(Extension::Sealed(_)), Some(seal)) => {
                let mut scratch = [0; _];
                let opened = seal.open(datagram, &mut scratch).map(Packet::parse).transpose()?;
                match opened.filter(seal::covers) {
                    Some(packet) => self.on_packet(time, packet),
                    None => self.stats.packets_unauthentic += 1,
                }
            }
            (packet, Some(_)) if seal::covers(&packet) => self.stats.packets_unauthentic += 1,
            (packet, _) => self.on_packet(time, packet),
        }
        Ok(())
    }

    fn on_packet(&mut self, time: PeerTime, packet: Packet<'_>) {
        let now = time.arrived;
        // Data and SHUTDOWNs that overtake the end of the handshake will come again.
        if self.transfer.is_none() && self.closer.record().is_none() {
            return;
        }
        let was_transferring = self.closer.is_transferring();
        match (packet, &mut self.transfer) {
            (Packet::Shutdown(shutdown), transfer) => {
                if let Some(transfer) = transfer.as_mut().filter(|_| self.seal.is_some()) {
                    transfer.receiver.on_stated_end(shutdown.end);
                }
                self.closer.on_shutdown(now, shutdown, self.seal.is_some());
            }
            (packet, Some(transfer)) if was_transferring => {
                if let Err(fault) = transfer.handle(time, packet, &mut self.stats) {
                    self.on_fault(now, fault);
                }
            }
            _ => self.closer.on_peer_traffic(),
        }
        self.advance_close(now, was_transferring);
    }

    fn on_fault(&mut self, now: Instant, Fault(reason, what): Fault) {
        // On a link, libsrt speaks of packets that another one carried.
        if reason == CloseReason::ROGUE && self.member().is_some() {
            self.stats.packets_malformed += 1;
        } else {
            self.abort(now, CloseNotice::engine(reason).with_message(what));
        }
    }

    /// Does what was due at [`poll_timeout`](Self::poll_timeout). An early call is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        let outcome = self.opening.on_timeout(now);
        self.on_outcome(now, outcome);
        let was_transferring = self.closer.is_transferring();
        if let Some(transfer) = &mut self.transfer {
            transfer.receiver.advance(now, &mut self.stats);
            let is_on_wire = was_transferring && !matches!(self.role, Role::Group(_));
            if is_on_wire && transfer.is_peer_idle(now) {
                self.closer.on_peer_idle(now);
            } else if is_on_wire {
                transfer.sender.on_timeout(now, &mut self.stats);
            }
        }
        self.advance_close(now, was_transferring);
    }

    fn advance_close(&mut self, now: Instant, was_transferring: bool) {
        if self.closer.record().is_none() {
            return;
        }
        self.closer.advance(
            now,
            self.transfer.as_ref().map_or(Delivery::Complete, |transfer| transfer.delivery(now)),
        );
        if let Some(transfer) = &mut self.transfer
            && was_transferring
            && !self.closer.is_transferring()
        {
            transfer.sender.release();
            transfer.receiver.release_spare_memory();
            transfer.receiver.acknowledge_now();
        }
    }

    /// Replaces the contents of `buf` with the next datagrams to send: at most `max_segments`, which
    /// must be 1 or more, and at most 65,000 bytes.
    pub fn poll_transmit(
        &mut self,
        now: Instant,
        max_segments: usize,
        buf: &mut Vec<u8>,
    ) -> Option<Transmit> {
        buf.clear();
        if self.group().is_some() {
            return None;
        }
        let envelope =
            Envelope { timestamp: timestamp(self.epoch, now), destination: self.opening.peer_id() };
        let mut segment_size = if let Some(handshake) = self.opening.poll_handshake(now) {
            handshake.encode(envelope, self.route.remote.ip(), buf);
            buf.len()
        } else if self.closer.is_transferring() {
            self.transfer.as_mut()?.poll_transmit(
                now,
                envelope,
                max_segments,
                &mut self.stats,
                buf,
            )?
        } else {
            self.poll_farewell(now, envelope, buf)?;
            buf.len()
        };
        if let Some(seal) = &mut self.seal
            && Packet::parse(buf).is_ok_and(|packet| seal::covers(&packet))
        {
            seal.seal(buf);
            segment_size = buf.len();
        }
        Some(Transmit { route: self.route, segment_size })
    }

    fn poll_farewell(&mut self, now: Instant, envelope: Envelope, buf: &mut Vec<u8>) -> Option<()> {
        // A last ACK goes first, or the peer would count as undelivered what we have read.
        let has_last_words =
            self.transfer.as_mut().filter(|_| self.closer.is_repeating()).is_some_and(|transfer| {
                transfer.user_data.poll_packet(envelope, buf)
                    || transfer.receiver.poll_ack(now, envelope, &mut self.stats, buf)
            });
        if !has_last_words {
            let sealed = self.transfer.as_ref().filter(|_| self.seal.is_some());
            let end = sealed.map(|transfer| transfer.sender.next_seq()).unwrap_or_default();
            self.closer.poll_shutdown(now, end)?.encode(envelope, buf);
        }
        Some(())
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. A live connection has deadlines
    /// until its last message is due, also after it has drained.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let transfer = self.transfer.as_ref();
        let open = transfer.filter(|_| self.closer.is_transferring());
        earliest([
            self.opening.deadline(),
            open.and_then(|transfer| match self.group() {
                Some(group) => earliest([group.deadline, transfer.sender.expiry_deadline()]),
                None => transfer.deadline(),
            }),
            open.filter(|_| self.closer.is_lingering()).and_then(Transfer::played_out_at),
            transfer.and_then(|transfer| transfer.receiver.playout_deadline()),
            self.closer.deadline(),
        ])
    }

    /// Whether the connection has ended and has nothing more to send of its own accord. The driver
    /// may then pass it to [`Endpoint::remove`](crate::Endpoint::remove); unread data stays readable.
    pub fn is_drained(&self) -> bool {
        self.closer.is_drained() && self.opening.deadline().is_none()
    }
}

/// Leaves the buffers out, since they hold plaintext.
impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("id", &self.id)
            .field("remote", &self.route.remote)
            .field("config", &self.config)
            .field("handshake", &self.handshake_result())
            .field("close_record", &self.close_record())
            .finish_non_exhaustive()
    }
}
