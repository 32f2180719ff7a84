//! Where an SRT source or target listens. It takes one caller at a time: another would think that it
//! was connected, and send into the void.

use std::{future::ready, io};

use closecode::{CloseCode, CloseInfo};
use futures::future::{join_all, select_all};
use srt_socket::{CloseNotice, CloseReason, Connection, Listener, RejectCode, Url};

use super::leg::Current;
use crate::{
    event::Event,
    output::Output,
    transport::{Transport, srt},
};

/// One listener for each link.
pub(super) struct Ports(Vec<Listener>);

impl Ports {
    /// Binds and announces them.
    pub(super) async fn open(url: &Url, current: &Current, output: &Output) -> io::Result<Self> {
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
        for listener in &listeners {
            let (addr, transport) = (format!("srt://{}", listener.local_addr()), Transport::Srt);
            output.event(&Event::Listening { addr, transport, certificate_sha256: None }).await;
        }
        Ok(Self(listeners))
    }

    /// Cancel-safe.
    pub(super) async fn accept(&self) -> Result<Connection, srt_socket::Error> {
        select_all(self.0.iter().map(|listener| Box::pin(listener.accept()))).await.0
    }

    pub(super) async fn print_refusals(&self, output: &Output) {
        let print = async |listener| {
            loop {
                let (subject, info) = srt::next_refusal(listener).await;
                output.event(&Event::Refused(subject, &info)).await;
            }
        };
        join_all(self.0.iter().map(print)).await;
    }

    /// Until `current` ends, closes the callers whose handshakes ended at the same moment as its own.
    pub(super) async fn turn_others_away(&self, current: &Connection, output: &Output) {
        const BUSY: &str = "the pipe has a caller already";
        loop {
            let other = tokio::select! {
                biased;
                _ = current.closed() => return,
                Ok(other) = self.accept() => other,
            };
            other.abort(CloseNotice::engine(CloseReason::LATE).with_message(BUSY));
            let info = CloseInfo::local(CloseCode::REJECTED);
            output.event(&Event::Refused(srt::subject(other.remote_addr()), &info)).await;
        }
    }
}
