//! The peer's bytes, until they are parsed.

use std::{
    io,
    task::{Context, Poll, ready},
};

use crate::{budget::Budget, shim::Io};

/// Enough to fetch many small frames at once, and small enough that bulk data mostly passes it by.
const CAPACITY: usize = 2048;
const DISCARD_CHUNK: usize = 16 * 1024;

/// Reads ahead on the byte stream. A read of 0 bytes is the end of input.
pub(crate) struct ReadBuffer {
    bytes: Box<[u8; CAPACITY]>,
    start: usize,
    end: usize,
    is_exhausted: bool,
    pub(crate) budget: Budget,
}

impl ReadBuffer {
    pub(crate) fn new() -> Self {
        let bytes = Box::new([0; CAPACITY]);
        Self { bytes, start: 0, end: 0, is_exhausted: false, budget: Budget::default() }
    }

    pub(crate) fn available(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Drops up to `count` available bytes, and returns how many.
    pub(crate) fn consume(&mut self, count: usize) -> usize {
        let count = count.min(self.available().len());
        self.start += count;
        count
    }

    /// Adds to the available bytes, which must not already fill the buffer.
    pub(crate) fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
    ) -> Poll<io::Result<usize>> {
        ready!(self.budget.poll_spend(cx));
        self.bytes.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let read = ready!(io.as_mut().poll_read(cx, &mut self.bytes[self.end..]));
        self.is_exhausted = !matches!(read, Ok(1..));
        Poll::Ready(read.inspect(|count| self.end += count))
    }

    pub(crate) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
        out: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if self.available().is_empty() {
            if out.len() >= CAPACITY {
                return self.poll_read_past(cx, io, out);
            }
            ready!(self.poll_fill(cx, io))?;
        }
        let start = self.start;
        let count = self.consume(out.len());
        out[..count].copy_from_slice(&self.bytes[start..self.start]);
        Poll::Ready(Ok(count))
    }

    /// Throws input away until it ends or fails.
    pub(crate) fn poll_discard(&mut self, cx: &mut Context<'_>, io: &mut Io) -> Poll<()> {
        let mut scrap = [0; DISCARD_CHUNK];
        while !self.is_exhausted {
            let _ = ready!(self.poll_read_past(cx, io, &mut scrap));
        }
        Poll::Ready(())
    }

    fn poll_read_past(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
        out: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.budget.poll_spend(cx));
        let read = ready!(io.as_mut().poll_read(cx, out));
        self.is_exhausted = !matches!(read, Ok(1..));
        Poll::Ready(read)
    }
}
