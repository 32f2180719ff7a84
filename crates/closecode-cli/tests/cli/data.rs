//! The listener's echo, seen by peers that are made of the libraries.

use std::time::{Duration, Instant};

use closecode::{CloseCode, Connection as _};
use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, future::join_all};
use tokio::{join, net::TcpStream};
use tokio_util::compat::TokioAsyncReadCompatExt;

use crate::support::{Target, in_time, listen};

async fn yamux_to(target: &Target) -> Connection {
    let socket = TcpStream::connect(target.bound).await.unwrap();
    socket.set_nodelay(true).unwrap();
    Connection::new(socket.compat(), Role::Client, Config::default())
}

async fn assert_echoes(io: impl AsyncRead + AsyncWrite, length: usize) {
    let sent: Vec<u8> = (0..length).map(|i| (i % 251) as u8).collect();
    let mut echoed = vec![0; length];
    let (mut reader, mut writer) = io.split();
    let (written, read) =
        in_time(async { join!(writer.write_all(&sent), reader.read_exact(&mut echoed)) }).await;
    written.and(read).unwrap();
    assert!(echoed == sent);
}

#[tokio::test]
async fn streams_are_echoed_side_by_side_and_finished() {
    let (_listener, target) = listen("tcp+yamux", &[]).await;
    let peer = yamux_to(&target).await;
    let _silent = peer.open_stream().await.unwrap();
    join_all((0..8).map(|_| async {
        let mut stream = peer.open_stream().await.unwrap();
        assert_echoes(&mut stream, 400_000).await;
        stream.close().await.unwrap();
        assert_eq!(in_time(stream.read(&mut [0])).await.unwrap(), 0);
    }))
    .await;
}

#[tokio::test]
async fn bare_srt_echoes_its_bytes() {
    let (mut listener, target) = listen("srt", &["--once"]).await;
    let config = srt_socket::Config::stream();
    let peer = closecode_srt::Connection::connect(target.bound, config).await.unwrap();
    assert_echoes(peer.io(), 400_000).await;
    peer.close(CloseCode::CLOSE, "").await.unwrap();
    listener.expect_connected().await;
    assert_eq!(listener.expect_closed("remote", "CLOSE").await["raw"], 7);
}

#[tokio::test]
async fn data_keeps_a_connection_from_being_idle() {
    let (_listener, target) = listen("tcp+yamux", &["--idle-timeout", "1s"]).await;
    let peer = yamux_to(&target).await;
    let mut stream = peer.open_stream().await.unwrap();
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(1500) {
        assert_echoes(&mut stream, 1).await;
    }
    assert_eq!(in_time(peer.closed()).await.code(), CloseCode::GARBAGE_COLLECTED);
}
