//! What a connection sends next.

use std::time::Instant;

use super::Connection;
use crate::{
    Transmit,
    packet::{Packet, PacketHeader},
    seal,
    timing::timestamp,
};

impl Connection {
    /// Replaces the contents of `buf` with the next datagrams to send: at most `max_segments`, which
    /// must be 1 or more, and at most [`Transmit::MAX_LEN`] bytes.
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
        let header = PacketHeader {
            timestamp: timestamp(self.epoch, now),
            destination: self.handshake.peer_id(),
        };
        let mut segment_size = if let Some(handshake) = self.handshake.poll_handshake(now) {
            handshake.encode(header, self.route.remote_addr.ip(), buf);
            buf.len()
        } else if self.closer.is_transferring() {
            self.transfer.as_mut()?.poll_transmit(
                now,
                header,
                max_segments,
                &mut self.stats,
                buf,
            )?
        } else {
            self.poll_farewell(now, header, buf)?;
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

    fn poll_farewell(
        &mut self,
        now: Instant,
        header: PacketHeader,
        buf: &mut Vec<u8>,
    ) -> Option<()> {
        // A last ACK goes first, or the peer would count as undelivered what we have read.
        let has_last_words =
            self.transfer.as_mut().filter(|_| self.closer.is_repeating()).is_some_and(|transfer| {
                transfer.user_data.poll_packet(header, buf)
                    || transfer.receiver.poll_ack(now, header, &mut self.stats, buf)
            });
        if !has_last_words {
            let sealed = self.transfer.as_ref().filter(|_| self.seal.is_some());
            let end = sealed.map(|transfer| transfer.sender.next_seq()).unwrap_or_default();
            self.closer.poll_shutdown(now, end)?.encode(header, buf);
        }
        Some(())
    }
}
