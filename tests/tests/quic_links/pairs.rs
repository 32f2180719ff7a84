//! Either adapter, connected through a relay to a peer that is driven through quinn.

use closecode::{Connection, ResetCode, Stream};
use closecode_quic::quinn::{self, RecvStream, SendStream, VarInt};
use closecode_tests::relay::{Link, Relay};
use futures::AsyncReadExt;

use crate::{Path, bounded};

pub(crate) struct Pair {
    pub(crate) ours: Box<dyn Connection>,
    pub(crate) peer: Box<dyn Connection>,
    /// The peer's.
    pub(crate) quinn: quinn::Connection,
    /// Our end is its server.
    pub(crate) relay: Relay,
    is_webtransport: bool,
}

impl Pair {
    async fn quic() -> Self {
        let path = Path::new(Link::default());
        let (peer, ours) = path.pair().await;
        let (quinn, relay) = (peer.quinn().clone(), path.relay);
        let (ours, peer) = (Box::new(ours), Box::new(peer));
        Self { ours, peer, quinn, relay, is_webtransport: false }
    }

    pub(crate) async fn webtransport() -> Self {
        use closecode_webtransport::{Config, Endpoint, tls};

        let any_port = "127.0.0.1:0".parse().unwrap();
        let config = tls::Identity::generate().unwrap().server_config().unwrap();
        let server = Endpoint::listen(any_port, config, Config::default()).unwrap();
        let relay = Relay::start(server.local_addr().unwrap(), Link::default()).unwrap();
        let trust = tls::client_config(tls::Trust::AnyCertificate).unwrap();
        let client = Endpoint::bind(any_port, Config::default()).unwrap();
        let peer = client.connect(trust, relay.addr(), "https://localhost/").await.unwrap();
        let (quinn, ours) = (peer.quinn().clone(), Box::new(server.accept().await.unwrap()));
        Self { ours, peer: Box::new(peer), quinn, relay, is_webtransport: true }
    }

    /// Our end of a stream that the peer opened, and the peer's halves.
    pub(crate) async fn stream(&self) -> (Box<dyn Stream>, SendStream, RecvStream) {
        let (mut send, recv) = self.quinn.open_bi().await.unwrap();
        send.write_all(if self.is_webtransport { b"\x40\x41\0!" } else { b"!" }).await.unwrap();
        let mut stream = self.ours.accept_stream().await.unwrap();
        stream.read_exact(&mut [0]).await.unwrap();
        (stream, send, recv)
    }

    /// The error code that carries `code`, which must be below 30.
    pub(crate) fn wire(&self, code: ResetCode) -> VarInt {
        match self.is_webtransport {
            true => VarInt::from_u64(0x52e4_a40f_a8db + u64::from(code.value())).unwrap(),
            false => code.to_wire().into(),
        }
    }
}

/// Runs each of these cases on a pair of each adapter.
macro_rules! on_both_adapters {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            #[tokio::test]
            async fn quic() {
                crate::pairs::run(false, super::$case).await;
            }

            #[tokio::test]
            async fn webtransport() {
                crate::pairs::run(true, super::$case).await;
            }
        }
    )+};
}
pub(crate) use on_both_adapters;

pub(crate) async fn run(is_webtransport: bool, case: impl AsyncFn(Pair)) {
    bounded(async {
        case(if is_webtransport { Pair::webtransport().await } else { Pair::quic().await }).await;
    })
    .await;
}
