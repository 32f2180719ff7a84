//! The reading half of a stream.

use std::{
    io, mem,
    sync::Arc,
    task::{Context, Poll},
};

use closecode::{CloseInfo, Origin, ResetInfo};
use quinn::{ReadError, RecvStream, VarInt};

use crate::{lifecycle::Lifecycle, reason};

pub(super) struct Reader {
    connection: Arc<Lifecycle>,
    state: State,
}

/// quinn reports a reset once and end-of-file after that, so every ending is kept here.
enum State {
    Open(RecvStream),
    Finished,
    Reset(ResetInfo),
    Closed(CloseInfo),
}

impl Reader {
    pub(super) fn new(connection: Arc<Lifecycle>, stream: RecvStream) -> Self {
        Self { connection, state: State::Open(stream) }
    }

    pub(super) fn has_ended(&self) -> bool {
        !matches!(self.state, State::Open(_))
    }

    pub(super) fn reset_info(&self) -> Option<&ResetInfo> {
        match &self.state {
            State::Reset(info) => Some(info),
            _ => None,
        }
    }

    pub(super) fn poll_read(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            let stream = match &mut self.state {
                State::Open(stream) => stream,
                State::Finished => return Poll::Ready(Ok(0)),
                State::Reset(info) => return Poll::Ready(Err(info.clone().into())),
                State::Closed(info) => return Poll::Ready(Err(info.clone().into())),
            };
            // Looked up first: data and a close can both arrive right after an empty read.
            let ended = self.connection.state.cause();
            match stream.poll_read(cx, buf) {
                Poll::Ready(Ok(0)) if !buf.is_empty() => self.state = State::Finished,
                Poll::Ready(Ok(len)) => return Poll::Ready(Ok(len)),
                Poll::Ready(Err(ReadError::Reset(code))) => {
                    self.state = State::Reset(reason::reset_info(Origin::Remote, code));
                }
                Poll::Ready(Err(ReadError::ConnectionLost(error))) => {
                    self.state = State::Closed(self.connection.observe(&error).clone());
                }
                Poll::Ready(Err(error)) => return Poll::Ready(Err(error.into())),
                Poll::Pending => match ended {
                    Some(info) => self.leave(State::Closed(info.clone())),
                    None => return Poll::Pending,
                },
            }
        }
    }

    pub(super) fn reset(&mut self, code: VarInt, info: ResetInfo) {
        match &mut self.state {
            // This fails only if the peer has nothing left to stop.
            State::Open(stream) => drop(stream.stop(code)),
            State::Reset(_) => return,
            State::Finished | State::Closed(_) => {}
        }
        self.state = State::Reset(info);
    }

    /// Lets go of quinn's stream, which then sends STOP_SENDING with no code. While the connection
    /// is closing that has to wait, or the peer would read it instead of the close code.
    fn leave(&mut self, next: State) {
        if let State::Open(stream) = mem::replace(&mut self.state, next)
            && self.connection.is_closing()
        {
            let quinn = self.connection.quinn.clone();
            self.connection.runtime.spawn(async move {
                quinn.closed().await;
                drop(stream);
            });
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.leave(State::Finished);
    }
}
