//! What a datagram does to a connection.

use std::time::Instant;

use super::Connection;
use crate::{
    CloseNotice, CloseReason,
    close::Fault,
    packet::{Extension, Malformed, Packet, PacketHeader, handshake::Handshake},
    seal,
    timing::PeerTime,
};

impl Connection {
    /// Takes a datagram that the endpoint routed here.
    pub fn handle_datagram(&mut self, now: Instant, datagram: &[u8]) {
        if let Err(Malformed) = self.on_datagram(now, datagram) {
            self.stats.packets_malformed += 1;
        }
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
                // In a rendezvous, the stream id is that of whichever end makes the offer.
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
}
