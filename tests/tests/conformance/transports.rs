//! One function per transport. Each returns a client and a server, connected over loopback.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};

use closecode::Connection;

const ANY_PORT: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));

pub(crate) async fn quic() -> (impl Connection, impl Connection) {
    use closecode_quic::{Config, Endpoint, tls};

    let identity = tls::Identity::generate().unwrap();
    let server_config = identity.server_config(b"test").unwrap();
    let client_config = tls::client_config(tls::Trust::Pinned(identity.fingerprint()), b"test");

    let server = Endpoint::listen(ANY_PORT, server_config, Config::default()).unwrap();
    let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
    let dial = client.connect(client_config.unwrap(), server.local_addr().unwrap(), "localhost");
    (dial.await.unwrap(), server.accept().await.unwrap())
}

pub(crate) async fn yamux() -> (impl Connection, impl Connection) {
    use closecode_yamux::{Config, Role};
    use tokio::net::{TcpListener, TcpStream};
    use tokio_util::compat::TokioAsyncReadCompatExt;

    let listener = TcpListener::bind(ANY_PORT).await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let (server, _) = listener.accept().await.unwrap();
    let wrap = |socket: TcpStream, role| {
        socket.set_nodelay(true).unwrap();
        closecode_yamux::Connection::new(socket.compat(), role, Config::default())
    };
    (wrap(client, Role::Client), wrap(server, Role::Server))
}

/// yamux over SRT, which is how SRT gets streams.
pub(crate) async fn srt() -> (impl Connection, impl Connection) {
    use closecode_yamux::Role;
    use srt_socket::{Config, Listener};

    let listener = Listener::bind(ANY_PORT, Config::stream()).unwrap();
    let client = srt_socket::Connection::connect(listener.local_addr(), Config::stream()).await;
    let wrap = |socket, role| {
        let srt = closecode_srt::Connection::new(socket);
        closecode_yamux::Connection::over(
            srt.io(),
            std::sync::Arc::new(srt),
            role,
            Default::default(),
        )
    };
    (wrap(client.unwrap(), Role::Client), wrap(listener.accept().await.unwrap(), Role::Server))
}

pub(crate) async fn webtransport() -> (impl Connection, impl Connection) {
    use closecode_webtransport::{Config, Endpoint, tls};

    let identity = tls::Identity::generate().unwrap();
    let trust = tls::client_config(tls::Trust::Pinned(identity.fingerprint())).unwrap();

    let server_config = identity.server_config().unwrap();
    let server = Endpoint::listen(ANY_PORT, server_config, Config::default()).unwrap();
    let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
    let dial = client.connect(trust, server.local_addr().unwrap(), "https://localhost/");
    (dial.await.unwrap(), server.accept().await.unwrap())
}
