use crate::byte_queue::ByteQueue;

/// The stream's bytes from the oldest unacknowledged one to the last written. Offsets count from the
/// start of the stream.
#[derive(Debug, Default)]
pub(super) struct SendBuffer {
    bytes: ByteQueue,
    acknowledged: u64,
    sent: u64,
    written: u64,
}

impl SendBuffer {
    pub(super) fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    pub(super) fn unacknowledged(&self) -> usize {
        (self.written - self.acknowledged) as usize
    }

    pub(super) fn unsent(&self) -> usize {
        (self.written - self.sent) as usize
    }

    pub(super) fn write(&mut self, data: &[u8]) {
        self.bytes.push(data);
        self.written += data.len() as u64;
    }

    /// Marks `len` more bytes as sent, and returns their offset.
    pub(super) fn take(&mut self, len: usize) -> u64 {
        self.sent += len as u64;
        self.sent - len as u64
    }

    pub(super) fn copy_to(&self, offset: u64, len: usize, buf: &mut Vec<u8>) {
        let start = (offset - self.acknowledged) as usize;
        for part in self.bytes.slices(start..start + len) {
            buf.extend_from_slice(part);
        }
    }

    pub(super) fn acknowledge(&mut self, len: usize) {
        self.bytes.discard(len);
        self.acknowledged += len as u64;
    }

    /// Gives the memory back, with any bytes in it. The counts stay.
    pub(super) fn release(&mut self) {
        self.bytes = ByteQueue::default();
    }
}
