use std::{
    collections::VecDeque,
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use futures::{AsyncRead, AsyncWrite};

/// What a script does when its input has run out, or when it is written to.
#[derive(Clone, Copy)]
pub(crate) enum Then {
    Succeed,
    Block,
    Fail(io::ErrorKind),
}

impl Then {
    fn give<T>(self, success: impl FnOnce() -> T) -> Poll<io::Result<T>> {
        match self {
            Self::Succeed => Poll::Ready(Ok(success())),
            Self::Block => Poll::Pending,
            Self::Fail(kind) => Poll::Ready(Err(kind.into())),
        }
    }
}

/// A byte stream that gives out fixed pieces of input, with a pause before each.
pub(crate) struct Script {
    pieces: VecDeque<Vec<u8>>,
    has_paused: bool,
    pub(crate) at_end: Then,
    pub(crate) on_write: Then,
    /// The bytes of each write call.
    pub(crate) writes: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Script {
    pub(crate) fn new<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self {
            pieces: pieces.into_iter().filter(|piece| !piece.is_empty()).map(Vec::from).collect(),
            has_paused: false,
            at_end: Then::Succeed,
            on_write: Then::Succeed,
            writes: Arc::default(),
        }
    }

    /// `input` byte by byte, and cut in two at every offset.
    pub(crate) fn every_split(input: &[u8]) -> impl Iterator<Item = Self> {
        let halves = (0..input.len()).map(|at| Self::new([&input[..at], &input[at..]]));
        halves.chain([Self::new(input.chunks(1))])
    }
}

impl AsyncRead for Script {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        if !std::mem::replace(&mut self.has_paused, true) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let Some(mut piece) = self.pieces.pop_front() else { return self.at_end.give(|| 0) };
        let count = buf.len().min(piece.len());
        buf[..count].copy_from_slice(&piece[..count]);
        if count < piece.len() {
            self.pieces.push_front(piece.split_off(count));
        } else {
            self.has_paused = false;
        }
        Poll::Ready(Ok(count))
    }
}

impl AsyncWrite for Script {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.on_write.give(|| {
            let bytes: Vec<u8> = bufs.iter().flat_map(|buf| buf.iter().copied()).collect();
            let count = bytes.len();
            self.writes.lock().unwrap().push(bytes);
            count
        })
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.on_write.give(|| ())
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.on_write.give(|| ())
    }
}
