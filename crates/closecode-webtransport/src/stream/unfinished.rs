//! Resets the halves that a stream leaves open, once that loses nothing that the peer needs.

use std::sync::Arc;

use closecode_quinn_shared::{
    delivery::Hold,
    send_half::{Copies, SendHalf},
};
use quinn::{RecvStream, VarInt};
use tokio::{select, time::timeout};

use crate::{http3, session::Session};

/// Dropping it sends the code. Left to itself, quinn would finish one half, so that the peer took
/// a part for the whole, and stop the other with a number outside WebTransport's range.
pub(super) struct Unfinished {
    pub(super) session: Arc<Session>,
    pub(super) send: Option<SendHalf>,
    pub(super) recv: Option<RecvStream>,
    pub(super) code: VarInt,
    pub(super) has_written: bool,
}

impl Unfinished {
    /// A reset discards the header too, and a browser shows no stream that lacks one.
    pub(super) fn reset_after(self, header: Option<Arc<Hold>>, hold: Arc<Hold>) {
        // The reset has to be queued before the hold goes.
        let Some(header) = header else { return drop(self) };
        self.session.runtime.clone().spawn(async move {
            self.acknowledged(header.released()).await;
            drop(self);
            drop(hold);
        });
    }

    /// Lets what was written arrive first. If the session has ended by then, the peer is to read
    /// its code and not a reset.
    pub(super) fn abandon(mut self, header: Option<Arc<Hold>>, data: Option<Arc<Hold<Copies>>>) {
        let is_settled = data.is_none() && header.is_none();
        if (self.send.is_none() && self.recv.is_none())
            || (is_settled && self.session.state.cause().is_none())
        {
            return;
        }
        self.session.runtime.clone().spawn(async move {
            self.acknowledged(async {
                if let Some(data) = data {
                    data.released().await;
                }
                if let Some(header) = header {
                    header.released().await;
                }
            })
            .await;
            if self.session.state.cause().is_some() {
                select! {
                    () = self.session.streams.gone() => {}
                    _ = self.session.quinn().closed() => return,
                }
                self.send_session_gone();
                self.session.quinn().closed().await;
            }
        });
    }

    fn send_session_gone(&mut self) {
        if let Some(mut recv) = self.recv.take() {
            let _ = recv.stop(http3::WT_SESSION_GONE);
        }
        if let Some(send) = &mut self.send {
            reset_as_gone(send, self.has_written);
        }
    }

    async fn acknowledged(&self, written: impl Future<Output = ()>) {
        select! {
            _ = timeout(self.session.close_timeout, written) => {}
            _ = self.session.quinn().closed() => {}
        }
    }
}

/// A reset makes the peer discard what it has acknowledged and not read. So a half that carries
/// anything stays open, and ends with the QUIC connection.
pub(super) fn reset_as_gone(send: &mut SendHalf, has_written: bool) {
    if !has_written {
        send.reset(http3::WT_SESSION_GONE);
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        // Each fails only if that half has ended meanwhile.
        if let Some(recv) = &mut self.recv {
            let _ = recv.stop(self.code);
        }
        if let Some(send) = &mut self.send {
            send.reset(self.code);
        }
    }
}
