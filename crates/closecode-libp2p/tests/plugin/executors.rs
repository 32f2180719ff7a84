//! Nodes that have an executor of their own.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use closecode_libp2p::{RedialPolicy, swarm_config_with_executor};
use futures::executor::{ThreadPool, block_on};
use libp2p::{Swarm, swarm::dial_opts::DialOpts};
use tokio::task::{JoinSet, spawn_blocking};

use crate::support::*;

on!([tcp, quic, srt, webtransport]:
    a_task_manager_keeps_its_tasks_and_the_codes_flow,
    a_task_that_is_cancelled_is_not_taken_for_idle,
);
on!([tcp]: a_swarm_outside_tokio_dials_through_a_tokio_executor);
on!([quic, srt, webtransport]: a_swarm_needs_no_tokio_of_its_own);

async fn a_task_manager_keeps_its_tasks_and_the_codes_flow(over: Over) {
    let spawned = Arc::new(AtomicUsize::new(0));
    let counter = spawned.clone();
    let swarm = swarm_config_with_executor(move |task| {
        counter.fetch_add(1, Ordering::Relaxed);
        tokio::spawn(task);
    });
    let (mut peer, mut node) =
        connected(Setup::new(over), Setup { swarm, ..Setup::new(over) }).await;
    assert_eq!(spawned.load(Ordering::Relaxed), 2, "the handshake and the connection");
    peer.handle.close_peer(node.peer, CloseCode::GATED, "").unwrap();
    assert_told(&node.closed().await.info, CloseCode::GATED);
    peer.closed().await;

    peer.connect(&node.listen().await, &mut node).await;
    let banned = peer.peer;
    node.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(banned)).await;
    assert_told(&peer.closed().await.info, CloseCode::GATED);
}

async fn a_task_that_is_cancelled_is_not_taken_for_idle(over: Over) {
    let tasks = Arc::new(Mutex::new(JoinSet::new()));
    let manager = tasks.clone();
    let swarm = swarm_config_with_executor(move |task| drop(manager.lock().unwrap().spawn(task)));
    let (mut peer, _node) = connected(Setup::new(over), Setup { swarm, ..Setup::new(over) }).await;
    tasks.lock().unwrap().abort_all();
    assert_told(&peer.closed().await.info, CloseCode::NONE);
}

async fn next_event(swarm: &mut Swarm<Parts>) -> Event {
    loop {
        if let SwarmEvent::Behaviour(PartsEvent::Codes(event)) = swarm.select_next_some().await {
            return event;
        }
    }
}

/// On a plain thread, a node dials, is told to back off, redials by itself and shuts down.
async fn works_outside_tokio(over: Over, swarm: libp2p::swarm::Config) {
    let mut peer = Setup::new(over).start().await;
    let (address, key) = (peer.listen().await, libp2p::identity::Keypair::generate_ed25519());
    let (id, peer_id) = (key.public().to_peer_id(), peer.peer);
    let policy =
        RedialPolicy::default().with_backoff(Duration::from_millis(10), Duration::from_millis(10));
    let setup =
        Setup { swarm, key, config: Config::default().with_redial(policy), ..Setup::new(over) };
    let node = std::thread::spawn(move || {
        block_on(async {
            let mut swarm = setup.build();
            if over != Over::Tcp {
                swarm.listen_on(over.any_port()).unwrap();
            }
            swarm.dial(DialOpts::peer_id(peer_id).addresses(vec![address]).build()).unwrap();
            let Event::Closed { info, .. } = next_event(&mut swarm).await else { panic!() };
            assert_told(&info, CloseCode::REJECTED);
            while !matches!(
                swarm.select_next_some().await,
                SwarmEvent::ConnectionEstablished { .. }
            ) {}
            swarm.behaviour().codes.handle().shutdown("").await;
        });
    });
    peer.established(id).await;
    peer.handle.close_peer(id, CloseCode::REJECTED, "").unwrap();
    peer.closed().await;
    assert_told(&peer.closed().await.info, CloseCode::SHUTDOWN);
    spawn_blocking(|| node.join()).await.unwrap().unwrap();
}

/// libp2p's own TCP needs tokio under its tasks.
async fn a_swarm_outside_tokio_dials_through_a_tokio_executor(over: Over) {
    let runtime = tokio::runtime::Handle::current();
    works_outside_tokio(over, swarm_config_with_executor(move |task| drop(runtime.spawn(task))))
        .await;
}

async fn a_swarm_needs_no_tokio_of_its_own(over: Over) {
    works_outside_tokio(over, swarm_config_with_executor(ThreadPool::new().unwrap())).await;
}
