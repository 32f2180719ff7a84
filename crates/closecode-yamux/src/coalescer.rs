//! Joins a stream's small Data frames before yamux gets them.
//!
//! yamux keeps each unread frame in an allocation of its own, and its windows count only payload. A
//! peer that sends a byte a frame would make a window cost 64 times its size.
//!
//! The reader need not wait for a joined frame: it reads what is held here. yamux still has to get
//! those bytes, because it grants the credit for them, and the reader then skips them.

use std::mem;

/// A shorter body is small. What yamux spends on each frame is a small share of this.
pub(crate) const SMALL_BODY: usize = 1024;
/// How many small frames yamux may hold for a stream. A reader that keeps up never has more.
const MAX_UNREAD_FRAMES: u8 = 8;

#[derive(Default)]
pub(crate) struct Coalescer {
    /// The small frames that yamux got since it last ran dry.
    unread_frames: u8,
    /// These bytes follow all that yamux has.
    held: Vec<u8>,
    /// How many of them the reader has had.
    read: usize,
    /// How many of the next bytes from yamux the reader has had.
    pub(crate) to_skip: usize,
}

impl Coalescer {
    /// Takes a small body, or returns `false` if yamux may have it as it is.
    pub(crate) fn hold(&mut self, body: &[u8]) -> bool {
        if self.held.is_empty() && self.unread_frames < MAX_UNREAD_FRAMES {
            self.unread_frames += 1;
            return false;
        }
        self.held.extend_from_slice(body);
        true
    }

    /// Gives up what is held, for yamux, if that is at least `least` bytes.
    pub(crate) fn take(&mut self, least: usize) -> Option<Vec<u8>> {
        (self.held.len() >= least).then(|| {
            self.to_skip += mem::take(&mut self.read);
            mem::take(&mut self.held)
        })
    }

    /// Call this only when yamux has nothing to read.
    pub(crate) fn read(&mut self, out: &mut [u8]) -> usize {
        self.unread_frames = 0;
        let count = out.len().min(self.held.len() - self.read);
        out[..count].copy_from_slice(&self.held[self.read..][..count]);
        self.read += count;
        count
    }
}
