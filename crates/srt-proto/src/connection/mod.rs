//! One connection's state: the handshake, then the transfer, then the close.

mod application;
mod transfer;

use std::time::Instant;

pub use application::TransferError;
use transfer::Transfer;

use crate::{
    CloseNotice, CloseReason, Config, ConnectError, Route, SocketId, Stats, Transmit,
    close::Closer,
    handshake::{Caller, Outcome, Terms},
    packet::{
        Envelope, Malformed, Packet,
        handshake::{Handshake, Kind},
    },
    send::ProtocolViolation,
    seq::SeqNo,
    timing::earliest,
};

#[derive(Debug)]
enum Opening {
    Calling(Caller),
    /// The caller's handshake has succeeded.
    Called,
    /// The listener's end. It sends its response again whenever the request comes again.
    Accepted {
        response: Handshake,
        response_due: bool,
    },
    Failed(ConnectError),
}

/// One SRT connection, made by [`Endpoint::connect`](crate::Endpoint::connect) or
/// [`Endpoint::accept`](crate::Endpoint::accept).
///
/// After any call that takes `&mut self`, the driver calls
/// [`poll_transmit`](Self::poll_transmit) until it returns `None`, and then sets its timer to
/// [`poll_timeout`](Self::poll_timeout). Handling a batch of datagrams first is fine, and saves ACKs.
#[derive(Debug)]
pub struct Connection {
    id: SocketId,
    peer_id: SocketId,
    route: Route,
    /// Timestamps count from here.
    epoch: Instant,
    config: Config,
    opening: Opening,
    /// Present once the handshake has succeeded. It outlives the close, for the reader's sake.
    transfer: Option<Transfer>,
    closer: Closer,
    stats: Stats,
}

impl Connection {
    pub(crate) fn call(
        now: Instant,
        id: SocketId,
        route: Route,
        config: Config,
        initial_seq: SeqNo,
    ) -> Self {
        let caller = Caller::new(now, &config, id, initial_seq);
        Self::new(now, id, route, config, Opening::Calling(caller))
    }

    pub(crate) fn answer(
        now: Instant,
        route: Route,
        mut config: Config,
        request: Handshake,
        terms: &Terms,
        response: Handshake,
    ) -> Self {
        config.stream_id = request.blocks.stream_id;
        let transfer = Transfer::new(now, &config, terms, route.remote.is_ipv6(), None);
        let id = response.socket_id;
        Self {
            peer_id: request.socket_id,
            transfer: Some(transfer),
            ..Self::new(now, id, route, config, Opening::Accepted { response, response_due: true })
        }
    }

    fn new(now: Instant, id: SocketId, route: Route, config: Config, opening: Opening) -> Self {
        Self {
            id,
            peer_id: SocketId::LISTENER,
            route,
            epoch: now,
            config,
            opening,
            transfer: None,
            closer: Closer::new(),
            stats: Stats::default(),
        }
    }

    /// Takes a datagram that the endpoint routed here.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &[u8]) {
        let handled = Packet::parse(datagram).and_then(|packet| {
            if let Packet::Handshake(body) = packet {
                self.on_handshake(now, &Handshake::parse(body)?);
            }
            self.on_packet(now, packet);
            Ok(())
        });
        if let Err(Malformed) = handled {
            self.stats.packets_malformed += 1;
        }
    }

    fn on_handshake(&mut self, now: Instant, handshake: &Handshake) {
        match &mut self.opening {
            Opening::Calling(caller) => match caller.on_response(now, &self.config, handshake) {
                None => {}
                Some(Outcome::Failed(error)) => self.fail(error),
                Some(Outcome::Answered { peer_id, terms: Ok(terms) }) => {
                    let (ipv6, rtt) = (self.route.remote.is_ipv6(), caller.round_trip(now));
                    self.transfer = Some(Transfer::new(now, &self.config, &terms, ipv6, rtt));
                    (self.peer_id, self.opening) = (peer_id, Opening::Called);
                }
                // The listener already has a connection, so it is told as well.
                Some(Outcome::Answered { peer_id, terms: Err(code) }) => {
                    (self.peer_id, self.opening) =
                        (peer_id, Opening::Failed(ConnectError::Incompatible(code)));
                    self.abort(
                        now,
                        CloseNotice::engine(CloseReason::LATE).with_message(code.description()),
                    );
                }
            },
            Opening::Accepted { response_due, .. } => {
                *response_due |= handshake.kind == Kind::Conclusion
            }
            Opening::Called | Opening::Failed(_) => {}
        }
    }

    fn on_packet(&mut self, now: Instant, packet: Packet<'_>) {
        // Data and SHUTDOWNs that overtake the listener's response will come again.
        if self.peer_id == SocketId::LISTENER {
            return;
        }
        let was_transferring = self.closer.is_transferring();
        match (packet, &mut self.transfer) {
            (Packet::Shutdown(shutdown), _) => self.closer.on_shutdown(now, shutdown),
            (packet, Some(transfer)) if was_transferring => {
                if let Err(ProtocolViolation(what)) = transfer.handle(now, packet, &mut self.stats)
                {
                    self.abort(now, CloseNotice::engine(CloseReason::ROGUE).with_message(what));
                }
            }
            _ => self.closer.on_peer_traffic(),
        }
        self.advance_close(now, was_transferring);
    }

    /// Does what was due at [`poll_timeout`](Self::poll_timeout). An early call is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        if matches!(&self.opening, Opening::Calling(caller) if caller.has_timed_out(now)) {
            self.fail(ConnectError::TimedOut);
        }
        let was_transferring = self.closer.is_transferring();
        match &mut self.transfer {
            Some(transfer) if was_transferring && transfer.is_peer_idle(now) => {
                self.closer.on_peer_idle(now)
            }
            Some(transfer) if was_transferring => transfer.sender.on_timeout(now),
            _ => {}
        }
        self.advance_close(now, was_transferring);
    }

    fn fail(&mut self, error: ConnectError) {
        self.opening = Opening::Failed(error);
        self.closer.fall_silent();
    }

    fn advance_close(&mut self, now: Instant, was_transferring: bool) {
        self.closer.advance(now, self.unacknowledged() == 0);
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
        // The cast is the wrap: timestamps start over every 71 minutes.
        let timestamp = now.saturating_duration_since(self.epoch).as_micros() as u32;
        let envelope = Envelope { timestamp, destination: self.peer_id };

        let segment_size = if self.poll_handshake(now, envelope, buf) {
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
        Some(Transmit { route: self.route, segment_size })
    }

    fn poll_handshake(&mut self, now: Instant, envelope: Envelope, buf: &mut Vec<u8>) -> bool {
        let recipient = self.route.remote.ip();
        match &mut self.opening {
            Opening::Calling(caller) => {
                if let Some(request) = caller.poll_request(now) {
                    request.encode(envelope, recipient, buf);
                }
            }
            Opening::Accepted { response, response_due: due @ true } => {
                response.encode(envelope, recipient, buf);
                *due = false;
            }
            _ => {}
        }
        !buf.is_empty()
    }

    fn poll_farewell(&mut self, now: Instant, envelope: Envelope, buf: &mut Vec<u8>) -> Option<()> {
        // A last ACK goes first, or the peer would count as undelivered what we have read.
        let acknowledged = self.closer.is_repeating()
            && self
                .transfer
                .as_mut()
                .is_some_and(|transfer| transfer.receiver.poll_ack(now, envelope, buf));
        if !acknowledged {
            self.closer.poll_shutdown(now)?.encode(envelope, buf);
        }
        Some(())
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let handshake = match &self.opening {
            Opening::Calling(caller) => Some(caller.deadline()),
            _ => None,
        };
        let transfer = self.transfer.as_ref().filter(|_| self.closer.is_transferring());
        earliest([handshake, transfer.and_then(Transfer::deadline), self.closer.deadline()])
    }

    /// Whether the connection has ended and has nothing more to send of its own accord. The driver
    /// may then pass it to [`Endpoint::remove`](crate::Endpoint::remove); unread data stays readable.
    pub fn is_drained(&self) -> bool {
        self.closer.is_drained()
    }
}
