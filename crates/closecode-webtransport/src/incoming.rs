//! Picks the session's streams out of those that the peer opens.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, poll_fn},
    stream::FuturesUnordered,
};
use quinn::{ReadError, ReadExactError, RecvStream, SendStream, VarInt};
use tokio::{
    select,
    sync::{Mutex, mpsc},
    task::consume_budget,
};
use web_transport_proto::{self as proto, Frame};

use crate::{codes, http3, session::Session};

/// Far above the default limit on streams. While this many wait, no further header is read.
const MAX_QUEUED: usize = 4096;

/// A stream of the session, past its header.
pub(crate) struct IncomingStream {
    pub(crate) send: SendStream,
    pub(crate) recv: RecvStream,
    /// The code of a reset that took the header with it. quinn reports a reset only once.
    pub(crate) reset: Option<VarInt>,
}

type Headers = FuturesUnordered<BoxFuture<'static, Option<IncomingStream>>>;

/// The streams that the application has yet to accept. Each keeps its place under QUIC's limit on
/// streams, which bounds them.
pub(crate) struct Incoming {
    /// Those whose header is still to come, so that a silent one holds up no other.
    headers: Mutex<Headers>,
    queued: Mutex<mpsc::Receiver<IncomingStream>>,
}

/// Reads the headers until the session ends, so that another request gets its answer whether or not
/// the application is accepting streams.
pub(crate) async fn accept_streams(session: Arc<Session>, queue: mpsc::Sender<IncomingStream>) {
    loop {
        let permit = select! {
            biased;
            Ok(permit) = queue.reserve() => permit,
            _ = session.state.ended() => return,
        };
        let Some(accepted) = session.incoming.identified(&session).await else { return };
        permit.send(accepted);
    }
}

impl Incoming {
    /// Also returns what [`sort`] needs.
    pub(crate) fn new() -> (Self, mpsc::Sender<IncomingStream>) {
        let (queue, queued) = mpsc::channel(MAX_QUEUED);
        (Self { headers: Mutex::default(), queued: Mutex::new(queued) }, queue)
    }

    /// `None` once the session has ended and those that came before are out. Cancel-safe.
    pub(crate) async fn next(&self, session: &Session) -> Option<IncomingStream> {
        let mut queued = self.queued.lock().await;
        match queued.recv().await {
            // Streams can still arrive while this end closes.
            None => self.identified(session).await,
            accepted => accepted,
        }
    }

    async fn identified(&self, session: &Session) -> Option<IncomingStream> {
        let mut headers = self.headers.lock().await;
        let mut is_connected = true;
        loop {
            consume_budget().await;
            // Looked up first: a last stream and the close can both arrive during the polls below.
            let has_ended = session.state.cause().is_some();
            select! {
                biased;
                accepted = poll_fn(|cx| poll_header(&mut headers, cx)) => return Some(accepted),
                opened = session.quinn().accept_bi(), if is_connected => match opened {
                    Ok((send, recv)) => headers.push(identify(send, recv, session.id).boxed()),
                    Err(_) => is_connected = false,
                },
                _ = session.state.ended() => if has_ended {
                    return None;
                },
            }
        }
    }
}

fn poll_header(headers: &mut Headers, cx: &mut Context<'_>) -> Poll<IncomingStream> {
    while let Poll::Ready(Some(identified)) = headers.poll_next_unpin(cx) {
        if let Some(accepted) = identified {
            return Poll::Ready(accepted);
        }
    }
    Poll::Pending
}

async fn identify(
    mut send: SendStream,
    mut recv: RecvStream,
    session: proto::VarInt,
) -> Option<IncomingStream> {
    let is_ours = async {
        Ok(Frame(http3::read_varint(&mut recv).await?) == Frame::WEBTRANSPORT
            && http3::read_varint(&mut recv).await? == session)
    };
    match is_ours.await {
        Ok(true) => Some(IncomingStream { send, recv, reset: None }),
        // Only a session's streams have such codes, and the connection has one session.
        Err(ReadExactError::ReadError(ReadError::Reset(code)))
            if codes::from_http3(code.into()).is_some() =>
        {
            Some(IncomingStream { send, recv, reset: Some(code) })
        }
        // Most likely another request.
        _ => {
            let _ = (recv.stop(http3::REQUEST_REJECTED), send.reset(http3::REQUEST_REJECTED));
            None
        }
    }
}
