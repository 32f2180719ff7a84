//! A stock rust-libp2p peer loses no data, and meets nothing that a stock peer would not cause.

use closecode_libp2p::CloseCode;
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt};
use libp2p::{Stream, StreamProtocol, swarm::SwarmEvent};

use crate::node::{Make, Node, Wire, in_time};

const PROTOCOL: StreamProtocol = StreamProtocol::new("/closecode/test/1");

type Streams = Node<libp2p_stream::Behaviour>;

/// A node and a stock peer, each with its end of one stream.
struct Pair {
    node: Streams,
    near: Stream,
    stock: Streams,
    far: Stream,
}

async fn pair(make: Make, wire: Wire, stock_dials: bool) -> Pair {
    let [mut node, mut stock] =
        [make, Make::Stock].map(|make| Node::start(make, |_, _| libp2p_stream::Behaviour::new()));
    let (dialer, listener) = if stock_dials { (&stock, &mut node) } else { (&node, &mut stock) };
    dialer.dial(listener.listen(wire.any_port()).await).await;
    node.connected(stock.id).await;
    stock.connected(node.id).await;

    let mut opener = node.with(|swarm| swarm.behaviour().app.new_control()).await;
    let mut acceptor = stock.with(|swarm| swarm.behaviour().app.new_control()).await;
    let mut incoming = acceptor.accept(PROTOCOL).unwrap();
    let near = in_time(opener.open_stream(stock.id, PROTOCOL)).await.unwrap();
    let far = in_time(incoming.next()).await.unwrap().1;
    Pair { node, near, stock, far }
}

fn cases() -> impl Iterator<Item = (Wire, bool)> {
    [Wire::Quic, Wire::Tcp].into_iter().flat_map(|wire| [(wire, false), (wire, true)])
}

fn payload() -> Vec<u8> {
    (0..1_000_000_u32).map(|index| (index % 251) as u8).collect()
}

async fn read_all(mut stream: Stream) -> Vec<u8> {
    let mut received = Vec::new();
    in_time(stream.read_to_end(&mut received)).await.unwrap();
    received
}

async fn cause(stock: &mut Streams) -> String {
    let cause = stock.until(|event| match event {
        SwarmEvent::ConnectionClosed { cause, .. } => Some(format!("{cause:?}")),
        _ => None,
    });
    cause.await
}

#[tokio::test]
async fn an_ordinary_close_delivers_everything_and_looks_like_a_stock_one() {
    for (wire, stock_dials) in cases() {
        let mut baseline = pair(Make::Stock, wire, stock_dials).await;
        let peer = baseline.stock.id;
        baseline.node.with(move |swarm| swarm.disconnect_peer_id(peer)).await.unwrap();
        let usual = cause(&mut baseline.stock).await;

        for code in [CloseCode::CLOSE, CloseCode::NONE] {
            let Pair { node, mut near, mut stock, far } =
                pair(Make::ours(), wire, stock_dials).await;
            let send = async {
                near.write_all(&payload()).await.unwrap();
                near.close().await.unwrap();
                node.handle().close_peer(stock.id, code, "").unwrap();
            };
            let ((), received) = tokio::join!(in_time(send), read_all(far));
            assert!(received == payload(), "{wire:?} {code}: {} bytes", received.len());

            // QUIC shows the number, in the same error.
            let expected = usual.replace("error_code: 0", &format!("error_code: {}", code.value()));
            assert_eq!(cause(&mut stock).await, expected, "{wire:?} {code}");
        }
    }
}

#[tokio::test]
async fn a_dropped_stream_reads_as_end_of_file_in_both_directions() {
    for (wire, we_write) in cases() {
        let Pair { node: _node, near, stock: _stock, far } = pair(Make::ours(), wire, false).await;
        let (mut writer, reader) = if we_write { (near, far) } else { (far, near) };
        let send = async move {
            writer.write_all(&payload()).await.unwrap();
            writer.flush().await.unwrap();
        };
        let ((), received) = tokio::join!(in_time(send), read_all(reader));
        assert!(received == payload(), "{wire:?} {we_write}: {} bytes", received.len());
    }
}

#[tokio::test]
async fn a_stock_close_reads_as_none() {
    for (wire, stock_dials) in cases() {
        let mut pair = pair(Make::ours(), wire, stock_dials).await;
        let peer = pair.node.id;
        pair.stock.with(move |swarm| swarm.disconnect_peer_id(peer)).await.unwrap();
        assert_eq!(
            pair.node.ending().await.to_string(),
            "closed by the peer with NONE",
            "{wire:?}"
        );
    }
}
