//! A connection as tokio's byte stream.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use srt_proto::CloseNotice;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{Connection, delivery};
use crate::{now, socket::State};

impl AsyncRead for &Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.poll_transfer(
            |engine| engine.read(buf.remaining(), |part| buf.put_slice(part)).map(drop),
            State::needs_earlier_timer,
            |state| state.reader = Some(cx.waker().clone()),
        )
    }
}

impl AsyncWrite for &Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_transfer(
            |engine| engine.write(now(), data),
            State::needs_turn_to_send,
            |state| state.writer = Some(cx.waker().clone()),
        )
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.close_record().is_none() {
            self.update(|state| state.engine.close(now(), CloseNotice::plain()));
        }
        let mut state = self.socket.lock();
        if state.is_settled() {
            return Poll::Ready(Ok(delivery(&state)?));
        }
        state.writer = Some(cx.waker().clone());
        Poll::Pending
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self).poll_read(cx, buf)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut &*self).poll_write(cx, data)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut &*self).poll_shutdown(cx)
    }
}
