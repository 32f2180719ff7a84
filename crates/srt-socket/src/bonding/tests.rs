//! Races and faults that the public API cannot bring about at will.

use std::net::UdpSocket;

use srt_proto::{Config, DatagramEvent, EndpointConfig, GroupKind, Route};

use super::*;
use crate::{Endpoint, LinkConfig, Listener};

const LOOPBACK: &str = "127.0.0.1:0";

fn loopback() -> SocketAddr {
    LOOPBACK.parse().unwrap()
}

fn bare_group() -> (srt_proto::Endpoint, srt_proto::Connection) {
    let mut endpoint = srt_proto::Endpoint::new(EndpointConfig::default(), [0; 32]);
    let group = endpoint.new_group(now(), GroupKind::Broadcast, Config::live()).unwrap();
    (endpoint, group)
}

#[tokio::test]
async fn the_caller_that_loses_the_race_for_the_last_place_is_rejected_with_resource() {
    let (listening, peer) =
        (Endpoint::bind(loopback()).unwrap(), UdpSocket::bind(LOOPBACK).unwrap());
    let (port, route) = (listening.port_for(loopback()), Route::new(peer.local_addr().unwrap()));
    port.router().engine.set_listening(true);
    let ((mut endpoint, theirs), mut buf) = (bare_group(), Vec::new());
    let mut call = || {
        let mut link = endpoint.connect_link(now(), listening.local_addr(), &theirs, 0).unwrap();
        let engine = &mut port.router().engine;
        loop {
            link.poll_transmit(now(), 1, &mut buf).unwrap();
            if let Some(DatagramEvent::Incoming(incoming)) = engine.handle(now(), route, &buf) {
                return incoming;
            }
            engine.poll_transmit(&mut buf).unwrap();
            link.handle_datagram(now(), &buf);
        }
    };
    let callers: Vec<_> = (0..=MAX_LINKS).map(|_| call()).collect();
    let config = Config::live().with_groups(true).unwrap();
    let group = Group::new(srt_proto::Group::accept(now(), &callers[0], config).unwrap(), false);

    let prepared: Vec<_> = callers.into_iter().map(|it| group.prepare_link(it)).collect();
    let mut outcomes: Vec<_> =
        prepared.into_iter().map(|it| group.accept_link(port, now(), it).map(drop)).collect();
    assert_eq!(outcomes.pop(), Some(Err(RejectCode::RESOURCE)));
    assert_eq!(outcomes, [Ok(()); MAX_LINKS]);
}

#[tokio::test]
async fn a_panic_in_the_task_closes_the_links_and_spares_the_process() {
    let listener = Listener::bind(loopback(), Config::live().with_groups(true).unwrap()).unwrap();
    let links = vec![LinkConfig::new(listener.local_addr())];
    let (_endpoint, _, group) =
        crate::group::dial(GroupKind::Backup, links, Config::live()).await.unwrap();
    group.connected().await.unwrap();
    let accepted = listener.accept().await.unwrap();

    // Every turn panics from here on.
    group.socket.lock().engine = Engine::Connection(bare_group().1);
    group.task.notify_one();
    assert_eq!(accepted.closed().await.peer, Some(CloseReason::CLEANUP));
    assert!(group.socket.lock().is_settled());
}
