//! The writing half of a stream.

use std::{
    io, mem,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use closecode::{Origin, ResetInfo};
use closecode_quinn_shared::{
    delivery::Hold,
    outflow::{Outflow, finished, known_stop},
};
use futures_util::future::select;
use quinn::{SendStream, StoppedError, VarInt, WriteError};
use tokio::time;

use crate::{lifecycle::Lifecycle, reason};

/// The wire value of `ResetCode::NONE`.
const NO_CODE: VarInt = VarInt::from_u32(0);

pub(super) struct Writer {
    connection: Arc<Lifecycle>,
    state: State,
    outflow: Outflow,
}

enum State {
    Open(SendStream),
    Finished,
    Reset(ResetInfo),
}

impl Writer {
    pub(super) fn new(connection: Arc<Lifecycle>, stream: SendStream) -> Self {
        Self { connection, state: State::Open(stream), outflow: Outflow::default() }
    }

    pub(super) fn connection(&self) -> &Lifecycle {
        &self.connection
    }

    pub(super) fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished)
    }

    pub(super) fn reset_info(&self) -> Option<&ResetInfo> {
        match &self.state {
            State::Reset(info) => Some(info),
            _ => None,
        }
    }

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        // Taken before the check, so that a close either fails this write or waits for it.
        let hold = self.outflow.hold(&self.connection.delivery);
        self.check()?;
        let (State::Open(stream), Some(hold)) = (&mut self.state, hold) else {
            return Poll::Ready(Err(finished()));
        };
        let watches = &self.connection.stop_watches;
        let outcome = ready!(self.outflow.poll_write(cx, stream, watches, buf, hold));
        Poll::Ready(outcome.map_err(|error| match error {
            WriteError::Stopped(code) => self.stopped(code).into(),
            WriteError::ConnectionLost(error) => self.connection.observe(&error).clone().into(),
            error => error.into(),
        }))
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        if self.is_finished() { Ok(()) } else { self.check() }
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        if let Some(code) = self.send_fin()? {
            self.stopped(code);
        }
        if self.is_finished() {
            self.outflow.end_stop_watch(&self.connection.stop_watches);
        }
        match self.reset_info() {
            // A peer that has read all it wants stops the stream without a code. That is routine.
            Some(info) if info.by() == Origin::Remote && info.raw() == Some(0) => Ok(()),
            Some(info) => Err(info.clone().into()),
            None => Ok(()),
        }
    }

    /// After a FIN this sends nothing, since RESET_STREAM would discard what the peer has not read.
    pub(super) fn reset(&mut self, code: VarInt, info: ResetInfo) {
        if let State::Open(stream) = &mut self.state {
            self.connection.reset(stream, code);
        }
        self.state = State::Reset(info);
    }

    /// Finishes an open stream, unless the peer has stopped it. Returns the peer's code then.
    fn send_fin(&mut self) -> io::Result<Option<VarInt>> {
        let State::Open(stream) = &mut self.state else { return Ok(None) };
        // Locked before the check, so that a close either fails this call or waits for the FIN.
        let mut ledger = self.connection.delivery.ledger();
        let ended = self.connection.recorded();
        if ended.is_none() {
            // This fails only on a stream that is gone.
            let _ = stream.finish();
        }
        match (known_stop(stream), ended) {
            (Ok(Some(code)), _) => return Ok(Some(code)),
            (_, Some(info)) => return Err(info.clone().into()),
            (Err(StoppedError::ConnectionLost(error)), _) => {
                return Err(self.connection.observe(&error).clone().into());
            }
            (Err(error), _) => return Err(error.into()),
            (Ok(None), _) => {}
        }
        if let (State::Open(stream), Some(ledger)) =
            (mem::replace(&mut self.state, State::Finished), &mut *ledger)
        {
            ledger.add_finished(stream);
        }
        Ok(None)
    }

    fn check(&self) -> io::Result<()> {
        match (self.reset_info(), self.connection.recorded()) {
            (Some(info), _) => Err(info.clone().into()),
            (None, Some(info)) => Err(info.clone().into()),
            (None, None) => Ok(()),
        }
    }

    /// Answers STOP_SENDING with RESET_STREAM, as RFC 9000 asks in section 3.5.
    fn stopped(&mut self, code: VarInt) -> ResetInfo {
        let info = reason::reset_info(Origin::Remote, code);
        self.reset(code, info.clone());
        self.outflow.end_stop_watch(&self.connection.stop_watches);
        info
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let State::Open(stream) = mem::replace(&mut self.state, State::Finished) else { return };
        let abandoned = Abandoned { connection: self.connection.clone(), stream };
        let unacknowledged = self.outflow.unacknowledged();
        if self.connection.is_closing() || unacknowledged.is_some() {
            self.connection.runtime.spawn(abandoned.linger(unacknowledged.unwrap_or_default()));
        }
    }
}

/// An unfinished stream that was dropped. quinn would finish it, and the peer would take what it
/// got for the whole, so dropping this resets it.
struct Abandoned {
    connection: Arc<Lifecycle>,
    stream: SendStream,
}

impl Abandoned {
    /// Puts off the reset, which discards data, until the data is out. If the connection is closing
    /// by then, its code takes the place of the reset.
    async fn linger(self, unacknowledged: Arc<Hold>) {
        let connection = &self.connection;
        let (delivered, ended) = (pin!(unacknowledged.released()), pin!(connection.ended()));
        let _ = time::timeout(connection.deadline(), select(delivered, ended)).await;
        if connection.recorded().is_some() {
            connection.quinn.closed().await;
        }
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        if self.connection.quinn.close_reason().is_none() {
            self.connection.reset(&mut self.stream, NO_CODE);
        }
    }
}
