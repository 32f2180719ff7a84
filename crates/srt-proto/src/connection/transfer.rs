//! The connected state: a sender, a receiver, and what concerns both.
//!
//! That is keep-alives and the idle timeout (draft-sharabayko-srt, section 3.2.3, "Keep-Alive"), and
//! answering full ACKs (section 3.2.8, "ACKACK (Acknowledgement of Acknowledgement)"). Key
//! confirmation belongs to sealing, which the draft does not have.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::{
    CloseReason, Config, SocketId, Stats,
    close::{Fault, SendProgress},
    crypto::Keys,
    fec::Fec,
    handshake::Negotiated,
    packet::{self, Extension, IPV4_OVERHEAD, IPV6_OVERHEAD, Packet, PacketHeader},
    receive::Receiver,
    seal::{SEAL_OVERHEAD, Side},
    send::{MAX_HELD_MESSAGES, Sender},
    timing::{Liveness, PeerTime, Rtt, earliest},
    user_data::UserDataQueues,
};

const CONFIRMATION_RETRY: Duration = Duration::from_millis(50);

/// The version that we state. Other engines than ours and libsrt give older ones.
const OLDEST_TRAILER_PEER: u32 = 0x01_05_05;

/// A request can be replayed and a response stripped of its seal, so a sealed responder takes no
/// data until a sealed packet has shown that the initiator has the same keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum KeyConfirmation {
    Confirmed,
    Awaited,
    /// A keepalive is due then. The initiator repeats it until the responder has answered.
    Owed {
        at: Instant,
        repeats: bool,
    },
}

/// The part of a connection that moves data, in both directions.
#[derive(Debug)]
pub(crate) struct Transfer {
    pub(crate) sender: Sender,
    pub(crate) receiver: Receiver,
    pub(crate) user_data: UserDataQueues,
    pub(crate) max_user_data: usize,
    pub(crate) peer_version: u32,
    pub(crate) fec: Option<Fec>,
    liveness: Liveness,
    confirmation: KeyConfirmation,
    /// As the peer's receiver measures it. Ours can do so only while data comes in.
    reported_rtt: Option<Duration>,
    reported_rtt_variance: Duration,
    /// The number of the latest full ACK, until its ACKACK has gone out.
    pending_ackack: Option<u32>,
    /// The packets of the messages that were held for a batch when the close began.
    flushed: VecDeque<Vec<u8>>,
}

impl Transfer {
    pub(crate) fn new(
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
                None => KeyConfirmation::Confirmed,
                Some(Side::Initiator) => KeyConfirmation::Owed { at: now, repeats: true },
                Some(Side::Responder) => KeyConfirmation::Awaited,
            },
            reported_rtt: None,
            reported_rtt_variance: Duration::ZERO,
            pending_ackack: None,
            flushed: VecDeque::new(),
        }
    }

    pub(crate) fn handle(
        &mut self,
        time: PeerTime,
        packet: Packet<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        let now = time.arrived;
        match (self.confirmation, &packet) {
            // Anyone can repeat one, and it says nothing new.
            (_, Packet::Handshake(_)) | (KeyConfirmation::Awaited, Packet::Data(_)) => {
                return Ok(());
            }
            (KeyConfirmation::Awaited, _) => {
                self.confirmation = KeyConfirmation::Owed { at: now, repeats: false };
            }
            (KeyConfirmation::Owed { repeats: true, .. }, Packet::Keepalive | Packet::Ack(_)) => {
                self.confirmation = KeyConfirmation::Confirmed;
            }
            _ => {}
        }
        self.liveness.on_heard(now);
        match packet {
            Packet::Data(data) => self.receiver.on_data(now, &data, stats)?,
            Packet::Ack(ack) => {
                self.sender.on_ack(now, &ack)?;
                if let Some(details) = ack.details {
                    self.pending_ackack = Some(details.number);
                    self.reported_rtt = details.rtt();
                    details.rtt().into_iter().for_each(|rtt| self.liveness.on_rtt(now, rtt));
                    self.reported_rtt_variance =
                        Duration::from_micros(details.rtt_variance_micros.into());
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
                let rtt = self.receiver.rtt().measured();
                rtt.into_iter().for_each(|rtt| self.liveness.on_rtt(now, rtt));
            }
            Packet::DropRequest { first, last } => {
                self.receiver.on_drop_request(now, first, last, stats)
            }
            // It is never echoed: gosrt echoes ours.
            Packet::Keepalive => self.receiver.on_keepalive(time),
            Packet::Extension(extension) => self.on_extension(time, extension, stats),
            Packet::Handshake(_) | Packet::Shutdown(_) | Packet::PeerError(_) | Packet::Ignored => {
            }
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
    pub(crate) fn poll_transmit(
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
        if let KeyConfirmation::Owed { at, repeats } = self.confirmation
            && at <= now
        {
            let again = KeyConfirmation::Owed { at: now + CONFIRMATION_RETRY, repeats };
            self.confirmation = if repeats { again } else { KeyConfirmation::Confirmed };
            packet::encode_keepalive(header, buf);
            return true;
        }
        if let Some(number) = self.pending_ackack.take() {
            packet::encode_ackack(header, number, buf);
            return true;
        }
        self.receiver.poll_control(now, header, stats, buf)
            || self.sender.poll_control(now, header, stats, buf)
            || self.user_data.poll_packet(header, buf)
    }

    /// Ends coalescing. What it held would have left by now, so even an abort sends it.
    pub(crate) fn flush(
        &mut self,
        now: Instant,
        header: PacketHeader,
        id: SocketId,
        stats: &mut Stats,
    ) {
        let has_held = self.sender.has_held_messages();
        self.sender.set_coalescing(false, id);
        while has_held && self.flushed.len() < MAX_HELD_MESSAGES {
            let mut packet = Vec::new();
            if self.sender.poll_batch(now, header, 1, stats, &mut packet).is_none() {
                break;
            }
            self.flushed.push_back(packet);
        }
    }

    pub(crate) fn poll_flushed(&mut self, buf: &mut Vec<u8>) -> bool {
        self.flushed.pop_front().map(|packet| buf.extend(packet)).is_some()
    }

    /// A connection that has been idle for a second shrinks back to its starting size.
    fn release_spare_memory(&mut self) {
        self.receiver.release_spare_memory();
        if self.sender.unacknowledged() == 0 {
            self.sender.release();
        }
    }

    /// What our control packets are to say of messages dropped unsent.
    pub(crate) fn expired_count(&self) -> Option<u32> {
        let count = self.sender.expired_unsent;
        (count > 0 && self.peer_version >= OLDEST_TRAILER_PEER).then_some(count as u32)
    }

    pub(crate) fn is_unconfirmed(&self) -> bool {
        self.confirmation == KeyConfirmation::Awaited
    }

    pub(crate) fn last_heard(&self) -> Instant {
        self.liveness.last_heard()
    }

    pub(crate) fn is_peer_idle(&self, now: Instant) -> bool {
        self.idle_at() <= now
    }

    fn idle_at(&self) -> Instant {
        let own = self.receiver.rtt();
        self.liveness.idle_at(match self.reported_rtt {
            Some(rtt) => Some((rtt, self.reported_rtt_variance)),
            None => own.measured().map(|rtt| (rtt, own.variance())),
        })
    }

    pub(crate) fn send_progress(&self, now: Instant) -> SendProgress {
        match self.sender.played_out_at() {
            _ if !self.sender.is_delivered(now) => SendProgress::Incomplete,
            Some(at) if now < at => SendProgress::BeingRead,
            _ => SendProgress::Complete,
        }
    }

    /// When a graceful close that waits for nothing else may go ahead.
    pub(crate) fn played_out_at(&self) -> Option<Instant> {
        self.sender.played_out_at().filter(|_| self.sender.unacknowledged() == 0)
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let (keepalive_at, idle_at) = (self.liveness.keepalive_at(), self.idle_at());
        let liveness = idle_at.min(match self.confirmation {
            KeyConfirmation::Confirmed => keepalive_at,
            KeyConfirmation::Awaited => idle_at,
            KeyConfirmation::Owed { at, .. } => at,
        });
        earliest([Some(liveness), self.sender.deadline(), self.receiver.feedback_deadline()])
    }

    pub(crate) fn report(&self, stats: &mut Stats) {
        self.sender.report(stats);
        self.receiver.report(stats);
        stats.rtt = self.reported_rtt.or(self.receiver.rtt().measured());
    }
}
