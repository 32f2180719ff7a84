//! A peer that has stopped reading holds nothing for long.

use std::time::{Duration, Instant};

use closecode_libp2p::{quic, yamux};
use tokio::{runtime, task::yield_now};

use crate::support::*;

on!([tcp, quic, srt]:
    shutdown_returns_by_its_deadline,
    a_close_ends_by_its_deadline,
    one_close_too_many_does_not_wait,
);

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
    let never = Duration::from_secs(3600);
    let yamux = yamux::Config::default().with_close_timeout(never);
    let quic = quic::Config::default().with_close_timeout(never);
    let config = Config::default().with_max_closing(0);
    assert_close_ends_soon(Setup { yamux, quic, config, ..Setup::new(over) }).await;
}

async fn assert_close_ends_soon(setup: Setup) {
    // On QUIC, the repeats of an unanswered close come on top.
    let over = setup.over;
    let deadline = Duration::from_millis(if over == Over::Quic { 3100 } else { 2100 });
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
