//! What a session does with streams and their data.

use std::io;

use closecode::{Code, Connection, Stream};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, StreamExt, stream};
use tokio::{join, sync::Notify};

use super::Session;
use crate::{
    address::Side,
    event::{Event, Subject},
};

/// The most streams of one connection that are served at a time. Others wait in the transport,
/// which has limits of its own.
const MAX_STREAMS: usize = 512;
const CHUNK: usize = 16 * 1024;

/// A stream exists for the peer only once something is written to it.
const GREETING: &[u8] = b"hello from closecode\n";

pub(super) struct Traffic<'a> {
    pub(super) session: &'a Session,
    pub(super) connection: &'a dyn Connection,
    pub(super) subject: Subject,
    /// Notified whenever data arrives or leaves.
    pub(super) moved: Notify,
    /// Notified when this side has done all that it came for.
    pub(super) finished: Notify,
}

impl Traffic<'_> {
    /// Returns when the connection has ended and what it held has been read. Errors are not passed
    /// on, because the records of the connection and its streams say more.
    pub(super) async fn carry(&self, bytes: Option<impl AsyncRead + AsyncWrite + Unpin>) {
        let Session { side, end, .. } = self.session;
        match (bytes, side) {
            // SRT turns a plain close into INTERNAL if an echo is left unacknowledged.
            (Some(mut bytes), Side::Listen) if end.close.is_none() => {
                let _ = self.echo(&mut bytes).await;
            }
            (Some(mut bytes), _) => drop(self.discard(&mut bytes).await),
            (None, Side::Listen) => self.serve_streams().await,
            (None, Side::Dial) => drop(join!(self.greet(), self.serve_streams())),
        }
    }

    /// Opens the dialer's one stream, which gives the listener something to reset.
    async fn greet(&self) {
        let Ok(mut stream) = self.connection.open_stream().await else { return };
        let _ = stream.write_all(GREETING).await;
        if let Some(code) = self.session.end.reset {
            reset(&mut stream, code);
            self.finished.notify_one();
        }
        self.see_out(stream).await;
    }

    async fn serve_streams(&self) {
        let accepted = stream::unfold((), |()| async {
            Some((self.connection.accept_stream().await.ok()?, ()))
        });
        accepted.for_each_concurrent(MAX_STREAMS, |stream| self.serve(stream)).await;
    }

    async fn serve(&self, mut stream: Box<dyn Stream>) {
        match (self.session.side, self.session.end.reset) {
            (Side::Listen, Some(code)) => {
                if self.read(&mut stream, &mut [0]).await.is_ok() {
                    reset(&mut stream, code);
                }
            }
            (Side::Listen, None) => drop(self.echo(&mut stream).await),
            (Side::Dial, _) => {}
        }
        self.see_out(stream).await;
    }

    /// Reads a stream to its end, and prints its reset if it has one. A reset can lie behind unread
    /// data even after the connection has ended.
    async fn see_out(&self, mut stream: Box<dyn Stream>) {
        if stream.reset_info().is_none() && self.discard(&mut stream).await.is_ok() {
            let _ = stream.close().await;
        }
        if let Some(info) = stream.reset_info() {
            // A node has named it already, since only a node knows a stream's protocol.
            let info = self.session.codes.name_reset(info, None);
            self.session.metrics.iter().for_each(|metrics| metrics.reset(self.subject, &info));
            self.session.output.event(&Event::Reset(self.subject, &info)).await;
        }
    }

    async fn echo(&self, io: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK];
        while let length @ 1.. = self.read(io, &mut chunk).await? {
            io.write_all(&chunk[..length]).await?;
            self.moved.notify_one();
        }
        Ok(())
    }

    async fn discard(&self, io: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK];
        while self.read(io, &mut chunk).await? > 0 {}
        Ok(())
    }

    async fn read(&self, io: &mut (impl AsyncRead + Unpin), into: &mut [u8]) -> io::Result<usize> {
        // A peer that never pauses must not keep this task from its timers and the shutdown.
        tokio::task::consume_budget().await;
        let length = io.read(into).await?;
        if length > 0 {
            self.moved.notify_one();
        }
        Ok(length)
    }
}

/// It cannot fail: the command line has checked the code, and every transport has room for a wide one.
fn reset(stream: &mut impl Stream, code: Code) {
    let _ = match code {
        Code::Reset(code) => stream.reset(code),
        Code::Wide(code) => stream.reset_wide(code),
        Code::Close(_) => unreachable!("--reset takes no close code"),
    };
}
