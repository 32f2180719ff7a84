//! The XOR of some packets, and its form on the wire.

use crate::packet::{Data, DataHeader};

/// A parity packet is this much longer than the longest packet that it covers.
pub(crate) const PARITY_OVERHEAD: usize = 4;
/// Stands where a column's parity has the column's number.
pub(super) const ROW_MARK: u8 = 0xFF;

#[derive(Clone, Debug, Default)]
pub(super) struct XorSum {
    pub(super) key_bits: u8,
    pub(super) len: u16,
    pub(super) timestamp: u32,
    /// Of the payloads as they travel, so encrypted if they are.
    pub(super) payload: Vec<u8>,
}

impl XorSum {
    pub(super) fn clear(&mut self) {
        (self.key_bits, self.len, self.timestamp) = (0, 0, 0);
        self.payload.clear();
    }

    pub(super) fn add_packet(&mut self, header: DataHeader, payload: &[u8]) {
        self.add(header.key_bits(), payload.len() as u16, header.timestamp, payload);
    }

    pub(super) fn add_parity(&mut self, parity: &Data<'_>) {
        if let Some((&[_, key_bits, high, low], payload)) = parity.payload.split_first_chunk() {
            self.add(key_bits, u16::from_be_bytes([high, low]), parity.header.timestamp, payload);
        }
    }

    fn add(&mut self, key_bits: u8, len: u16, timestamp: u32, payload: &[u8]) {
        self.key_bits ^= key_bits;
        self.len ^= len;
        self.timestamp ^= timestamp;
        let (shared, beyond) = payload.split_at(payload.len().min(self.payload.len()));
        self.payload.iter_mut().zip(shared).for_each(|(sum, byte)| *sum ^= byte);
        self.payload.extend_from_slice(beyond);
    }

    /// Unlike libsrt's it is not padded to the payload size. That size is not negotiated, and libsrt
    /// overruns a buffer on parity longer than its own.
    pub(super) fn encode(&self, mark: u8, buf: &mut Vec<u8>) {
        let [high, low] = self.len.to_be_bytes();
        buf.extend_from_slice(&[mark, self.key_bits, high, low]);
        buf.extend_from_slice(&self.payload);
    }
}
