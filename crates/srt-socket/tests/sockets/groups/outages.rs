//! Links that fail by themselves.

use std::time::Duration;

use srt_socket::{CloseReason, Config, ConnectError, Connection, Error, GroupKind, LinkState};

use super::{assert_carries, forwarder::Forwarder, link, links_up, links_when, listener};
use crate::{bounded, loopback};

/// The latency leaves time for a change of links on a busy machine.
fn config() -> Config {
    let config = Config::live().with_latency(Duration::from_millis(700)).unwrap();
    config.with_peer_idle_timeout(Duration::from_millis(2500)).unwrap()
}

async fn a_cut_link_loses_nothing_and_comes_back(kind: GroupKind) {
    let listener = listener(config());
    let path = Forwarder::to(listener.local_addr()).await;
    let links = [link(path.address).with_weight(1), link(listener.local_addr())];
    let caller = bounded(Connection::connect_group(kind, links, config())).await.unwrap();
    let accepted = listener.accept().await.unwrap();
    let spare = links_up(&caller, 2).await[1].id;

    path.set_cut(true);
    let faltering = links_when(&caller, |links| links[0].state == LinkState::Unstable);
    tokio::join!(faltering, assert_carries(&caller, &accepted), assert_carries(&accepted, &caller));
    let links = links_when(&caller, |links| links[0].close_record.is_some()).await;
    let reason = links[0].close_record.as_ref().unwrap().agent;
    assert!([CloseReason::PEERIDLE, CloseReason::UNSTABLE].contains(&reason), "{reason}");

    path.set_cut(false);
    links_up(&caller, 2).await;
    caller.close_link(spare, srt_socket::CloseNotice::plain());
    tokio::join!(assert_carries(&caller, &accepted), assert_carries(&accepted, &caller));
    assert_eq!(accepted.links().len(), 3);
}

#[tokio::test]
async fn a_cut_broadcast_link_loses_nothing_and_comes_back() {
    a_cut_link_loses_nothing_and_comes_back(GroupKind::Broadcast).await;
}

#[tokio::test]
async fn a_cut_main_link_loses_nothing_and_comes_back() {
    a_cut_link_loses_nothing_and_comes_back(GroupKind::Backup).await;
}

#[tokio::test]
async fn a_link_that_is_down_at_first_joins_when_it_can() {
    let listener = listener(Config::live());
    let path = Forwarder::to(listener.local_addr()).await;
    path.set_cut(true);
    let config = Config::live().with_connect_timeout(Duration::from_secs(1)).unwrap();
    let links = [path.address, listener.local_addr()].map(link);
    let caller =
        bounded(Connection::connect_group(GroupKind::Backup, links, config)).await.unwrap();
    links_when(&caller, |links| links[0].connect_error == Some(ConnectError::TimedOut)).await;

    path.set_cut(false);
    assert_eq!(links_up(&caller, 2).await[0].connect_error, None);
}

#[tokio::test]
async fn a_group_whose_links_are_all_cut_times_out_at_both_ends() {
    let listener = listener(config());
    let address = listener.local_addr();
    let paths = [Forwarder::to(address).await, Forwarder::to(address).await];
    let links = paths.each_ref().map(|path| link(path.address));
    let caller = Connection::connect_group(GroupKind::Broadcast, links, config());
    let caller = bounded(caller).await.unwrap();
    let accepted = listener.accept().await.unwrap();
    links_up(&caller, 2).await;

    paths.iter().for_each(|path| path.set_cut(true));
    for end in [caller, accepted] {
        let error = bounded(end.recv(&mut Vec::new())).await.unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
        assert_eq!(end.closed().await.agent, CloseReason::PEERIDLE);
    }
}

#[tokio::test]
async fn a_group_that_nobody_answers_fails() {
    let silent = [(); 2].map(|()| std::net::UdpSocket::bind(loopback()).unwrap());
    let links = silent.each_ref().map(|socket| socket.local_addr().unwrap());
    let config = Config::live().with_connect_timeout(Duration::from_millis(100)).unwrap();
    let result = bounded(Connection::connect_group(GroupKind::Backup, links, config)).await;
    assert!(matches!(result, Err(Error::Connect(ConnectError::TimedOut))), "{result:?}");
}
