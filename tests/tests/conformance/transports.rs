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
