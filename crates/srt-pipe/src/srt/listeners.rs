//! Where an SRT source or sink listens, and whom it lets in. A caller that it has no use for is
//! refused: it would think that it was connected, and send into the void.

use std::{io, net::SocketAddr};

use closecode::{CloseCode, CloseInfo, Error};
use closecode_srt::connect_error;
use futures::future::{join_all, select_all};
use srt_socket::{
    CloseNotice, CloseReason, ConnectError, Connection, Listener, RejectCode, Request, Url,
};

use super::{CurrentUrl, Peers, peer::open_count};
use crate::{Event, Side, shared::Shared};

/// Which callers a listener takes.
#[derive(Clone, Debug)]
pub(crate) struct Admission {
    pub(crate) max_callers: usize,
    /// If there are none, every stream id is let in.
    pub(crate) stream_ids: Vec<Vec<u8>>,
}

impl Default for Admission {
    fn default() -> Self {
        Self { max_callers: 1, stream_ids: Vec::new() }
    }
}

impl Admission {
    fn check(&self, request: &Request, peers: &Peers) -> Result<(), RejectCode> {
        let stream_id = request.stream_id_bytes().unwrap_or_default();
        if !self.stream_ids.is_empty() && !self.stream_ids.iter().any(|id| id == stream_id) {
            return Err(RejectCode::FORBIDDEN);
        }
        if open_count(peers) >= self.max_callers && !request.is_further_link() {
            return Err(RejectCode::OVERLOAD);
        }
        Ok(())
    }
}

/// One listener for each link.
pub(super) struct Listeners(Vec<Listener>);

impl Listeners {
    pub(super) async fn bind(
        url: &Url,
        current_url: &CurrentUrl,
        admission: &Admission,
        peers: &Peers,
    ) -> io::Result<Self> {
        let mut listeners = Vec::new();
        for endpoint in url.bind_all().await? {
            let (url, admission, peers) = (current_url.clone(), admission.clone(), peers.clone());
            listeners.push(endpoint.listen_with(move |request| {
                let (url, verdict) = (url.clone(), admission.check(&request, &peers));
                async move {
                    verdict?;
                    Ok(url.get().await.config().clone())
                }
            })?);
        }
        Ok(Self(listeners))
    }

    pub(super) fn local_addrs(&self) -> Vec<SocketAddr> {
        self.0.iter().map(Listener::local_addr).collect()
    }

    /// Cancel-safe.
    pub(super) async fn accept(&self) -> Result<Connection, srt_socket::Error> {
        select_all(self.0.iter().map(|listener| Box::pin(listener.accept()))).await.0
    }

    pub(super) async fn report_rejections(&self, shared: &Shared<'_>, side: Side) {
        join_all(self.0.iter().map(|listener| report_rejections(listener, shared, side))).await;
    }

    /// Until `current` ends, closes the callers whose handshakes ended at the same moment as its own.
    pub(super) async fn refuse_others(
        &self,
        current: &Connection,
        shared: &Shared<'_>,
        side: Side,
    ) {
        loop {
            let other = tokio::select! {
                biased;
                _ = current.closed() => return,
                Ok(other) = self.accept() => other,
            };
            refuse_late(other, shared, side).await;
        }
    }
}

/// For a caller that was let in while the last place was being taken.
pub(super) async fn refuse_late(caller: Connection, shared: &Shared<'_>, side: Side) {
    const BUSY: &str = "the pipe has a caller already";
    caller.abort(CloseNotice::engine(CloseReason::LATE).with_message(BUSY));
    let info = CloseInfo::local(CloseCode::REJECTED);
    shared.emit_and_wait(Event::Refused { side, remote_addr: caller.remote_addr(), info }).await;
}

/// Returns if the endpoint shuts down, which `accept` reports.
async fn report_rejections(listener: &Listener, shared: &Shared<'_>, side: Side) {
    while let Ok(rejection) = listener.rejected().await {
        let (remote_addr, info) = (rejection.remote_addr, own_refusal(rejection.code));
        shared.emit_and_wait(Event::Refused { side, remote_addr, info }).await;
    }
}

pub(super) fn own_refusal(code: RejectCode) -> CloseInfo {
    match connect_error(ConnectError::Incompatible(code).into()) {
        Error::Refused(info) => info,
        _ => CloseInfo::local(CloseCode::REJECTED),
    }
}
