//! Where an SRT source or sink listens. It takes one caller at a time: another would think that it
//! was connected, and send into the void.

use std::{future::ready, io, net::SocketAddr};

use closecode::{CloseCode, CloseInfo, Error};
use closecode_srt::connect_error;
use futures::future::{join_all, select_all};
use srt_socket::{CloseNotice, CloseReason, ConnectError, Connection, Listener, RejectCode, Url};

use super::Current;
use crate::{Event, Side, pipe::Shared};

/// One listener for each link.
pub(super) struct Listeners(Vec<Listener>);

impl Listeners {
    pub(super) async fn bind(url: &Url, current: &Current) -> io::Result<Self> {
        let mut listeners = Vec::new();
        for endpoint in url.bind_all().await? {
            let (config, current) = (url.config().clone(), current.clone());
            listeners.push(endpoint.listen_with(move |request| {
                let is_busy =
                    current.borrow().as_ref().is_some_and(|it| it.srt().close_record().is_none());
                let is_rival = is_busy && !request.is_further_link();
                ready(if is_rival { Err(RejectCode::OVERLOAD) } else { Ok(config.clone()) })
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
        const BUSY: &str = "the pipe has a caller already";
        loop {
            let other = tokio::select! {
                biased;
                _ = current.closed() => return,
                Ok(other) = self.accept() => other,
            };
            other.abort(CloseNotice::engine(CloseReason::LATE).with_message(BUSY));
            let info = CloseInfo::local(CloseCode::REJECTED);
            shared.emit(Event::Refused { side, remote_addr: other.remote_addr(), info }).await;
        }
    }
}

/// Returns if the endpoint shuts down, which `accept` reports.
async fn report_rejections(listener: &Listener, shared: &Shared<'_>, side: Side) {
    while let Ok(rejection) = listener.rejected().await {
        let by_this_end = ConnectError::Incompatible(rejection.code);
        if let Error::Refused(info) = connect_error(by_this_end.into()) {
            shared.emit(Event::Refused { side, remote_addr: rejection.remote_addr, info }).await;
        }
    }
}
