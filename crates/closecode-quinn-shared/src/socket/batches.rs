//! Splits the batches of datagrams that the kernel hands over as one buffer (GRO).
//!
//! quinn makes one allocation of each buffer, and an unread frame keeps all of it alive, while quinn
//! counts only the frame's packet. So a window of unread data could cost up to 64 times its size.

use std::{
    array, fmt,
    io::{self, IoSliceMut},
    ops::Range,
    task::{Poll, ready},
};

use quinn::udp::{BATCH_SIZE, RecvMeta};

/// No datagram and no batch is longer.
const SLOT: usize = 64 << 10;

pub(super) struct Batches {
    slots: Box<[u8]>,
    meta: [RecvMeta; BATCH_SIZE],
    /// The slots that have datagrams left.
    filled: Range<usize>,
    /// Where the next datagram starts in the first of them.
    offset: usize,
}

impl Batches {
    pub(super) fn new() -> Self {
        let slots = vec![0; BATCH_SIZE * SLOT].into();
        Self { slots, meta: [RecvMeta::default(); _], filled: 0..0, offset: 0 }
    }

    /// Puts one datagram in each of the first of `bufs`. Calls `receive` if none is left over.
    pub(super) fn poll_datagrams(
        &mut self,
        bufs: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
        receive: impl FnOnce(&mut [IoSliceMut<'_>], &mut [RecvMeta]) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if self.filled.is_empty() {
            let mut slots = self.slots.chunks_mut(SLOT);
            let mut slots: [_; BATCH_SIZE] =
                array::from_fn(|_| IoSliceMut::new(slots.next().unwrap_or_default()));
            self.filled = 0..ready!(receive(&mut slots, &mut self.meta))?;
        }
        let mut count = 0;
        for (buf, meta) in bufs.iter_mut().zip(meta) {
            let Some((datagram, batch)) = self.next() else { break };
            let len = datagram.len().min(buf.len());
            buf[..len].copy_from_slice(&datagram[..len]);
            *meta = RecvMeta { len, stride: len, ..batch };
            count += 1;
        }
        Poll::Ready(Ok(count))
    }

    fn next(&mut self) -> Option<(&[u8], RecvMeta)> {
        let slot = self.filled.clone().next()?;
        let batch = self.meta[slot];
        let rest = &self.slots[slot * SLOT..][self.offset..batch.len.min(SLOT)];
        if (1..rest.len()).contains(&batch.stride) {
            self.offset += batch.stride;
            return Some((&rest[..batch.stride], batch));
        }
        (self.filled.start, self.offset) = (slot + 1, 0);
        Some((rest, batch))
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("filled", &self.filled).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_datagram_comes_out_once_with_its_sender() {
        let arrivals: [(&[u8], usize); 4] = [(b"aabbc", 2), (b"", 0), (b"ddee", 2), (b"fff", 3)];
        let (mut batches, mut arrivals) = (Batches::new(), arrivals.iter().zip(1..));
        let mut datagrams = Vec::new();
        loop {
            let (mut first, mut second, mut meta) = ([0; 8], [0; 8], [RecvMeta::default(); 2]);
            let mut bufs = [IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)];
            let outcome = batches.poll_datagrams(&mut bufs, &mut meta, |slots, meta| {
                let mut count = 0;
                for ((slot, meta), (&(data, stride), port)) in
                    slots.iter_mut().zip(meta).zip(&mut arrivals)
                {
                    slot[..data.len()].copy_from_slice(data);
                    let addr = ([127, 0, 0, 1], port).into();
                    *meta = RecvMeta { addr, len: data.len(), stride, ..RecvMeta::default() };
                    count += 1;
                }
                if count > 0 { Poll::Ready(Ok(count)) } else { Poll::Pending }
            });
            let Poll::Ready(count) = outcome else { break };
            for (buf, meta) in bufs.iter().zip(meta).take(count.unwrap()) {
                datagrams.push(format!("{}{}", meta.addr.port(), buf[..meta.len].escape_ascii()));
            }
        }
        assert_eq!(datagrams, ["1aa", "1bb", "1c", "2", "3dd", "3ee", "4fff"]);
    }
}
