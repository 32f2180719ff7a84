//! A peer that has stopped reading holds nothing for long.

use std::time::{Duration, Instant};

use closecode_libp2p::{quic, yamux};
use libp2p::swarm::ConnectionId;
use tokio::{runtime, task::yield_now};

use crate::support::*;

on!([tcp, quic, srt, webtransport]:
    shutdown_returns_by_its_deadline,
    a_close_ends_by_its_deadline,
    one_close_too_many_does_not_wait,
    an_abort_does_not_wait,
    shutdown_cuts_short_a_close_that_the_swarm_has_let_go_of,
);
on!([tcp]: what_was_written_is_sent_before_the_swarm_reports_the_close);

/// For a busy machine.
const SLACK: Duration = Duration::from_secs(3);

/// Has `node` upload to a peer that is frozen, and stays so while the result is held.
async fn upload_to_frozen_peer(
    node: &mut Node,
    over: Over,
) -> (libp2p::PeerId, impl Sized + use<>) {
    let (mut peer, exit) = Node::process(Setup::new(over), async |_| {}).await;
    node.connect(&peer.listen().await, &mut peer).await;
    let (mut upload, download) = stream_between(node, &mut peer).await;
    let frozen = peer.freeze().await;
    upload.write_all(&vec![0; 200_000]).await.unwrap();
    (peer.peer, (frozen, download, peer, exit, upload))
}

async fn shutdown_returns_by_its_deadline(over: Over) {
    let timeout = Duration::from_millis(100);
    let config = Config::default().with_shutdown_timeout(timeout);
    let mut node = Setup { config, ..Setup::new(over) }.start().await;
    let _peer = upload_to_frozen_peer(&mut node, over).await;
    let start = Instant::now();
    node.handle.shutdown("").await;
    let took = start.elapsed();
    assert!(took >= timeout && took < timeout + Duration::from_secs(1) + SLACK, "{took:?}");
}

async fn a_close_ends_by_its_deadline(over: Over) {
    let yamux = yamux::Config::default().with_close_timeout(Duration::from_millis(100));
    let quic = quic::Config::default().with_close_timeout(Duration::from_millis(100));
    assert_close_ends_soon(Setup { yamux, quic, ..Setup::new(over) }).await;
}

async fn one_close_too_many_does_not_wait(over: Over) {
    let config = Config::default().with_max_closing(0);
    assert_close_ends_soon(Setup { config, ..endlessly_patient(over) }).await;
}

fn endlessly_patient(over: Over) -> Setup {
    let never = Duration::from_secs(3600);
    let yamux = yamux::Config::default().with_close_timeout(never);
    Setup { yamux, quic: quic::Config::default().with_close_timeout(never), ..Setup::new(over) }
}

async fn an_abort_does_not_wait(over: Over) {
    let mut node = endlessly_patient(over).start().await;
    let (peer, frozen) = upload_to_frozen_peer(&mut node, over).await;
    let unsendable = node.handle.abort_peer(peer, CloseCode::CODE_OUT_OF_RANGE, "");
    assert!(matches!(unsendable, Err(closecode::Error::UnsendableCloseCode(_))));
    assert!(node.handle.abort_peer(peer, CloseCode::GATED, "").unwrap());
    assert_eq!(node.closed().await.info.code(), CloseCode::GATED);
    drop(frozen);

    let mut node = endlessly_patient(over).start().await;
    let (mut peer, id, _stuck) = upload_that_never_arrives(&mut node, over).await;
    assert!(node.handle.abort_connection(id, CloseCode::GATED, "").unwrap());
    let info = peer.closed().await.info;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::GATED));
}

/// On UDP the link passes only small datagrams, so a graceful close would wait for ever.
async fn upload_that_never_arrives(
    node: &mut Node,
    over: Over,
) -> (Node, ConnectionId, impl Sized + use<>) {
    let mut peer = Setup::new(over).start().await;
    let address = peer.listen().await;
    let link = (over != Over::Tcp).then(|| link_to(&address, Duration::ZERO));
    let (id, _) = node.connect(link.as_ref().map_or(&address, |link| &link.1), &mut peer).await;
    let (mut upload, download) = stream_between(node, &mut peer).await;
    link.iter().for_each(|(link, _)| link.drop_if(|_, datagram| datagram.len() > 500));
    upload.write_all(&[0; 10_000]).await.unwrap();
    (peer, id, (link, upload, download))
}

async fn shutdown_cuts_short_a_close_that_the_swarm_has_let_go_of(over: Over) {
    let config = Config::default().with_shutdown_timeout(Duration::from_millis(100));
    let mut node = Setup { config, ..endlessly_patient(over) }.start().await;
    let (mut peer, id, _stuck) = upload_that_never_arrives(&mut node, over).await;
    node.handle.close_connection(id, CloseCode::GATED, "").unwrap();
    node.closed().await;
    node.handle.shutdown("").await;
    let info = peer.closed().await.info;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::GATED));
}

/// A program on stock libp2p may exit as soon as it has seen `ConnectionClosed`.
async fn what_was_written_is_sent_before_the_swarm_reports_the_close(over: Over) {
    let mut reader = Setup::new(over).start().await;
    let (address, peer) = (reader.listen().await, reader.peer);
    let program = std::thread::spawn(move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let mut node = Setup::new(over).start().await;
            node.dial(&address).await;
            node.established(peer).await;
            let mut stream = node.open(peer).await;
            stream.write_all(&[7; 100_000]).await.unwrap();
            stream.close().await.unwrap();
            node.with(move |swarm| swarm.disconnect_peer_id(peer)).await.unwrap();
            node.closed().await;
        });
    });
    let mut received = Vec::new();
    reader.accept().await.read_to_end(&mut received).await.unwrap();
    assert_eq!(received.len(), 100_000);
    assert_told(&reader.closed().await.info, CloseCode::CLOSE);
    program.join().unwrap();
}

async fn assert_close_ends_soon(setup: Setup) {
    // On QUIC, the repeats of an unanswered close come on top.
    let over = setup.over;
    let deadline = Duration::from_millis(if over.is_on_quic() { 3100 } else { 2100 });
    let mut node = setup.start().await;
    let (peer, _frozen) = upload_to_frozen_peer(&mut node, over).await;
    let tasks = || runtime::Handle::current().metrics().num_alive_tasks();
    let (start, while_open) = (Instant::now(), tasks());

    node.handle.close_peer(peer, CloseCode::GATED, "").unwrap();
    assert_eq!(node.closed().await.info.code(), CloseCode::GATED);
    // The swarm's task for the connection, and the adapter's.
    while tasks() > while_open - 2 {
        yield_now().await;
    }
    assert!(start.elapsed() < deadline + SLACK, "{:?}", start.elapsed());
}
