//! Runs yamux with codes on a service's own TCP sockets.
//!
//! Run `cargo run -p closecode-yamux --example own_tcp`.

use std::error::Error;

use closecode_yamux::{
    Config, Connection, Role,
    closecode::{CloseCode, Connection as _, ResetCode},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_util::compat::TokioAsyncReadCompatExt;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    println!("{}", run().await?);
    Ok(())
}

/// Returns what the client learned.
async fn run() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let client = multiplex(TcpStream::connect(listener.local_addr()?).await?, Role::Client)?;
    let server = multiplex(listener.accept().await?.0, Role::Server)?;
    Ok(tokio::try_join!(serve(server), call(client))?.1)
}

fn multiplex(socket: TcpStream, role: Role) -> Result<Connection> {
    socket.set_nodelay(true)?;
    Ok(Connection::new(socket.compat(), role, Config::default()))
}

/// Echoes one request, turns the next down, and leaves.
async fn serve(connection: Connection) -> Result<()> {
    let (mut reader, mut writer) = tokio::io::split(connection.accept_stream().await?);
    tokio::io::copy(&mut reader, &mut writer).await?;
    writer.shutdown().await?;

    connection.accept_stream().await?.reset(ResetCode::REJECTED)?;
    Ok(connection.close(CloseCode::SHUTDOWN, "upgrading").await?)
}

async fn call(connection: Connection) -> Result<String> {
    let echo = ask(&connection, "hello").await?;
    let refused = ask(&connection, "again").await.err().ok_or("both were answered")?;
    Ok(format!("{echo}\n{refused}\nconnection {}", connection.closed().await))
}

async fn ask(connection: &Connection, request: &str) -> Result<String> {
    let (mut stream, mut answer) = (connection.open_stream().await?, String::new());
    stream.write_all(request.as_bytes()).await?;
    stream.shutdown().await?;
    stream.read_to_string(&mut answer).await?;
    Ok(answer)
}

#[tokio::test]
async fn the_client_gets_its_echo_and_both_reasons() {
    let learned = tokio::time::timeout(std::time::Duration::from_secs(30), run()).await;
    let expected = [
        "hello",
        "stream reset by the peer with REJECTED",
        r#"connection closed by the peer with SHUTDOWN: "upgrading""#,
    ];
    assert_eq!(learned.unwrap().unwrap(), expected.join("\n"));
}
