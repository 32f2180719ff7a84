//! Servers, clients, and a client that is made of quinn and bytes.

use std::{net::SocketAddr, time::Duration};

use closecode::{CloseInfo, Error};
use closecode_webtransport::{
    Config, Connection, Endpoint,
    quinn::{self, ClientConfig, RecvStream, SendStream, TransportConfig, VarInt},
    tls::{self, Identity, Trust},
    transport_config,
};
use web_transport_proto::{ConnectRequest, ConnectResponse, error_to_http3};

pub(crate) const URL: &str = "https://localhost/";

pub(crate) async fn bounded<T>(wait: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), wait).await.expect("the test timed out")
}

pub(crate) fn any_port() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

pub(crate) fn listen(config: Config) -> Endpoint {
    let identity = Identity::generate().unwrap();
    Endpoint::listen(any_port(), identity.server_config().unwrap(), config).unwrap()
}

pub(crate) fn plain_quic_server() -> quinn::Endpoint {
    let config = Identity::generate().unwrap().server_config().unwrap();
    quinn::Endpoint::server(config, any_port()).unwrap()
}

pub(crate) fn trusting() -> ClientConfig {
    tls::client_config(Trust::AnyCertificate).unwrap()
}

pub(crate) async fn dial(server: &Endpoint, url: &str) -> Result<Connection, Error> {
    let client = Endpoint::bind(any_port(), Config::default()).unwrap();
    bounded(client.connect(trusting(), server.local_addr().unwrap(), url)).await
}

#[track_caller]
pub(crate) fn refusal(outcome: Result<Connection, Error>) -> CloseInfo {
    match outcome {
        Err(Error::Refused(info)) => info,
        other => panic!("not refused: {other:?}"),
    }
}

pub(crate) fn http3_code(value: u32) -> VarInt {
    VarInt::from_u64(error_to_http3(value)).unwrap()
}

pub(crate) async fn bare_quic(server: &Endpoint, transport: TransportConfig) -> quinn::Connection {
    let mut config = trusting();
    config.transport_config(transport.into());
    let client = quinn::Endpoint::client(any_port()).unwrap();
    let connecting = client.connect_with(config, server.local_addr().unwrap(), "localhost");
    bounded(connecting.unwrap()).await.unwrap()
}

/// A client with a session, past the response on its CONNECT stream.
pub(crate) struct Bare {
    pub(crate) quinn: quinn::Connection,
    pub(crate) send: SendStream,
    pub(crate) recv: RecvStream,
}

impl Bare {
    pub(crate) async fn pair() -> (Self, Connection) {
        Self::pair_with(transport_config(), Config::default()).await
    }

    pub(crate) async fn pair_with(own: TransportConfig, servers: Config) -> (Self, Connection) {
        let server = listen(servers);
        let quinn = bare_quic(&server, own).await;
        let (mut send, mut recv) = quinn.open_bi().await.unwrap();
        ConnectRequest::new(URL.parse::<url::Url>().unwrap()).write(&mut send).await.unwrap();
        bounded(ConnectResponse::read(&mut recv)).await.unwrap();
        (Self { quinn, send, recv }, bounded(server.accept()).await.unwrap())
    }

    /// Opens a stream of the session.
    pub(crate) async fn open(&self) -> (SendStream, RecvStream) {
        let (mut send, recv) = self.quinn.open_bi().await.unwrap();
        send.write_all(&[0x40, 0x41, 0]).await.unwrap();
        (send, recv)
    }
}
