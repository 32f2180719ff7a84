//! A node that is killed, and started again with its key on its port.

use serde_json::json;

use crate::{
    node::{SAMPLE_KEY, listen},
    support::{Running, in_time},
};

/// libp2p derives no secrets from this kind of key. OpenSSL made it, and it protects nothing.
const RSA_KEY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/rsa.key");

/// With the default settings, so the dialer's next packet may be its keep-alive after 5 s.
#[tokio::test]
async fn a_quic_peer_learns_of_the_restart_before_its_idle_timeout() {
    let check = async |key| {
        let (mut listener, address) = listen("/ip4/127.0.0.1/udp/0/quic-v1", &["--key", key]).await;
        let mut dialer = Running::start(&["dial", &address, "--json"]);
        dialer.expect_connected().await;
        listener.expect_connected().await;

        in_time(listener.child.kill()).await.unwrap();
        let _listener = listen(address.split("/p2p/").next().unwrap(), &["--key", key]).await;
        let reset =
            json!({"event": "closed", "by": "network", "transport_reason": "stateless reset"});
        dialer.expect(reset).await;
    };
    tokio::join!(check(SAMPLE_KEY), check(RSA_KEY));
}
