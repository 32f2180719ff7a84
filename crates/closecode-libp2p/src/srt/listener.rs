//! The task that takes a port's callers.

use std::{future::ready, io, net::UdpSocket};

use closecode_srt::srt_socket::{Endpoint, Listener, RejectCode};
use futures::FutureExt;

use super::{
    Config,
    handshake::{Handshake, Terms},
};
use crate::udp::Backlog;

pub(super) fn listen(
    socket: UdpSocket,
    backlog: Backlog,
    terms: Terms,
    config: &Config,
) -> io::Result<Endpoint> {
    let endpoint = Endpoint::builder().with_backlog(config.backlog).adopt(socket)?;
    let (room, settings) = (backlog.clone(), config.socket.clone());
    // Callers that pass here together can still find the last place taken, and are closed instead.
    let listener = endpoint.listen_with(move |_| {
        ready(if room.free_places() > 0 { Ok(settings.clone()) } else { Err(RejectCode::OVERLOAD) })
    })?;
    tokio::spawn(take_calls(listener, backlog, terms));
    Ok(endpoint)
}

async fn take_calls(listener: Listener, backlog: Backlog, terms: Terms) {
    while let Some(srt) = backlog.while_open(listener.accept().map(Result::ok)).await {
        let remote = srt.remote_addr();
        let handshake = Handshake::accepted(srt, backlog.clone());
        backlog.offer(remote, None, handshake.run(terms.clone()).boxed());
    }
}
