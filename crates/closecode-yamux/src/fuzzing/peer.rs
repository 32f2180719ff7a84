//! A byte stream that moves everything in pieces, with a pause before each.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use futures_io::{AsyncRead, AsyncWrite};

use crate::shared::lock;

pub(super) struct Record {
    pub(super) input: Vec<u8>,
    output: Mutex<Vec<u8>>,
}

impl Record {
    pub(super) fn output(&self) -> Vec<u8> {
        lock(&self.output).clone()
    }
}

pub(super) struct Peer {
    record: Arc<Record>,
    position: usize,
    reads: Pieces,
    writes: Pieces,
}

impl Peer {
    pub(super) fn new(input: &[u8], lengths: [usize; 4]) -> (Self, Arc<Record>) {
        let record = Arc::new(Record { input: input.into(), output: Mutex::default() });
        let pieces = Pieces { lengths, left: 0 };
        (Self { record: record.clone(), position: 0, reads: pieces, writes: pieces }, record)
    }
}

#[derive(Clone, Copy)]
struct Pieces {
    lengths: [usize; 4],
    left: usize,
}

impl Pieces {
    fn poll_take(&mut self, cx: &Context<'_>, wanted: usize) -> Poll<usize> {
        if self.left == 0 {
            self.left = self.lengths[0];
            self.lengths.rotate_left(1);
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let count = wanted.min(self.left);
        self.left -= count;
        Poll::Ready(count)
    }
}

impl AsyncRead for Peer {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let rest = &this.record.input[this.position..];
        let count = ready!(this.reads.poll_take(cx, buf.len().min(rest.len())));
        buf[..count].copy_from_slice(&rest[..count]);
        this.position += count;
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Peer {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.writes.poll_take(cx, buf.len()));
        lock(&self.record.output).extend(&buf[..count]);
        Poll::Ready(Ok(count))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
