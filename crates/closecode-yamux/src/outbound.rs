//! From yamux to the peer.

use std::{
    io,
    task::{Context, Poll, ready},
};

use crate::{
    budget::Budget,
    frame::{FIN, Header, Kind},
    shared::{Shared, lock},
    shim::Io,
    table::Table,
    write_buffer::{Trailer, WriteBuffer},
};

/// Takes yamux's frames, and puts ours between them.
///
/// yamux writes a header in one call and its body in the next, as long as each is taken whole.
#[derive(Default)]
pub(crate) struct Outbound {
    pub(crate) buffer: WriteBuffer,
    pub(crate) budget: Budget,
    awaiting_body: Option<Header>,
    has_unflushed_data: bool,
    /// Whether yamux waits with a frame.
    pub(crate) is_blocked: bool,
}

impl Outbound {
    /// Takes a header or a body from yamux. An error here stops yamux.
    pub(crate) fn poll_take(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
        shared: &Shared,
        bytes: &[u8],
    ) -> Poll<io::Result<()>> {
        if let Some(header) = self.awaiting_body.take() {
            if bytes.len() != header.body_len() {
                return Poll::Ready(Err(io::Error::other("yamux wrote part of a body")));
            }
            self.buffer.push_data(cx, io, header, bytes);
            self.count_data(shared, bytes.len());
            return Poll::Ready(Ok(()));
        }

        let Some(header) = bytes.try_into().ok().and_then(|bytes| Header::decode(bytes).ok())
        else {
            return Poll::Ready(Err(io::Error::other("yamux wrote part of a header")));
        };
        if header.kind == Kind::GoAway {
            // We never ask yamux to close, so this is a protest. Our own GoAway takes its place.
            return Poll::Ready(Err(io::Error::other("yamux objects to a frame")));
        }
        self.is_blocked =
            self.budget.poll_spend(cx).is_pending() || self.buffer.poll_room(cx, io).is_pending();
        if self.is_blocked {
            return Poll::Pending;
        }

        let mut table = lock(&shared.table);
        // Otherwise a busy stream could keep replies waiting for ever.
        self.push_replies(cx, &mut table);
        match if header.is_for_stream() { table.route_outbound(header) } else { Some(header) } {
            Some(header) if header.body_len() > 0 => self.awaiting_body = Some(header),
            Some(header) => {
                self.buffer.push(&header.encode());
                if header.has(FIN) {
                    self.count_data(shared, 1);
                }
            }
            None => {}
        }
        Poll::Ready(Ok(()))
    }

    /// Sends the replies and everything taken so far. Also ready after a failure.
    pub(crate) fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
        shared: &Shared,
    ) -> Poll<()> {
        ready!(self.buffer.poll_room(cx, io));
        self.push_replies(cx, &mut lock(&shared.table));
        self.poll_flush_buffer(cx, io)
    }

    /// Like [`poll_flush`](Self::poll_flush), but adds no more frames.
    pub(crate) fn poll_flush_buffer(&mut self, cx: &mut Context<'_>, io: &mut Io) -> Poll<()> {
        ready!(self.buffer.poll_flush(cx, io));
        self.has_unflushed_data &= self.buffer.has_lost_frames();
        Poll::Ready(())
    }

    /// Whether stream data was taken from yamux and has not reached the byte stream.
    pub(crate) fn has_unflushed_data(&self) -> bool {
        self.has_unflushed_data
    }

    fn count_data(&mut self, shared: &Shared, bytes: usize) {
        shared.queued.remove(bytes);
        self.has_unflushed_data = true;
        self.buffer.trailer = Trailer::default();
    }

    fn push_replies(&mut self, cx: &Context<'_>, table: &mut Table) {
        if table.is_backed_up() {
            // Reading can resume.
            cx.waker().wake_by_ref();
        }
        for reply in table.take_replies() {
            self.buffer.push(&reply.encode());
        }
    }
}
