//! `tcp+yamux://`

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use closecode::Error;
use closecode_yamux::{Config, Connection, Role};
use futures::{StreamExt, stream};
use socket2::SockRef;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    time::{sleep, timeout},
};
use tokio_util::compat::TokioAsyncReadCompatExt;

use super::{Established, Listener, Transport, canonical};

const BACKLOG: u32 = 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(50);

/// yamux has no timeout of its own, so without probes a vanished peer would stay connected for good.
const KEEPALIVE: socket2::TcpKeepalive = socket2::TcpKeepalive::new()
    .with_time(Duration::from_secs(5))
    .with_interval(Duration::from_secs(1));

pub(crate) fn bind(local: SocketAddr) -> io::Result<TcpListener> {
    let socket = if local.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if local.is_ipv6() {
        // Some systems have no dual-stack sockets, and IPv6 alone still works there.
        let _ = SockRef::from(&socket).set_only_v6(false);
    }
    // For a restart on the same port. On Windows it would take over a port that is in use.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(local)?;
    socket.listen(BACKLOG)
}

pub(super) fn listen(local: SocketAddr) -> io::Result<Listener> {
    let listener = bind(local)?;
    let bound = listener.local_addr()?;
    let incoming = stream::unfold(listener, |listener| async move {
        let (socket, peer) = accept(&listener).await;
        Some((Ok(established(socket, peer, Role::Server)), listener))
    });
    Ok(Listener { bound, certificate: None, incoming: incoming.boxed(), refusals: None })
}

pub(crate) async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            // A caller that has already left, or no free descriptor. Both pass.
            Err(_) => sleep(ACCEPT_RETRY_PAUSE).await,
        }
    }
}

pub(super) async fn dial(remote: SocketAddr) -> Result<Established, Error> {
    let socket = timeout(CONNECT_TIMEOUT, TcpStream::connect(remote)).await.map_err(|_| {
        io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {CONNECT_TIMEOUT:?}"))
    })??;
    Ok(established(socket, remote, Role::Client))
}

fn established(socket: TcpStream, peer: SocketAddr, role: Role) -> Established {
    // This can fail if the peer has already left, and its code is still worth reading.
    let _ = socket.set_nodelay(true);
    watch_peer(&socket);
    let yamux = Arc::new(Connection::new(socket.compat(), role, Config::default()));
    Established {
        yamux: Some(yamux.clone()),
        ..Established::new(Transport::Yamux, canonical(peer), yamux)
    }
}

/// Makes the socket fail soon after its peer has vanished. An error means that it has left already.
pub(crate) fn watch_peer(socket: &TcpStream) {
    let socket = SockRef::from(socket);
    let _ = socket.set_tcp_keepalive(&KEEPALIVE);
    // No probes go out while data is unacknowledged, and Linux retransmits that for 15 minutes.
    // This is as long as its nine probes take.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let _ = socket.set_tcp_user_timeout(Some(Duration::from_secs(14)));
}
