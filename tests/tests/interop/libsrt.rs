//! Connecting to our C program on libsrt.

use std::{net::SocketAddr, path::Path, time::Duration};

use closecode_tests::{
    drop_in,
    peer::{Libsrt, Peer},
    relay::{Link, Relay},
};
use srt_socket::{CloseReason, Config, Connection, Endpoint, Listener};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub(crate) const ANY_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 0);

/// Datagrams that a lossy relay lets through at first. If libsrt loses one before it has had an ACK,
/// it sends about 20 packets a second from then on, whoever receives them.
pub(crate) const SPARED: u64 = 40;

/// Our role.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    Caller,
    Listener,
    Rendezvous,
}

pub(crate) const BOTH_ROLES: [Role; 2] = [Role::Caller, Role::Listener];

/// What the peer's `srt_close` sends.
pub(crate) fn plain_close() -> CloseReason {
    if drop_in::is_on() { CloseReason::API } else { CloseReason::FALLBACK }
}

/// `arguments` are the job, its argument, and any options.
fn spawn(build: Libsrt, role: &str, address: SocketAddr, arguments: &[&str]) -> Peer {
    let (ip, port) = (address.ip().to_string(), address.port().to_string());
    build.spawn(env!("CARGO_TARGET_TMPDIR"), &[&[role, &ip, &port], arguments].concat())
}

pub(crate) fn call(build: Libsrt, address: SocketAddr, arguments: &[&str]) -> Peer {
    spawn(build, "call", address, arguments)
}

pub(crate) async fn listen(
    build: Libsrt,
    address: SocketAddr,
    arguments: &[&str],
) -> (Peer, SocketAddr) {
    let mut peer = spawn(build, "listen", address, arguments);
    let port = peer.expect("listening").await.parse().unwrap();
    (peer, SocketAddr::new(address.ip(), port))
}

/// A connection between us and libsrt, and the relay between them if there is one.
pub(crate) struct Session {
    pub(crate) ours: Connection,
    pub(crate) peer: Peer,
    pub(crate) relay: Option<Relay>,
}

impl Session {
    pub(crate) async fn open(role: Role, link: Option<Link>, arguments: &[&str]) -> Self {
        Self::open_with(role, ANY_PORT, Config::stream(), link, arguments).await
    }

    pub(crate) async fn open_with(
        role: Role,
        bind: SocketAddr,
        config: Config,
        link: Option<Link>,
        arguments: &[&str],
    ) -> Self {
        Self::open_on(Libsrt::Packaged, role, bind, config, link, arguments).await
    }

    pub(crate) async fn open_on(
        build: Libsrt,
        role: Role,
        bind: SocketAddr,
        config: Config,
        link: Option<Link>,
        arguments: &[&str],
    ) -> Self {
        let mut relay = None;
        let mut path_to = |listener| match link {
            Some(link) => relay.insert(Relay::start(listener, link).unwrap()).addr(),
            None => listener,
        };
        let (ours, mut peer) = match role {
            Role::Caller => {
                let (peer, address) = listen(build, bind, arguments).await;
                (Connection::connect(path_to(address), config).await.unwrap(), peer)
            }
            Role::Rendezvous => {
                let endpoint = Endpoint::bind(bind).unwrap();
                let mut peer = spawn(build, "meet", path_to(endpoint.local_addr()), arguments);
                let direct =
                    SocketAddr::new(bind.ip(), peer.expect("listening").await.parse().unwrap());
                let remote = relay.as_ref().map_or(direct, Relay::server_facing_addr);
                (endpoint.rendezvous(remote, config).await.unwrap(), peer)
            }
            Role::Listener => {
                let listener = Listener::bind(bind, config).unwrap();
                let peer = call(build, path_to(listener.local_addr()), arguments);
                (bounded(listener.accept()).await.unwrap(), peer)
            }
        };
        peer.expect("connected").await;
        Self { ours, peer, relay }
    }
}

pub(crate) async fn send_file(mut connection: &Connection, path: &Path) {
    bounded(connection.write_all(&std::fs::read(path).unwrap())).await.unwrap();
}

/// Fails unless the transfer ends with end-of-file.
pub(crate) async fn receive_file(mut connection: &Connection, path: &Path) {
    let mut received = Vec::new();
    bounded(connection.read_to_end(&mut received)).await.unwrap();
    std::fs::write(path, received).unwrap();
}

pub(crate) fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub(crate) async fn bounded<T>(wait: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(240), wait).await.expect("the test timed out")
}
