//! Tells one half of a stream that its session has ended, which quinn learns only later.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use closecode::{CloseInfo, ResetInfo};
use futures_util::{FutureExt, future::BoxFuture};
use quinn::VarInt;
use tokio::time::{Sleep, sleep};

use crate::{codes, http3, session::Session};

/// What a peer resets its streams with as it closes the session: WT_SESSION_GONE,
/// H3_CONNECT_ERROR from Chromium, or H3_REQUEST_CANCELLED from Firefox.
const SESSION_GONE: [VarInt; 3] =
    [http3::WT_SESSION_GONE, VarInt::from_u32(0x10f), VarInt::from_u32(0x10c)];
/// How far the capsule may lag behind such a reset.
const CAPSULE_LAG: Duration = Duration::from_secs(1);

pub(super) struct EndWatch {
    pub(super) session: Arc<Session>,
    ended: Option<BoxFuture<'static, ()>>,
    lag: Option<Pin<Box<Sleep>>>,
}

impl EndWatch {
    pub(super) fn new(session: Arc<Session>) -> Self {
        Self { session, ended: None, lag: None }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<CloseInfo> {
        loop {
            if let Some(info) = self.session.state.cause() {
                return Poll::Ready(info.clone());
            }
            let ended = self.ended.get_or_insert_with(|| {
                let session = self.session.clone();
                async move { _ = session.state.ended().await }.boxed()
            });
            ready!(ended.poll_unpin(cx));
        }
    }

    /// The record of the peer's reset, unless that only heralds the session's end.
    pub(super) fn poll_reset(
        &mut self,
        cx: &mut Context<'_>,
        code: VarInt,
    ) -> Poll<Result<ResetInfo, CloseInfo>> {
        if SESSION_GONE.contains(&code) {
            if let Poll::Ready(info) = self.poll(cx) {
                return Poll::Ready(Err(info));
            }
            let _runtime = self.session.runtime.enter();
            ready!(self.lag.get_or_insert_with(|| Box::pin(sleep(CAPSULE_LAG))).poll_unpin(cx));
        }
        Poll::Ready(Ok(codes::read_reset(code.into())))
    }
}
