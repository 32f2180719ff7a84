//! Taking in a data packet: its place, its encryption, and what parity makes of it.

use std::time::Instant;

use super::Receiver;
use crate::{
    CloseReason, Stats,
    close::Fault,
    config::FULL_PAYLOAD,
    crypto::Undecryptable,
    packet::{Data, Label},
};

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
        if self.decoder.is_some() && data.label.is_parity() {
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
        if (index >= self.limit || self.tap.is_some()) && !self.make_way(index, data) {
            stats.packets_beyond_window += 1;
            self.acks.request_full();
            // With nothing to play, the window would never move up to where the sender is.
            let is_stuck = self.drops_late && self.inbox.len() == 0 && self.skip_at.is_none();
            return if is_stuck && self.seen_end > index {
                Err(Fault(CloseReason::OVERFLOW, "a packet lies beyond the empty receive buffer"))
            } else {
                Ok(())
            };
        }
        self.take_in(now, index, data.label, data.payload, stats);
        Ok(())
    }

    /// Whether there is a place for a packet that may lie beyond the window.
    fn make_way(&mut self, index: u64, data: &Data<'_>) -> bool {
        let is_far = index >= self.limit || index > self.reorder.end();
        if is_far && self.is_forged(index, data) {
            return index < self.limit;
        }
        self.follow_group(index);
        if index >= self.limit && !self.trusts_peers_window {
            self.seen_end = self.seen_end.max(index + 1);
        }
        index < self.limit
    }

    /// Only AES-GCM can tell.
    fn is_forged(&mut self, index: u64, data: &Data<'_>) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.authenticates())
            && self.open(index, data.label, data.payload, |_, _| ()).is_err()
    }

    fn open(
        &mut self,
        index: u64,
        label: Label,
        payload: &[u8],
        on_plaintext: impl FnOnce(&mut Self, &[u8]),
    ) -> Result<(), Undecryptable> {
        match (label.key, &mut self.keys) {
            (None, keys) if keys.as_ref().is_none_or(|keys| keys.takes_cleartext()) => {
                on_plaintext(self, payload);
            }
            (Some(parity), Some(keys)) => {
                let header = label.header(self.id, self.space.seq(index), false);
                let mut buffer = [0; FULL_PAYLOAD];
                let len = keys.decrypt(parity, index, &header, payload, &mut buffer)?;
                on_plaintext(self, &buffer[..len]);
            }
            _ => return Err(Undecryptable::NotNow),
        }
        Ok(())
    }

    /// Takes a missing packet within the window. One that cannot be decrypted now stays missing, and
    /// is asked for like any other once a later one shows the gap.
    fn take_in(
        &mut self,
        now: Instant,
        index: u64,
        label: Label,
        payload: &[u8],
        stats: &mut Stats,
    ) -> bool {
        let opened = self.open(index, label, payload, |this, plaintext| {
            stats.packets_received += 1;
            stats.bytes_received += plaintext.len() as u64;
            this.settle(now, index, Some((label, plaintext)), stats);
        });
        match (opened, &mut self.decoder) {
            (Ok(()), Some(decoder)) => decoder.on_packet(index, label, payload),
            (Ok(()), None) => {}
            (Err(cause), _) => {
                stats.packets_undecryptable += 1;
                if cause == Undecryptable::Never {
                    self.inbox.broken = true;
                    self.settle(now, index, None, stats);
                }
            }
        }
        if opened.is_ok() || !self.keys.as_ref().is_some_and(|keys| keys.authenticates()) {
            self.seen_end = self.seen_end.max(index + 1);
        }
        opened.is_ok()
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
            && let Some((index, label, payload)) = decoder.rebuild(&mut buffer)
        {
            if !self.reorder.is_missing(index) {
                // It is too late for the reader, but may complete the line that crosses here.
                decoder.on_packet(index, label, payload);
            } else if index < self.limit && self.take_in(now, index, label, payload, stats) {
                stats.packets_rebuilt += 1;
            }
        }
    }
}
