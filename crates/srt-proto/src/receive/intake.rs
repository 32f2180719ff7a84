//! Taking in a data packet: its place, its encryption, and what parity makes of it.

use std::time::Instant;

use super::Receiver;
use crate::{
    CloseReason, Stats,
    close::Fault,
    config::FULL_PAYLOAD,
    crypto::Undecryptable,
    packet::{Data, DataHeader},
};

/// A packet's plaintext, or why there is none.
type Opened<'a> = Result<&'a [u8], Undecryptable>;

impl Receiver {
    pub(crate) fn on_data(
        &mut self,
        now: Instant,
        data: &Data<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        if data.payload.len() > self.max_payload() {
            stats.packets_malformed += 1;
            return Ok(());
        }
        if self.decoder.is_some() && data.header.is_fec() {
            self.on_parity(data, stats);
        } else {
            self.on_payload(now, data, stats)?;
        }
        if self.decoder.as_ref().is_some_and(|decoder| decoder.may_rebuild()) {
            self.rebuild(now, stats);
        }
        self.advance(now, stats);

        if self.inbox.unfinished_packets() as u64 >= self.window {
            return Err(Fault(
                CloseReason::OVERFLOW,
                "a message is larger than the receive buffer",
            ));
        }
        Ok(())
    }

    fn on_payload(
        &mut self,
        now: Instant,
        data: &Data<'_>,
        stats: &mut Stats,
    ) -> Result<(), Fault> {
        self.meter.on_packet(now, data.seq, data.retransmitted, data.payload.len());
        stats.packets_received_again += u64::from(data.retransmitted);

        let Some(index) = self.index(data.seq).filter(|&index| self.reorder.is_missing(index))
        else {
            stats.packets_duplicate += 1;
            self.acks.request_full();
            return Ok(());
        };
        // Under AES-GCM the tag is checked first, so that a forged packet cannot move the window.
        if self.authenticates() {
            return self.open(index, data.header, data.payload, |this, opened| {
                if this.make_way(index, opened.is_ok(), stats)? {
                    this.take_in(now, index, (data.header, data.payload), opened, stats);
                }
                Ok(())
            });
        }
        if self.make_way(index, true, stats)? {
            self.open_and_take_in(now, index, (data.header, data.payload), stats);
        }
        Ok(())
    }

    /// Whether there is a place for a packet that may lie beyond the window. One that is not credible
    /// has no other effect.
    fn make_way(
        &mut self,
        index: u64,
        is_credible: bool,
        stats: &mut Stats,
    ) -> Result<bool, Fault> {
        if is_credible && self.tap.is_some() {
            self.follow_group(index);
        }
        if index < self.limit {
            return Ok(true);
        }
        stats.packets_beyond_window += 1;
        self.acks.request_full();
        if is_credible && !self.trusts_peers_window {
            self.seen_end = self.seen_end.max(index + 1);
            // With nothing to play, the window would never move up to where the sender is.
            if self.drops_late && self.inbox.len() == 0 && self.skip_at.is_none() {
                let what = "a packet lies beyond the empty receive buffer";
                return Err(Fault(CloseReason::OVERFLOW, what));
            }
        }
        Ok(false)
    }

    fn authenticates(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.authenticates())
    }

    /// Hands `then` the plaintext, which is copied only if it has to be decrypted.
    fn open<T>(
        &mut self,
        index: u64,
        header: DataHeader,
        payload: &[u8],
        then: impl FnOnce(&mut Self, Opened<'_>) -> T,
    ) -> T {
        let mut buffer;
        let opened = match (header.key, &mut self.keys) {
            (None, keys) if keys.as_ref().is_none_or(|keys| keys.takes_cleartext()) => Ok(payload),
            (Some(parity), Some(keys)) => {
                let aad = header.to_bytes(self.id, self.space.seq(index), false);
                buffer = [0; FULL_PAYLOAD];
                keys.decrypt(parity, index, &aad, payload, &mut buffer).map(|len| &buffer[..len])
            }
            _ => Err(Undecryptable::NoKey),
        };
        then(self, opened)
    }

    /// Returns whether it could be decrypted.
    fn open_and_take_in(
        &mut self,
        now: Instant,
        index: u64,
        packet @ (header, payload): (DataHeader, &[u8]),
        stats: &mut Stats,
    ) -> bool {
        self.open(index, header, payload, |this, opened| {
            this.take_in(now, index, packet, opened, stats);
            opened.is_ok()
        })
    }

    /// Takes a missing packet within the window. One that cannot be decrypted now stays missing, and
    /// is asked for like any other once a later one shows the gap.
    fn take_in(
        &mut self,
        now: Instant,
        index: u64,
        (header, payload): (DataHeader, &[u8]),
        opened: Opened<'_>,
        stats: &mut Stats,
    ) {
        match opened {
            Ok(plaintext) => {
                stats.packets_received += 1;
                stats.bytes_received += plaintext.len() as u64;
                self.settle(now, index, Some((header, plaintext)), stats);
                if let Some(decoder) = &mut self.decoder {
                    decoder.on_packet(index, header, payload);
                }
            }
            Err(cause) => {
                stats.packets_undecryptable += 1;
                if cause == Undecryptable::NoSecret {
                    self.inbox.broken = true;
                    self.settle(now, index, None, stats);
                }
            }
        }
        if opened.is_ok() || !self.authenticates() {
            self.seen_end = self.seen_end.max(index + 1);
        }
    }

    fn on_parity(&mut self, parity: &Data<'_>, stats: &mut Stats) {
        let index = self.index(parity.seq).filter(|&index| index < self.limit);
        let Some((index, decoder)) = index.zip(self.decoder.as_mut()) else { return };
        if decoder.on_parity(index, parity) {
            stats.parity_packets_received += 1;
        } else {
            stats.packets_malformed += 1;
        }
    }

    fn rebuild(&mut self, now: Instant, stats: &mut Stats) {
        let mut buffer = [0; FULL_PAYLOAD];
        while let Some(decoder) = &mut self.decoder
            && let Some((index, header, payload)) = decoder.rebuild(&mut buffer)
        {
            if !self.reorder.is_missing(index) {
                // It is too late for the reader, but may complete the line that crosses here.
                decoder.on_packet(index, header, payload);
            } else if index < self.limit
                && self.open_and_take_in(now, index, (header, payload), stats)
            {
                stats.packets_rebuilt += 1;
            }
        }
    }
}
