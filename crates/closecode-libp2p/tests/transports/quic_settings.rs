//! The settings of the QUIC transport take effect.

use std::time::Duration;

use closecode_libp2p::{CloseCode, quic::Config};
use tokio::net::UdpSocket;

use crate::{node::Wire, support::Bare};

async fn connected(config: Config) -> (Bare, Bare) {
    let (mut server, mut client) = (Bare::with_quic(config.clone()), Bare::with_quic(config));
    client.dial(server.listen(Wire::Quic.any_port()).await).await;
    client.connected(server.id).await;
    server.connected(client.id).await;
    (server, client)
}

#[tokio::test]
async fn a_silent_address_uses_up_the_handshake_timeout() {
    let silent = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let config = Config::default().with_handshake_timeout(Duration::from_millis(50));
    let mut client = Bare::with_quic(config);
    client.dial(Wire::Quic.address("127.0.0.1", silent.local_addr().unwrap().port())).await;
    let error = client.dial_error().await;
    assert!(error.contains("the handshake with 127.0.0.1"), "{error}");
}

#[tokio::test]
async fn without_keep_alives_a_quiet_connection_times_out() {
    let config = Config::default()
        .with_max_idle_timeout(Duration::from_secs(1))
        .with_keep_alive_interval(Duration::ZERO);
    let (_server, mut client) = connected(config).await;
    assert!(client.ending().await.is_timeout());
}

#[tokio::test]
async fn extreme_values_are_valid() {
    let config = Config::default()
        .with_handshake_timeout(Duration::MAX)
        .with_max_idle_timeout(Duration::MAX)
        .with_keep_alive_interval(Duration::MAX)
        .with_max_concurrent_stream_limit(0)
        .with_max_stream_data(u32::MAX)
        .with_max_connection_data(0)
        .with_path_mtu_discovery(true)
        .with_mtu_upper_bound(0);
    let (server, mut client) = connected(config).await;
    server.handle().close_peer(client.id, CloseCode::CLOSE, "").unwrap();
    assert_eq!(client.ending().await.code(), CloseCode::CLOSE);
}
