//! One connection's state: the handshake, then the transfer, then the close.

mod application;
mod data;
mod exchange;
mod incoming;
mod links;
mod outgoing;
mod transfer;

use std::{fmt, time::Instant};

pub use data::TransferError;
use transfer::Transfer;

use crate::{
    CloseNotice, CloseReason, Config, Route, SocketId, Stats,
    close::{Closer, Delivery},
    group::{Group, Member},
    handshake::{Concluded, HandshakeState, Outcome},
    seal::Seal,
    timing::earliest,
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
    handshake: HandshakeState,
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
            closer: Closer::new(),
            stats: Stats::default(),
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
            Some(Outcome::Failed(_)) => self.closer.fall_silent(),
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
        if let Some(member) = self.member() {
            transfer.sender.become_link();
            transfer.receiver.become_link(member.floor);
        }
        self.transfer = Some(transfer);
    }

    /// Does what was due at [`poll_timeout`](Self::poll_timeout). An early call is harmless.
    pub fn handle_timeout(&mut self, now: Instant) {
        let outcome = self.handshake.on_timeout(now);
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

    /// When to call [`handle_timeout`](Self::handle_timeout) next. A live connection has deadlines
    /// until its last message is due, also after it has drained.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let transfer = self.transfer.as_ref();
        let open = transfer.filter(|_| self.closer.is_transferring());
        earliest([
            self.handshake.deadline(),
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
        self.closer.is_drained() && self.handshake.deadline().is_none()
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
