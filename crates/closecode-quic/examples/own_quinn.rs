//! Adds codes to a service that keeps its own quinn endpoints, certificate and crypto provider.
//!
//! Run `cargo run -p closecode-quic --example own_quinn`. It needs no feature of this crate.

use std::{error::Error, sync::Arc};

use closecode_quic::{
    Connection,
    closecode::{CloseCode, Connection as _, ResetCode},
};
use quinn::{
    ClientConfig, Endpoint, ServerConfig, TransportConfig,
    congestion::CubicConfig,
    rustls::{RootCertStore, pki_types::PrivatePkcs8KeyDer},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    println!("{}", run().await?);
    Ok(())
}

/// Returns what the client learned.
async fn run() -> Result<String> {
    let (server, client) = endpoints()?;
    let serving = async {
        let caller = server.accept().await.ok_or("the endpoint is closed")?;
        serve(Connection::new(caller.await?)).await
    };
    let calling = async {
        let dial = client.connect(server.local_addr()?, "localhost")?;
        call(Connection::new(dial.await?)).await
    };
    Ok(tokio::try_join!(serving, calling)?.1)
}

/// Turns the first request down, and then the client.
async fn serve(connection: Connection) -> Result<()> {
    connection.accept_stream().await?.reset(ResetCode::REJECTED)?;

    // One-way streams and datagrams stay quinn's.
    let name = connection.quinn().accept_uni().await?.read_to_end(64).await?;
    let message = format!("{} is not on the list", String::from_utf8(name)?);
    Ok(connection.close(CloseCode::GATED, &message).await?)
}

async fn call(connection: Connection) -> Result<String> {
    let mut request = connection.open_stream().await?;
    request.write_all(b"?").await?;
    let refused = request.read_u8().await.err().ok_or("the request was answered")?;

    let mut greeting = connection.quinn().open_uni().await?;
    greeting.write_all(b"mallory").await?;
    greeting.finish()?;
    let reason = connection.closed().await;
    Ok(format!("{refused}\nconnection {reason}; advice: {}", reason.advice()))
}

fn endpoints() -> Result<(Endpoint, Endpoint)> {
    let mut transport = TransportConfig::default();
    // The one change to quinn's settings. Without it, a close in the middle of an upload can be lost.
    closecode_quic::wrap_congestion_controller(&mut transport, Arc::new(CubicConfig::default()));
    let transport = Arc::new(transport);

    let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let mut server = ServerConfig::with_single_cert(vec![made.cert.der().clone()], key.into())?;
    server.transport_config(transport.clone());

    let mut roots = RootCertStore::empty();
    roots.add(made.cert.into())?;
    let mut trust = ClientConfig::with_root_certificates(roots.into())?;
    trust.transport_config(transport);

    let any_port = "127.0.0.1:0".parse()?;
    let mut client = Endpoint::client(any_port)?;
    client.set_default_client_config(trust);
    Ok((Endpoint::server(server, any_port)?, client))
}

#[tokio::test]
async fn the_client_learns_both_reasons() {
    let learned = tokio::time::timeout(std::time::Duration::from_secs(30), run()).await;
    let expected = [
        "stream reset by the peer with REJECTED",
        r#"connection closed by the peer with GATED: "mallory is not on the list"; advice: do not retry"#,
    ];
    assert_eq!(learned.unwrap().unwrap(), expected.join("\n"));
}
