//! `srt://` and `srt+yamux://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::{CloseInfo, Error};
use closecode_srt::Connection;
use closecode_yamux::Role;
use futures::{StreamExt, stream};
use srt_socket::Url;

use super::{Link, Listener, Transport};
use crate::{event::Subject, srt_reasons};

/// What SRT's byte stream holds.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Bare,
    Yamux,
}

pub(super) async fn listen(url: &Url, framing: Framing) -> io::Result<Listener> {
    let listener = Arc::new(url.bind().await?.listen(url.config().clone())?);
    let bound = listener.local_addr();
    let refusals = stream::unfold(listener.clone(), |listener| async move {
        Some((next_refusal(&listener).await, listener))
    });
    let incoming = stream::unfold(listener, move |listener| async move {
        let accepted = match listener.accept().await {
            Ok(srt) => Ok(link(Connection::new(srt), framing, Role::Server)),
            Err(error) => Err(Error::Io(error.into())),
        };
        Some((accepted, listener))
    });
    let (incoming, refusals) = (incoming.boxed(), Some(refusals.boxed()));
    Ok(Listener { bound, certificate: None, incoming, refusals })
}

/// The next caller that the listener turns down. Cancel-safe.
pub(crate) async fn next_refusal(listener: &srt_socket::Listener) -> (Subject, CloseInfo) {
    loop {
        // `accept` tells of a shutdown.
        let Ok(rejection) = listener.rejected().await else { return std::future::pending().await };
        if let Some(info) = srt_reasons::own_refusal(rejection.code) {
            return (subject(rejection.remote_addr), info);
        }
    }
}

pub(crate) fn subject(peer: SocketAddr) -> Subject {
    Subject { transport: Transport::Srt, peer, peer_id: None }
}

pub(super) async fn dial(remote: SocketAddr, url: &Url, framing: Framing) -> Result<Link, Error> {
    let srt = url.connect_to(remote).await.map_err(closecode_srt::connect_error)?;
    Ok(link(Connection::new(srt), framing, Role::Client))
}

fn link(srt: Connection, framing: Framing, role: Role) -> Link {
    let (peer, stream_id) = (srt.srt().remote_addr(), srt.srt().stream_id());
    let srt = Arc::new(srt);
    let (connection, bytes): (Arc<dyn closecode::Connection>, _) = match framing {
        Framing::Bare => (srt.clone(), Some(srt.io())),
        Framing::Yamux => {
            let config = closecode_yamux::Config::default();
            (Arc::new(closecode_yamux::Connection::over(srt.io(), srt.clone(), role, config)), None)
        }
    };
    let (transport, srt) = (Transport::Srt, Some(srt));
    Link { transport, peer, peer_id: None, connection, bytes, stream_id, srt }
}
