//! From the peer to yamux.

use std::{
    error::Error,
    io, iter,
    sync::Mutex,
    task::{Context, Poll, ready},
};

use closecode::CloseInfo;

use crate::{
    coalescer::SMALL_BODY,
    frame::{ACK, FIN, HEADER_LEN, Header, Kind, Violation},
    go_away::{self, Note},
    read_buffer::ReadBuffer,
    shared::lock,
    shim::Io,
    table::{Route, Table},
};

/// Why there are no more frames.
pub(crate) enum InputEnd {
    /// The peer gave this reason.
    GoAway(CloseInfo),
    /// The input ended at a frame boundary.
    HungUp,
    Failed(io::Error),
    Violation(Violation),
}

impl From<Violation> for InputEnd {
    fn from(violation: Violation) -> Self {
        Self::Violation(violation)
    }
}

/// A frame on its way into yamux.
struct Forwarding {
    header: Header,
    header_left: usize,
    body_left: usize,
    /// The body, unless it is still to be read from the byte stream.
    coalesced: Vec<u8>,
}

/// Splits the input into frames, and passes on those that are yamux's business.
///
/// yamux asks for a header only when it has dealt with the frame before. So whatever is recorded
/// here comes after all earlier data has reached its streams.
pub(crate) struct Inbound {
    pub(crate) buffer: ReadBuffer,
    forwarding: Option<Forwarding>,
    /// What is left of a body that yamux does not get.
    skipping: usize,
    note: Option<Note>,
}

impl Inbound {
    pub(crate) fn new() -> Self {
        Self { buffer: ReadBuffer::new(), forwarding: None, skipping: 0, note: None }
    }

    /// Gives yamux its next bytes.
    pub(crate) fn poll_forward(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
        table: &Mutex<Table>,
        out: &mut [u8],
    ) -> Poll<Result<usize, InputEnd>> {
        loop {
            match &mut self.forwarding {
                Some(Forwarding { header, header_left: left @ 1.., .. }) => {
                    let count = out.len().min(*left);
                    out[..count].copy_from_slice(&header.encode()[HEADER_LEN - *left..][..count]);
                    *left -= count;
                    return Poll::Ready(Ok(count));
                }
                Some(Forwarding { body_left: left @ 1.., coalesced, .. }) => {
                    let wanted = out.len().min(*left);
                    if !coalesced.is_empty() {
                        out[..wanted]
                            .copy_from_slice(&coalesced[coalesced.len() - *left..][..wanted]);
                        *left -= wanted;
                        return Poll::Ready(Ok(wanted));
                    }
                    let read = ready!(self.buffer.poll_read(cx, io, &mut out[..wanted]));
                    *left -= read.as_ref().unwrap_or(&0);
                    return Poll::Ready(self.expect_more(read));
                }
                Some(Forwarding { header, .. }) => {
                    if header.is_for_stream() && header.has(FIN) {
                        lock(table).record_peer_finished(header.stream);
                    }
                    self.forwarding = None;
                }
                None => {
                    // The outbound half wakes the driver when it takes the replies.
                    if lock(table).is_backed_up() {
                        return Poll::Pending;
                    }
                    let header = ready!(self.poll_header(cx, io))?;
                    self.route(header, &mut lock(table))?;
                }
            }
        }
    }

    /// Whether yamux has read a whole frame and not come back for more, which is how it behaves
    /// after a frame that it objects to.
    pub(crate) fn is_frame_unanswered(&self) -> bool {
        matches!(self.forwarding, Some(Forwarding { header_left: 0, body_left: 0, .. }))
    }

    /// Skips frames until the peer ends the connection. yamux gets nothing from then on.
    pub(crate) fn poll_skip_frames(
        &mut self,
        cx: &mut Context<'_>,
        io: &mut Io,
        table: &Mutex<Table>,
    ) -> Poll<InputEnd> {
        let unread = self.forwarding.take().filter(|frame| frame.coalesced.is_empty());
        self.skipping += unread.map_or(0, |frame| frame.body_left);
        loop {
            match ready!(self.poll_header(cx, io)) {
                Ok(header) => {
                    self.skipping = HEADER_LEN + header.body_len();
                    if header.is_for_stream() {
                        lock(table).observe(header);
                    }
                }
                Err(end) => return Poll::Ready(end),
            }
        }
    }

    /// Ends the input with `error`, unless a whole note has said why.
    pub(crate) fn cut_off(&mut self, error: io::Error) -> InputEnd {
        match self.note.take() {
            Some(note) if self.skipping == 0 => InputEnd::GoAway(note.into_reason()),
            _ => InputEnd::Failed(error),
        }
    }

    fn route(&mut self, header: Header, table: &mut Table) -> Result<(), Violation> {
        let route = if header.is_for_stream() {
            table.route_inbound(header, &self.buffer.available()[HEADER_LEN..])?
        } else if header.has(ACK) {
            Route::Forward
        } else {
            // yamux stops reading while it owes a pong, and so would miss a GoAway.
            table.reply(Header::pong(header.length));
            Route::Skip
        };
        let whole_frame = HEADER_LEN + header.body_len();
        let (forwarded, coalesced, skipping) = match route {
            Route::Forward => (Some(header), Vec::new(), HEADER_LEN),
            Route::Replace(other) => (Some(other), Vec::new(), whole_frame),
            Route::Coalesced(other, body) => (Some(other), body, whole_frame),
            Route::First(other, body) => (Some(other), body, 0),
            Route::Skip => (None, Vec::new(), whole_frame),
        };
        self.skipping = skipping - self.buffer.consume(skipping);
        self.forwarding = forwarded.map(|header| Forwarding {
            header,
            header_left: HEADER_LEN,
            body_left: header.body_len(),
            coalesced,
        });
        Ok(())
    }

    /// The next header that is not part of a GoAway. It stays in the buffer, with all of a small body.
    fn poll_header(&mut self, cx: &mut Context<'_>, io: &mut Io) -> Poll<Result<Header, InputEnd>> {
        loop {
            self.skipping -= self.buffer.consume(self.skipping);
            let Some((header, rest)) = self.buffer.available().split_first_chunk() else {
                ready!(self.poll_more(cx, io))?;
                continue;
            };
            let header = Header::decode(header)?;
            if header.kind == Kind::GoAway {
                let reason = go_away::decode(header.length, self.note.take());
                return Poll::Ready(Err(InputEnd::GoAway(reason)));
            }
            if Note::is_carried_by(header) {
                match rest.get(..header.body_len().min(Note::PARSED_LEN)) {
                    Some(body) => {
                        self.note = Note::parse(body);
                        self.skipping = HEADER_LEN + header.body_len();
                    }
                    None => ready!(self.poll_more(cx, io))?,
                }
                continue;
            }
            if header.is_for_stream() {
                // The peer carries on, so an earlier note was not its last word.
                self.note = None;
            }
            if rest.len() < header.body_len() && header.body_len() < SMALL_BODY {
                ready!(self.poll_more(cx, io))?;
                continue;
            }
            ready!(self.buffer.budget.poll_spend(cx));
            return Poll::Ready(Ok(header));
        }
    }

    fn poll_more(&mut self, cx: &mut Context<'_>, io: &mut Io) -> Poll<Result<(), InputEnd>> {
        let at_boundary = self.skipping == 0 && self.buffer.available().is_empty();
        let read = ready!(self.buffer.poll_fill(cx, io));
        let has_ended = read.as_ref().map_or_else(is_unannounced_end, |count| *count == 0);
        if has_ended && at_boundary && self.note.is_none() {
            return Poll::Ready(Err(InputEnd::HungUp));
        }
        Poll::Ready(self.expect_more(read).map(drop))
    }

    fn expect_more(&mut self, read: io::Result<usize>) -> Result<usize, InputEnd> {
        match read {
            Ok(0) => Err(self.cut_off(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the input ended in the middle of a frame",
            ))),
            Ok(count) => Ok(count),
            Err(error) => Err(self.cut_off(error)),
        }
    }
}

/// TLS and WebSocket report an error where the peer hangs up without their own closing message, as
/// rust-libp2p does with an idle connection. Noise reports an ordinary end then. It gives the same
/// kind of error for a message that is cut short, and only the text tells the two apart.
fn is_unannounced_end(error: &io::Error) -> bool {
    let causes = iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    causes
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .filter(|error| error.kind() == io::ErrorKind::UnexpectedEof)
        .any(|error| error.to_string() != "bytes remaining in stream")
}
