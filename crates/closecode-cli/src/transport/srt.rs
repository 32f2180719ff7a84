//! `srt://` and `srt+yamux://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::{CloseInfo, Error};
use closecode_srt::Connection;
use closecode_yamux::Role;
use srt_socket::Url;

use super::{Established, Listener, Transport};
use crate::{event::Subject, srt_reasons};

/// What SRT's byte stream holds.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Bare,
    Yamux,
}

pub(super) async fn listen(url: &Url, framing: Framing) -> io::Result<Listener> {
    let listener = url.bind().await?.listen(url.config().clone())?;
    let bound = listener.local_addr();
    let accept = move |listener: Arc<srt_socket::Listener>| async move {
        let srt = listener.accept().await.map_err(io::Error::from)?;
        Ok(established(Connection::new(srt), framing, Role::Server))
    };
    Ok(Listener::new(listener, bound, None, accept, next_refusal))
}

/// The next caller that the listener turns down. Cancel-safe.
async fn next_refusal(listener: Arc<srt_socket::Listener>) -> (Subject, CloseInfo) {
    loop {
        // `accept` tells of a shutdown.
        let Ok(rejection) = listener.rejected().await else { return std::future::pending().await };
        if let Some(info) = srt_reasons::own_refusal(rejection.code) {
            return (Subject::new(Transport::Srt, rejection.remote_addr), info);
        }
    }
}

pub(super) async fn dial(
    remote: SocketAddr,
    url: &Url,
    framing: Framing,
) -> Result<Established, Error> {
    let srt = url.connect_to(remote).await.map_err(closecode_srt::connect_error)?;
    Ok(established(Connection::new(srt), framing, Role::Client))
}

fn established(srt: Connection, framing: Framing, role: Role) -> Established {
    let (peer, stream_id) = (srt.srt().remote_addr(), srt.srt().stream_id());
    let srt = Arc::new(srt);
    let (connection, bytes): (Arc<dyn closecode::Connection>, _) = match framing {
        Framing::Bare => (srt.clone(), Some(srt.io())),
        Framing::Yamux => {
            let config = closecode_yamux::Config::default();
            (Arc::new(closecode_yamux::Connection::over(srt.io(), srt.clone(), role, config)), None)
        }
    };
    Established {
        bytes,
        stream_id,
        srt: Some(srt),
        ..Established::new(Transport::Srt, peer, connection)
    }
}
