//! Endpoints on loopback.

use std::{
    net::{Ipv4Addr, SocketAddr, SocketAddrV4},
    time::Duration,
};

use closecode::{CloseInfo, Error};
use closecode_quic::{
    Config, Connection, Endpoint,
    quinn::{ClientConfig, ServerConfig},
    tls::{self, Identity, Trust},
};
use tokio::time::{Instant, timeout};

pub(crate) const ANY_PORT: SocketAddr = SocketAddr::V4(SocketAddrV4::new(Ipv4Addr::LOCALHOST, 0));
pub(crate) const ALPN: &[u8] = b"test";

pub(crate) fn server_config() -> ServerConfig {
    Identity::generate().unwrap().server_config(ALPN).unwrap()
}

pub(crate) fn client_config() -> ClientConfig {
    tls::client_config(Trust::AnyCertificate, ALPN).unwrap()
}

pub(crate) fn listen(config: Config) -> Endpoint {
    Endpoint::listen(ANY_PORT, server_config(), config).unwrap()
}

pub(crate) async fn dial(server: &Endpoint) -> Result<Connection, Error> {
    dial_with(client_config(), server).await
}

pub(crate) async fn dial_with(
    client: ClientConfig,
    server: &Endpoint,
) -> Result<Connection, Error> {
    let endpoint = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
    endpoint.connect(client, server.local_addr().unwrap(), "localhost").await
}

#[track_caller]
pub(crate) fn refusal(result: Result<Connection, Error>) -> CloseInfo {
    match result {
        Err(Error::Refused(info)) => info,
        other => panic!("not refused: {other:?}"),
    }
}

/// Fails a test that hangs, or that only the timer wakes.
pub(crate) async fn bounded(test: impl Future<Output = ()>) {
    const LIMIT: Duration = Duration::from_secs(60);
    let start = Instant::now();
    assert!(timeout(LIMIT, test).await.is_ok() && start.elapsed() < LIMIT, "the test timed out");
}
