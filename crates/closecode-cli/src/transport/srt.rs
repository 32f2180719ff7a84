//! `srt://` and `srt+yamux://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::Error;
use closecode_srt::Connection;
use closecode_yamux::Role;
use futures::{StreamExt, stream};
use srt_socket::Config;

use super::{Link, Listener, Transport, canonical};

/// What SRT's byte stream holds.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Bare,
    Yamux,
}

pub(super) fn listen(local: SocketAddr, config: &Config, framing: Framing) -> io::Result<Listener> {
    let listener = srt_socket::Listener::bind(local, config.clone())?;
    let bound = listener.local_addr();
    let incoming = stream::unfold(listener, move |listener| async move {
        let accepted = match listener.accept().await {
            Ok(srt) => Ok(link(Connection::new(srt), framing, Role::Server)),
            Err(error) => Err(Error::Io(error.into())),
        };
        Some((accepted, listener))
    });
    Ok(Listener { bound, certificate: None, incoming: incoming.boxed() })
}

pub(super) async fn dial(
    remote: SocketAddr,
    config: &Config,
    framing: Framing,
) -> Result<Link, Error> {
    Ok(link(Connection::connect(remote, config.clone()).await?, framing, Role::Client))
}

fn link(srt: Connection, framing: Framing, role: Role) -> Link {
    let (peer, stream_id) = (canonical(srt.srt().remote_addr()), srt.srt().stream_id());
    let io = srt.io();
    match framing {
        Framing::Bare => {
            Link { bytes: Some(io), stream_id, ..Link::new(Transport::Srt, peer, srt) }
        }
        Framing::Yamux => {
            let config = closecode_yamux::Config::default();
            let yamux = closecode_yamux::Connection::over(io, Arc::new(srt), role, config);
            Link { stream_id, ..Link::new(Transport::Srt, peer, yamux) }
        }
    }
}
