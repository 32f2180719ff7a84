//! Real sockets, where a close with unread input would reset the connection and lose the code.

use std::{net::Ipv4Addr, time::Duration};

use closecode::{CloseCode, Connection as _, Origin};
use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::compat::TokioAsyncReadCompatExt;

use crate::support::*;

const ROUNDS: u32 = 200;

fn start(socket: TcpStream, role: Role) -> Connection {
    socket.set_nodelay(true).unwrap();
    Connection::new(socket.compat(), role, Config::default())
}

async fn end_during_upload(listener: &TcpListener, code: CloseCode, abort: bool) {
    // A small buffer here keeps the code waiting in the closer's kernel, behind the closer's data.
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(16 * 1024).unwrap();
    let dialed = socket.connect(listener.local_addr().unwrap()).await.unwrap();
    let uploader = start(dialed, Role::Client);
    let closer = start(listener.accept().await.unwrap().0, Role::Server);

    let mut stream = uploader.open_stream().await.unwrap();
    let upload = tokio::spawn(async move {
        let chunk = vec![0; 64 * 1024];
        loop {
            if let error @ Err(_) = stream.write_all(&chunk).await {
                return close_in(error);
            }
        }
    });

    let mut stream = closer.accept_stream().await.unwrap();
    stream.read_exact(&mut vec![0; 2 * WINDOW]).await.unwrap();
    stream.write_all(&[0; WINDOW]).await.unwrap();
    if abort {
        closer.abort(code, "enough").unwrap();
    }
    closer.close(code, "enough").await.unwrap();

    let reason = upload.await.unwrap();
    assert_eq!((reason.by(), reason.code()), (Origin::Remote, code), "{reason}");
    assert_eq!(message_of(&reason), Some("enough"));
}

async fn every_code_arrives(abort: bool) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    for round in 0..ROUNDS {
        let round = end_during_upload(&listener, CloseCode::new(0x10000 + round), abort);
        tokio::time::timeout(Duration::from_secs(30), round).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_close_arrives_while_the_peer_uploads() {
    every_code_arrives(false).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_abort_arrives_while_the_peer_uploads() {
    every_code_arrives(true).await;
}
