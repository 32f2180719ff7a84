//! The frames for the peer, until the byte stream takes them.

use std::{
    io::{self, IoSlice},
    task::{Context, Poll, ready},
};

use crate::{
    frame::{HEADER_LEN, Header},
    shim::Io,
};

/// Small frames are gathered up to this size, to share one write.
const GATHER_LIMIT: usize = 8 * 1024;
/// A body of this size is written from where it is, and copied only if the byte stream blocks.
const DIRECT_BODY_LEN: usize = 4 * 1024;

/// Writes frames to the byte stream. It takes each frame whole, so it always ends at a boundary.
///
/// After a failure it swallows everything, so that reading can go on.
#[derive(Default)]
pub(crate) struct WriteBuffer {
    bytes: Vec<u8>,
    /// Where the first frame starts of which nothing is written yet.
    boundary: usize,
    needs_flush: bool,
    has_lost_frames: bool,
    failure: Option<io::Error>,
    pub(crate) trailer: Trailer,
}

/// What has followed the last of the application's data. Losing it loses nothing of theirs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Trailer {
    bytes: usize,
    flushes: usize,
}

impl Trailer {
    /// Its size below a layer that adds `overhead` bytes to each flush.
    pub(crate) fn len(self, overhead: usize) -> usize {
        self.bytes + self.flushes * overhead
    }
}

impl WriteBuffer {
    pub(crate) fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }

    /// Whether a frame that was pushed will never be written.
    pub(crate) fn has_lost_frames(&self) -> bool {
        self.has_lost_frames || self.failure.is_some()
    }

    pub(crate) fn fail(&mut self, error: io::Error) {
        self.failure.get_or_insert(error);
        self.bytes.clear();
        self.boundary = 0;
    }

    /// Waits until another frame may be pushed.
    pub(crate) fn poll_room(&mut self, cx: &mut Context<'_>, io: &mut Io) -> Poll<()> {
        if self.bytes.len() >= GATHER_LIMIT {
            self.write(cx, io, &[]);
        }
        if self.bytes.len() >= GATHER_LIMIT { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Appends encoded frames.
    pub(crate) fn push(&mut self, frames: &[u8]) {
        if self.failure.is_none() {
            self.bytes.extend_from_slice(frames);
            self.trailer.bytes += frames.len();
        }
    }

    pub(crate) fn push_data(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
        header: Header,
        body: &[u8],
    ) {
        self.push(&header.encode());
        if body.len() >= DIRECT_BODY_LEN { self.write(cx, io, body) } else { self.push(body) }
    }

    /// Keeps only the rest of the frame that is partly written.
    pub(crate) fn cut_at_boundary(&mut self) {
        self.has_lost_frames |= self.bytes.len() > self.boundary;
        let cut = self.bytes.len().saturating_sub(self.boundary);
        self.trailer.bytes = self.trailer.bytes.saturating_sub(cut);
        self.bytes.truncate(self.boundary);
    }

    /// Ready when everything is written and flushed, or has failed.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>, io: &mut Io) -> Poll<()> {
        self.write(cx, io, &[]);
        if !self.bytes.is_empty() {
            return Poll::Pending;
        }
        if self.needs_flush && self.failure.is_none() {
            if let Err(error) = ready!(io.as_mut().poll_flush(cx)) {
                self.fail(error);
            }
            self.needs_flush = false;
            self.trailer.flushes += usize::from(self.trailer.bytes > 0);
        }
        Poll::Ready(())
    }

    /// Writes the buffer and then `body` until the byte stream blocks, and keeps the rest.
    fn write(&mut self, cx: &mut Context<'_>, io: &mut Io, body: &[u8]) {
        let mut written = 0;
        while self.failure.is_none() && written < self.bytes.len() + body.len() {
            let result = match (self.bytes.get(written..).unwrap_or_default(), body) {
                ([], body) => io.as_mut().poll_write(cx, &body[written - self.bytes.len()..]),
                (own, []) => io.as_mut().poll_write(cx, own),
                (own, body) => io.as_mut().poll_write_vectored(cx, &[own, body].map(IoSlice::new)),
            };
            match result {
                Poll::Ready(Ok(0)) => self.fail(io::ErrorKind::WriteZero.into()),
                Poll::Ready(Ok(count)) => written += count,
                Poll::Ready(Err(error)) => self.fail(error),
                Poll::Pending => break,
            }
        }
        if self.failure.is_some() {
            return;
        }
        self.needs_flush |= written > 0;
        while self.boundary < written {
            self.boundary += HEADER_LEN + self.body_len_at(self.boundary);
        }
        self.boundary -= written;
        let own = written.min(self.bytes.len());
        self.bytes.drain(..own);
        self.bytes.extend_from_slice(&body[written - own..]);
    }

    fn body_len_at(&self, offset: usize) -> usize {
        let header = self.bytes[offset..].first_chunk().and_then(|h| Header::decode(h).ok());
        header.expect("only whole, valid frames are pushed").body_len()
    }
}
