use std::time::{Duration, Instant};

use crate::{
    CloseReason, Config, SocketId, Stats,
    close::{Delivery, Fault},
    crypto::Keys,
    fec::Fec,
    handshake::Negotiated,
    packet::{self, Extension, IPV4_OVERHEAD, IPV6_OVERHEAD, Packet, PacketHeader},
    receive::Receiver,
    seal::{SEAL_OVERHEAD, Side},
    send::Sender,
    timing::{Liveness, PeerTime, Rtt, earliest},
    user_data::UserDataQueues,
};

const CONFIRMATION_RETRY: Duration = Duration::from_millis(50);

/// A request can be replayed and a response stripped of its seal, so a sealed responder takes no
/// data until a sealed packet has shown that the initiator has the same keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Confirmation {
    Settled,
    Awaited,
    /// A keepalive is due then. The initiator repeats it until the responder has answered.
    Owed {
        at: Instant,
        repeats: bool,
    },
}

/// The part of a connection that moves data, in both directions.
#[derive(Debug)]
pub(super) struct Transfer {
    pub(super) sender: Sender,
    pub(super) receiver: Receiver,
    pub(super) user_data: UserDataQueues,
    pub(super) max_user_data: usize,
    pub(super) peer_version: u32,
    pub(super) fec: Option<Fec>,
    liveness: Liveness,
    confirmation: Confirmation,
    /// As the peer's receiver measures it. Ours can do so only while data comes in.
    reported_rtt: Option<Duration>,
    /// The number of the latest full ACK, until it has been confirmed.
    ack_to_confirm: Option<u32>,
}

impl Transfer {
    pub(super) fn new(
        now: Instant,
        epoch: Instant,
        id: SocketId,
        config: &Config,
        (negotiated, keys): (Negotiated, Keys),
        ipv6: bool,
        handshake_rtt: Option<Duration>,
    ) -> Self {
        let mut rtt = Rtt::UNMEASURED;
        if let Some(sample) = handshake_rtt {
            rtt.update(sample);
        }
        let overhead = if ipv6 { IPV6_OVERHEAD } else { IPV4_OVERHEAD };
        let sealing = negotiated.sealed_as.map_or(0, |_| SEAL_OVERHEAD);
        Self {
            sender: Sender::new(now, epoch, config, &negotiated, overhead, rtt, keys.send),
            receiver: Receiver::new(now, id, config, &negotiated, rtt, keys.receive),
            user_data: UserDataQueues::new(config.user_data_queue),
            max_user_data: negotiated.mss.saturating_sub(overhead + sealing),
            fec: negotiated.fec,
            peer_version: negotiated.peer_version,
            liveness: Liveness::new(now, config.peer_idle_timeout),
            confirmation: match negotiated.sealed_as {
                None => Confirmation::Settled,
                Some(Side::Initiator) => Confirmation::Owed { at: now, repeats: true },
                Some(Side::Responder) => Confirmation::Awaited,
            },
            reported_rtt: None,
            ack_to_confirm: None,
        }
    }

    pub(super) fn handle(
        &mut self,
        time: PeerTime,
        packet: Packet<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        let now = time.arrived;
        match (self.confirmation, &packet) {
            // Anyone can repeat one, and it says nothing new.
            (_, Packet::Handshake(_)) | (Confirmation::Awaited, Packet::Data(_)) => return Ok(()),
            (Confirmation::Awaited, _) => {
                self.confirmation = Confirmation::Owed { at: now, repeats: false };
            }
            (Confirmation::Owed { repeats: true, .. }, Packet::Keepalive | Packet::Ack(_)) => {
                self.confirmation = Confirmation::Settled;
            }
            _ => {}
        }
        self.liveness.on_heard(now);
        match packet {
            Packet::Data(data) => self.receiver.on_data(now, &data, stats)?,
            Packet::Ack(ack) => {
                self.sender.on_ack(now, &ack)?;
                if let Some(details) = ack.details {
                    self.ack_to_confirm = Some(details.number);
                    self.reported_rtt = details.rtt();
                    stats.acks_received += 1;
                    if details.rates.capacity_packets > 0 {
                        stats.link_capacity = details.rates.capacity_packets;
                    }
                }
                if self.sender.has_exhausted_key() {
                    return Err(Fault(CloseReason::RESOURCE, "no new key was confirmed"));
                }
            }
            Packet::Nak(report) => {
                stats.naks_received += 1;
                self.sender.on_nak(now, report, stats)?;
            }
            Packet::AckAck(number) => {
                self.reported_rtt = None;
                self.receiver.on_ackack(time, number);
            }
            Packet::DropRequest { first, last } => {
                self.receiver.on_drop_request(now, first, last, stats)
            }
            // It is never echoed: gosrt echoes ours.
            Packet::Keepalive => self.receiver.on_keepalive(time),
            Packet::Extension(extension) => self.on_extension(time, extension, stats),
            Packet::Handshake(_) | Packet::Shutdown(_) | Packet::Ignored => {}
        }
        Ok(())
    }

    fn on_extension(&mut self, time: PeerTime, extension: Extension<'_>, stats: &mut Stats) {
        match (extension, &mut self.sender.keys, &mut self.receiver.keys) {
            (Extension::KmRequest(message), _, Some(keys)) => {
                keys.on_km_request(time.arrived, message)
            }
            (Extension::KmResponse(message), Some(keys), _) => keys.on_km_response(message),
            (Extension::UserData { kind, body }, ..) => {
                if body.len() <= self.receiver.max_payload() {
                    self.user_data.on_packet(kind, time.timestamp, body, stats);
                } else {
                    stats.packets_malformed += 1;
                }
            }
            _ => {}
        }
    }

    /// Fills the empty `buf` with the most urgent packet or batch, and returns the segment size.
    pub(super) fn poll_transmit(
        &mut self,
        now: Instant,
        header: PacketHeader,
        max_segments: usize,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> Option<usize> {
        let segment_size = if self.poll_control(now, header, stats, buf) {
            buf.len()
        } else if let Some(size) = self.sender.poll_batch(now, header, max_segments, stats, buf) {
            size
        } else if !self.is_unconfirmed() && self.liveness.keepalive_at() <= now {
            self.release_spare_memory();
            packet::encode_keepalive(header, buf);
            buf.len()
        } else {
            return None;
        };
        self.liveness.on_sent(now);
        Some(segment_size)
    }

    fn poll_control(
        &mut self,
        now: Instant,
        header: PacketHeader,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> bool {
        if let Confirmation::Owed { at, repeats } = self.confirmation
            && at <= now
        {
            let again = Confirmation::Owed { at: now + CONFIRMATION_RETRY, repeats };
            self.confirmation = if repeats { again } else { Confirmation::Settled };
            packet::encode_keepalive(header, buf);
            return true;
        }
        if let Some(number) = self.ack_to_confirm.take() {
            packet::encode_ackack(header, number, buf);
            return true;
        }
        self.receiver.poll_control(now, header, stats, buf)
            || self.sender.poll_control(now, header, stats, buf)
            || self.user_data.poll_packet(header, buf)
    }

    /// A connection that has been idle for a second shrinks back to its starting size.
    fn release_spare_memory(&mut self) {
        self.receiver.release_spare_memory();
        if self.sender.unacknowledged() == 0 {
            self.sender.release();
        }
    }

    pub(super) fn is_unconfirmed(&self) -> bool {
        self.confirmation == Confirmation::Awaited
    }

    pub(super) fn last_heard(&self) -> Instant {
        self.liveness.last_heard()
    }

    pub(super) fn is_peer_idle(&self, now: Instant) -> bool {
        self.liveness.idle_at() <= now
    }

    pub(super) fn delivery(&self, now: Instant) -> Delivery {
        match self.sender.played_out_at() {
            _ if !self.sender.is_delivered(now) => Delivery::Incomplete,
            Some(at) if now < at => Delivery::BeingRead,
            _ => Delivery::Complete,
        }
    }

    /// When a graceful close that waits for nothing else may go ahead.
    pub(super) fn played_out_at(&self) -> Option<Instant> {
        self.sender.played_out_at().filter(|_| self.sender.unacknowledged() == 0)
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let (keepalive_at, idle_at) = (self.liveness.keepalive_at(), self.liveness.idle_at());
        let liveness = idle_at.min(match self.confirmation {
            Confirmation::Settled => keepalive_at,
            Confirmation::Awaited => idle_at,
            Confirmation::Owed { at, .. } => at,
        });
        earliest([Some(liveness), self.sender.deadline(), self.receiver.feedback_deadline()])
    }

    pub(super) fn report(&self, stats: &mut Stats) {
        self.sender.report(stats);
        self.receiver.report(stats);
        stats.rtt = self.reported_rtt.or(self.receiver.rtt().measured());
    }
}
