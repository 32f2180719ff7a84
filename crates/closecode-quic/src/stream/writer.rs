//! The writing half of a stream.

use std::{
    io, mem,
    pin::pin,
    sync::Arc,
    task::{Context, Poll},
};

use closecode::{Origin, ResetInfo};
use closecode_quinn_shared::{
    delivery::Hold,
    send_half::{Copies, SendHalf, finished},
    stream::is_routine,
};
use futures_util::future::select;
use quinn::{ConnectionError, SendStream, VarInt, WriteError};
use tokio::time;

use crate::{lifecycle::Lifecycle, reason};

/// The wire value of `ResetCode::NONE`.
const NO_CODE: VarInt = VarInt::from_u32(0);

pub(super) struct Writer {
    connection: Arc<Lifecycle>,
    state: State,
}

enum State {
    Open(SendHalf),
    Finished,
    Reset(ResetInfo),
}

impl Writer {
    pub(super) fn new(connection: Arc<Lifecycle>, stream: SendStream) -> Self {
        let send_half = SendHalf::new(connection.delivery.clone(), stream);
        Self { connection, state: State::Open(send_half) }
    }

    pub(super) fn connection(&self) -> &Lifecycle {
        &self.connection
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

    pub(super) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        // Taken before the check, so that a close either fails this write or waits for it.
        let hold =
            if let State::Open(send_half) = &mut self.state { send_half.hold() } else { None };
        self.check()?;
        let (State::Open(send_half), Some(hold)) = (&mut self.state, hold) else {
            return Poll::Ready(Err(finished()));
        };
        send_half.poll_write(cx, buf, hold).map_err(|error| self.failed(error))
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        match (&self.state, self.connection.state.cause()) {
            (State::Reset(info), _) if !is_routine(info) => Err(info.clone().into()),
            (State::Open(send_half), Some(info)) if send_half.stop_code() != Some(NO_CODE) => {
                Err(info.clone().into())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        let outcome = self.send_fin().map_err(|error| self.failed(error));
        if self.reset_info().is_some() { self.flush() } else { outcome }
    }

    /// After a FIN this sends nothing, since RESET_STREAM would discard what the peer has not read.
    pub(super) fn reset(&mut self, code: VarInt, info: ResetInfo) {
        match &mut self.state {
            State::Open(send_half) => self.connection.reset(send_half, code),
            State::Reset(_) => return,
            State::Finished => {}
        }
        self.state = State::Reset(info);
    }

    /// Finishes an open stream, unless the peer has stopped it.
    fn send_fin(&mut self) -> Result<(), WriteError> {
        let State::Open(send_half) = &mut self.state else { return Ok(()) };
        // Locked before the check, so that a close either fails this call or waits for the FIN.
        let mut ledger = self.connection.delivery.ledger();
        if self.connection.state.cause().is_some() {
            // The cause on record stands in for this one.
            let ended = WriteError::ConnectionLost(ConnectionError::LocallyClosed);
            return Err(send_half.stop_code().map_or(ended, WriteError::Stopped));
        }
        if let Some(code) = send_half.finish()? {
            return Err(WriteError::Stopped(code));
        }
        if let (State::Open(send_half), Some(ledger)) =
            (mem::replace(&mut self.state, State::Finished), &mut *ledger)
        {
            ledger.add_finished(send_half.into_finished());
        }
        Ok(())
    }

    fn failed(&mut self, error: WriteError) -> io::Error {
        match error {
            WriteError::Stopped(code) => self.stopped(code).into(),
            WriteError::ConnectionLost(error) => self.connection.observe(&error).clone().into(),
            error => error.into(),
        }
    }

    fn check(&self) -> io::Result<()> {
        match (self.reset_info(), self.connection.state.cause()) {
            (Some(info), _) => Err(info.clone().into()),
            (None, Some(info)) => Err(info.clone().into()),
            (None, None) => Ok(()),
        }
    }

    /// Answers STOP_SENDING with RESET_STREAM, as RFC 9000 asks in section 3.5.
    fn stopped(&mut self, code: VarInt) -> ResetInfo {
        let info = reason::reset_info(Origin::Remote, code);
        if let State::Open(send_half) = &mut self.state {
            send_half.end_stop_watch();
        }
        self.reset(code, info.clone());
        info
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let State::Open(send_half) = mem::replace(&mut self.state, State::Finished) else { return };
        let unacknowledged = send_half.unacknowledged();
        let abandoned = Abandoned { connection: self.connection.clone(), send_half };
        if self.connection.is_closing() || unacknowledged.is_some() {
            self.connection.runtime.spawn(abandoned.linger(unacknowledged));
        }
    }
}

/// An unfinished stream that was dropped. quinn would finish it, and the peer would take what it
/// got for the whole, so dropping this resets it.
struct Abandoned {
    connection: Arc<Lifecycle>,
    send_half: SendHalf,
}

impl Abandoned {
    /// Puts off the reset, which discards data, until the data is out. If the connection is closing
    /// by then, its code takes the place of the reset.
    async fn linger(self, unacknowledged: Option<Arc<Hold<Copies>>>) {
        let connection = &self.connection;
        if let Some(unacknowledged) = unacknowledged {
            let (delivered, ended) =
                (pin!(unacknowledged.released()), pin!(connection.state.ended()));
            let _ = time::timeout(connection.deadline(), select(delivered, ended)).await;
        }
        if connection.state.cause().is_some() {
            connection.quinn.closed().await;
        }
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        self.connection.reset(&mut self.send_half, NO_CODE);
    }
}
