pub(crate) mod bare;
pub(crate) mod broken_quic;
mod codec;
mod node;
mod setup;

use std::{fmt::Debug, io, net::SocketAddr, time::Duration};

pub(crate) use closecode_libp2p::{
    CloseCode, CloseInfo, Config, Event, Origin, Reason, ResetCode, ResetExt, ResetInfo,
    TransportKind,
};
use closecode_tests::relay::{Link, Relay};
pub(crate) use futures::{AsyncReadExt, AsyncWriteExt, StreamExt};
pub(crate) use libp2p::swarm::SwarmEvent;
use libp2p::{Multiaddr, Stream, StreamProtocol, multiaddr::Protocol};

pub(crate) use self::{codec::*, node::*, setup::*};

pub(crate) const PROTOCOL: StreamProtocol = StreamProtocol::new("/test/1");
pub(crate) const APPLICATION: ResetCode = ResetCode::new(200);

/// Fails a test that hangs.
pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("the test timed out")
}

/// A client that is connected to a server, both with the defaults.
pub(crate) async fn pair(over: Over) -> (Node, Node) {
    connected(Setup::new(over), Setup::new(over)).await
}

pub(crate) async fn connected(client: Setup, server: Setup) -> (Node, Node) {
    let (mut client, mut server) = (client.start().await, server.start().await);
    let address = server.listen().await;
    client.connect(&address, &mut server).await;
    (client, server)
}

/// Both ends of a new stream, on which a byte has gone each way.
pub(crate) async fn stream_between(opener: &mut Node, acceptor: &mut Node) -> (Stream, Stream) {
    let mut near = opener.open(acceptor.peer).await;
    near.write_all(b">").await.unwrap();
    near.flush().await.unwrap();
    let mut far = acceptor.accept().await;
    far.read_exact(&mut [0]).await.unwrap();
    far.write_all(b"<").await.unwrap();
    far.flush().await.unwrap();
    near.read_exact(&mut [0]).await.unwrap();
    (near, far)
}

/// Reads up to the error that ends the stream.
pub(crate) async fn read_error(stream: &mut (impl futures::AsyncRead + Unpin)) -> io::Error {
    stream.read_to_end(&mut Vec::new()).await.expect_err("the stream ended cleanly")
}

pub(crate) async fn write_error(stream: &mut Stream) -> io::Error {
    loop {
        if let Err(error) = stream.write_all(&[7; 16 * 1024]).await {
            return error;
        }
        tokio::task::yield_now().await;
    }
}

#[track_caller]
pub(crate) fn assert_told(info: &CloseInfo, code: CloseCode) {
    assert_eq!(
        (info.by(), info.code(), info.is_authenticated()),
        (Origin::Remote, code, true),
        "{info}"
    );
}

#[track_caller]
pub(crate) fn close_of(reason: Option<Reason>) -> CloseInfo {
    match reason {
        Some(Reason::Connection(info)) => info,
        other => panic!("not a connection's reason: {other:?}"),
    }
}

#[track_caller]
pub(crate) fn reset_of(reason: Option<Reason>) -> (Origin, ResetCode) {
    match reason {
        Some(Reason::Stream(info)) => (info.by(), info.code()),
        other => panic!("not a stream's reason: {other:?}"),
    }
}

pub(crate) fn message_of(info: &CloseInfo) -> Option<&str> {
    info.message().map(|message| message.as_str())
}

#[track_caller]
pub(crate) fn assert_unsupported(result: Result<impl Debug, closecode::Error>) {
    assert!(matches!(result, Err(closecode::Error::Unsupported(_))), "{result:?}");
}

pub(crate) fn socket_of(address: &Multiaddr) -> SocketAddr {
    match address.iter().nth(1) {
        Some(Protocol::Tcp(port) | Protocol::Udp(port)) => ([127, 0, 0, 1], port).into(),
        _ => panic!("no port in {address}"),
    }
}

/// A link in front of a UDP address, and the address that goes through it.
pub(crate) fn link_to(address: &Multiaddr, delay: Duration) -> (Relay, Multiaddr) {
    let link = Relay::start(socket_of(address), Link { delay, ..Link::default() }).unwrap();
    let through = address.replace(1, |_| Some(Protocol::Udp(link.addr().port()))).unwrap();
    (link, through)
}
