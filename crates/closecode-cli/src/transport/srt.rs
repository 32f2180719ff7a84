//! `srt://` and `srt+yamux://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::{CloseInfo, Error};
use closecode_srt::Connection;
use closecode_yamux::Role;
use srt_socket::{SocketOption, Url};

use super::{Established, Listener, Transport, Unconnected};
use crate::{event::Subject, srt_reasons};

/// What SRT's byte stream holds.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    Bare,
    Yamux,
}

pub(super) async fn listen(url: &Url, framing: Framing) -> io::Result<Listener> {
    // A size that is set does not grow, so a caller cannot choose its share of memory by its latency.
    let mut config = url.config().clone();
    for buffer in [SocketOption::RcvBuf, SocketOption::SndBuf] {
        let size = config.option(buffer).expect("it always has a value");
        config.set_option(buffer, size).expect("it is in range");
    }
    let listener = url.bind().await?.listen(config)?;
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

/// Unlike [`dial`] on each address in turn, it passes over those that cannot be sent to.
pub(super) async fn dial_host(url: &Url, framing: Framing) -> Result<Established, Unconnected> {
    let failure = match url.dial().await {
        Ok(srt) => return Ok(established(Connection::new(srt), framing, Role::Client)),
        Err(failure) => failure,
    };
    let mut causes: Vec<_> = failure.attempts().map(|(_, error)| error.to_string()).collect();
    causes.dedup();
    let last = failure.attempts().last().map(|(remote, _)| remote);
    Err(match (closecode_srt::connect_error(failure.into()), last) {
        (Error::Refused(info), Some(remote)) => {
            Unconnected::Refused(Subject::new(Transport::Srt, remote), info)
        }
        (_, Some(_)) => Unconnected::Unreachable(causes.join("; ")),
        (error, None) => Unconnected::Unreachable(error.to_string()),
    })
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
