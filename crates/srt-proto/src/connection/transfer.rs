use std::time::{Duration, Instant};

use crate::{
    Config, Stats,
    handshake::Terms,
    packet::{self, Envelope, IPV4_OVERHEAD, IPV6_OVERHEAD, Packet},
    receive::Receiver,
    send::{ProtocolViolation, Sender},
    timing::{Liveness, Rtt, earliest},
};

/// The part of a connection that moves data, in both directions.
#[derive(Debug)]
pub(super) struct Transfer {
    pub(super) sender: Sender,
    pub(super) receiver: Receiver,
    liveness: Liveness,
    /// The number of the latest full ACK, until it has been confirmed.
    ack_to_confirm: Option<u32>,
}

impl Transfer {
    pub(super) fn new(
        now: Instant,
        config: &Config,
        terms: &Terms,
        ipv6: bool,
        handshake_rtt: Option<Duration>,
    ) -> Self {
        let mut rtt = Rtt::UNMEASURED;
        if let Some(sample) = handshake_rtt {
            rtt.update(sample);
        }
        let overhead = if ipv6 { IPV6_OVERHEAD } else { IPV4_OVERHEAD };
        Self {
            sender: Sender::new(now, config, terms, overhead, rtt),
            receiver: Receiver::new(now, config, terms, rtt),
            liveness: Liveness::new(now, config.peer_idle_timeout),
            ack_to_confirm: None,
        }
    }

    pub(super) fn handle(
        &mut self,
        now: Instant,
        packet: Packet<'_>,
        stats: &mut Stats,
    ) -> Result<(), ProtocolViolation> {
        self.liveness.on_heard(now);
        match packet {
            Packet::Data(data) => self.receiver.on_data(now, &data, stats),
            Packet::Ack(ack) => {
                self.sender.on_ack(now, &ack)?;
                self.ack_to_confirm =
                    ack.details.map(|details| details.number).or(self.ack_to_confirm);
            }
            Packet::Nak(report) => self.sender.on_nak(now, report)?,
            Packet::AckAck(number) => self.receiver.on_ackack(now, number),
            // A keepalive is never echoed: gosrt echoes ours.
            Packet::Keepalive | Packet::Handshake(_) | Packet::Shutdown(_) | Packet::Ignored => {}
        }
        Ok(())
    }

    /// Fills the empty `buf` with the most urgent packet or batch, and returns the segment size.
    pub(super) fn poll_transmit(
        &mut self,
        now: Instant,
        envelope: Envelope,
        max_segments: usize,
        stats: &mut Stats,
        buf: &mut Vec<u8>,
    ) -> Option<usize> {
        let segment_size = if self.poll_feedback(now, envelope, buf) {
            buf.len()
        } else if let Some(size) = self.sender.poll_batch(now, envelope, max_segments, stats, buf) {
            size
        } else if self.liveness.keepalive_at() <= now {
            self.release_spare_memory();
            packet::encode_keepalive(envelope, buf);
            buf.len()
        } else {
            return None;
        };
        self.liveness.on_sent(now);
        Some(segment_size)
    }

    fn poll_feedback(&mut self, now: Instant, envelope: Envelope, buf: &mut Vec<u8>) -> bool {
        if let Some(number) = self.ack_to_confirm.take() {
            packet::encode_ackack(envelope, number, buf);
            return true;
        }
        self.receiver.poll_nak(now, envelope, buf) || self.receiver.poll_ack(now, envelope, buf)
    }

    /// A connection that has been idle for a second shrinks back to its starting size.
    fn release_spare_memory(&mut self) {
        self.receiver.release_spare_memory();
        if self.sender.unacknowledged() == 0 {
            self.sender.release();
        }
    }

    pub(super) fn is_peer_idle(&self, now: Instant) -> bool {
        self.liveness.idle_at() <= now
    }

    pub(super) fn rtt(&self) -> Option<Duration> {
        self.receiver.rtt().measured().or(self.sender.rtt().measured())
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let liveness = self.liveness.keepalive_at().min(self.liveness.idle_at());
        earliest([Some(liveness), self.sender.deadline(), self.receiver.deadline()])
    }
}
