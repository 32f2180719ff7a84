//! Connection groups.

mod endings;
mod forwarder;
mod outages;

use std::net::SocketAddr;

use srt_socket::{
    CloseNotice, CloseReason, Config, ConnectError, Connection, Endpoint, Error, GroupKind,
    LinkConfig, LinkInfo, LinkState, Listener, RejectCode,
};

use crate::{bounded, loopback};

const KINDS: [GroupKind; 2] = [GroupKind::Broadcast, GroupKind::Backup];

fn listener(config: Config) -> Listener {
    Listener::bind(loopback(), config.with_groups(true).unwrap()).unwrap()
}

fn link(remote: SocketAddr) -> LinkConfig {
    LinkConfig::new(remote).with_endpoint(Endpoint::bind(loopback()).unwrap())
}

async fn links_when(group: &Connection, holds: impl Fn(&[LinkInfo]) -> bool) -> Vec<LinkInfo> {
    let mut links = group.links();
    while !holds(&links) {
        links = bounded(group.links_changed(&links)).await;
    }
    links
}

async fn links_up(group: &Connection, count: usize) -> Vec<LinkInfo> {
    let is_up = |link: &&LinkInfo| !matches!(link.state, LinkState::Connecting | LinkState::Down);
    links_when(group, |links| links.iter().filter(is_up).count() == count).await
}

/// The caller and the accepted end, with both links up. The first link is the heavier.
async fn pair(kind: GroupKind, listener: &Listener, config: Config) -> (Connection, Connection) {
    let links = [1, 0].map(|weight| link(listener.local_addr()).with_weight(weight));
    let caller = bounded(Connection::connect_group(kind, links, config)).await.unwrap();
    let accepted = bounded(listener.accept()).await.unwrap();
    links_up(&caller, 2).await;
    links_up(&accepted, 2).await;
    (caller, accepted)
}

async fn next(from: &Connection) -> Option<Vec<u8>> {
    let mut message = Vec::new();
    bounded(from.recv(&mut message)).await.unwrap().map(|_| message)
}

async fn assert_carries(from: &Connection, to: &Connection) {
    for number in 0..20 {
        from.send(&[number; 1316]).await.unwrap();
    }
    for number in 0..20 {
        assert_eq!(next(to).await, Some(vec![number; 1316]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_message_comes_once_in_both_directions_and_then_the_end() {
    for kind in KINDS {
        let listener = listener(Config::live());
        let (caller, accepted) = pair(kind, &listener, Config::live()).await;
        assert_eq!([caller.group_kind(), accepted.group_kind()], [Some(kind); 2]);
        tokio::join!(assert_carries(&caller, &accepted), assert_carries(&accepted, &caller));

        caller.send(b"last").await.unwrap();
        bounded(caller.acknowledged()).await.unwrap();
        bounded(caller.close(CloseNotice::plain())).await.unwrap();
        assert_eq!(next(&accepted).await.unwrap(), b"last");
        assert_eq!(next(&accepted).await, None);
        assert_eq!(accepted.stats().packets_received, 21);
        // A stalled machine can make a backup link step in, so nothing is said of that one.
        let busy = if kind == GroupKind::Broadcast { 2 } else { 1 };
        assert!(caller.links()[..busy].iter().all(|link| link.stats.packets_sent >= 20));
    }
}

#[tokio::test]
async fn links_to_two_ports_make_one_group() {
    let first = listener(Config::live());
    let second = Endpoint::builder().with_groups_of(first.endpoint()).bind(loopback()).unwrap();
    let second = second.listen(Config::live().with_groups(true).unwrap()).unwrap();
    let links = [first.local_addr(), second.local_addr()].map(link);
    let caller = Connection::connect_group(GroupKind::Broadcast, links, Config::live());
    let caller = bounded(caller).await.unwrap();
    let accepted = tokio::select! { one = first.accept() => one, other = second.accept() => other };
    let accepted = accepted.unwrap();
    links_up(&accepted, 2).await;
    assert_carries(&caller, &accepted).await;
    assert_carries(&accepted, &caller).await;
}

#[tokio::test]
async fn a_link_added_late_goes_on_alone_when_the_first_is_closed_with_its_own_reason() {
    for kind in KINDS {
        let listener = listener(Config::live());
        let caller = Connection::connect_group(kind, [listener.local_addr()], Config::live());
        let caller = bounded(caller).await.unwrap();
        let accepted = listener.accept().await.unwrap();
        tokio::join!(assert_carries(&caller, &accepted), assert_carries(&accepted, &caller));

        assert_eq!(caller.add_link(link(listener.local_addr())).unwrap().value(), 1);
        let first = links_up(&caller, 2).await[0].id;
        assert!(caller.close_link(first, CloseNotice::user(4001).with_message("maintenance")));
        let record = links_up(&accepted, 1).await[0].close_record.clone().unwrap();
        assert_eq!((record.code, record.message.as_deref()), (Some(4001), Some("maintenance")));

        tokio::join!(assert_carries(&caller, &accepted), assert_carries(&accepted, &caller));
        assert_eq!((caller.close_record(), accepted.close_record()), (None, None));
        assert_eq!(caller.links()[0].state, LinkState::Down);
        assert!(accepted.add_link(listener.local_addr()).is_err());
    }
}

#[tokio::test]
async fn user_data_comes_once() {
    for kind in KINDS {
        let listener = listener(Config::live());
        let (caller, accepted) = pair(kind, &listener, Config::live()).await;
        for number in 0..10 {
            caller.send_user_data(number, b"tally").await.unwrap();
        }
        bounded(caller.close(CloseNotice::plain())).await.unwrap();
        let mut numbers = Vec::new();
        while let Some(data) = bounded(accepted.recv_user_data()).await {
            numbers.push(data.kind);
        }
        assert_eq!(numbers, Vec::from_iter(0..10));
    }
}

#[tokio::test]
async fn a_listener_that_takes_no_groups_says_so() {
    let listener = Listener::bind(loopback(), Config::live()).unwrap();
    let links = [listener.local_addr(); 2];
    let result = bounded(Connection::connect_group(GroupKind::Backup, links, Config::live())).await;
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Connect(ConnectError::Rejected(RejectCode::GROUP))), "{error}");
    assert_eq!(listener.rejected().await.unwrap().code, RejectCode::GROUP);
}

#[tokio::test]
async fn a_hook_decides_on_each_link_and_single_callers_still_come() {
    let (endpoint, barred) = (Endpoint::bind(loopback()).unwrap(), Endpoint::bind(loopback()));
    let barred = barred.unwrap();
    let (address, barred_address) = (endpoint.local_addr(), barred.local_addr());
    let decide = move |request: srt_socket::Request| async move {
        match request.remote_addr() == barred_address {
            true => Err(RejectCode::FORBIDDEN),
            false => Ok(Config::live().with_groups(true).unwrap()),
        }
    };
    let listener = endpoint.listen_with(decide).unwrap();
    let config = Config::live().with_stream_id("cam1").unwrap();
    let (caller, accepted) = pair(GroupKind::Broadcast, &listener, config).await;
    assert_eq!(accepted.stream_id().as_deref(), Some("cam1"));

    caller.add_link(LinkConfig::new(address).with_endpoint(barred)).unwrap();
    let links = links_when(&caller, |links| links[2].connect_error.is_some()).await;
    assert_eq!(links[2].connect_error, Some(ConnectError::Rejected(RejectCode::FORBIDDEN)));
    assert_carries(&caller, &accepted).await;

    let single = bounded(Connection::connect(address, Config::live())).await.unwrap();
    assert_eq!(listener.accept().await.unwrap().group_kind(), None);
    assert!(single.links().is_empty() && single.add_link(address).is_err());
}

#[tokio::test]
async fn a_group_has_from_1_to_16_links_and_reuses_the_place_of_a_closed_one() {
    let listener = listener(Config::live());
    let address = listener.local_addr();
    let connect = |count| {
        Connection::connect_group(GroupKind::Broadcast, vec![address; count], Config::live())
    };
    assert!(connect(0).await.unwrap_err().to_string().contains("at least one link"));
    assert!(connect(17).await.unwrap_err().to_string().contains("at most 16 links"));

    let caller = bounded(connect(16)).await.unwrap();
    let accepted = listener.accept().await.unwrap();
    let first = links_up(&caller, 16).await[0].id;
    assert!(caller.add_link(address).unwrap_err().to_string().contains("at most 16 links"));

    caller.close_link(first, CloseNotice::engine(CloseReason::API));
    links_up(&accepted, 15).await;
    assert_eq!(caller.add_link(address).unwrap().value(), 16);
    assert_eq!(links_up(&accepted, 16).await.len(), 16);
    assert!(!caller.close_link(first, CloseNotice::plain()));
    assert_carries(&caller, &accepted).await;
}

/// Each port derives its link's keys at the same time as the other, before there is a group to join.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn first_links_that_reach_two_ports_at_once_make_one_group() {
    let config = Config::live().with_passphrase("open-sesame").unwrap();
    let first = listener(config.clone());
    let second = Endpoint::builder().with_groups_of(first.endpoint()).bind(loopback()).unwrap();
    let listeners = [first, second.listen(config.clone().with_groups(true).unwrap()).unwrap()];
    for _ in 0..8 {
        let links = listeners.each_ref().map(|listener| link(listener.local_addr()));
        let caller = Connection::connect_group(GroupKind::Broadcast, links, config.clone());
        let caller = bounded(caller).await.unwrap();
        links_up(&caller, 2).await;
        let groups: Vec<_> = listeners.iter().filter_map(|it| it.try_accept().unwrap()).collect();
        assert_eq!(groups.iter().map(|group| group.links().len()).collect::<Vec<_>>(), [2]);
        assert!(caller.links().iter().all(|link| link.close_record.is_none()));
    }
}

#[tokio::test]
async fn a_link_that_its_endpoint_refuses_uses_up_no_id() {
    let listener = listener(Config::live());
    let address = listener.local_addr();
    let caller = Connection::connect_group(GroupKind::Broadcast, [address], Config::live());
    let caller = bounded(caller).await.unwrap();
    let limits = srt_socket::EndpointConfig::default().with_max_connections(0);
    let full = Endpoint::builder().with_limits(limits).bind(loopback()).unwrap();
    let add = || caller.add_link(LinkConfig::new(address).with_endpoint(full.clone()));
    assert!(matches!(add(), Err(Error::Connect(ConnectError::TooManyConnections))));
    bounded(full.shutdown()).await;
    assert!(matches!(add(), Err(Error::EndpointClosed)));
    assert_eq!(caller.add_link(address).unwrap().value(), 1);
}

#[tokio::test]
async fn a_close_ends_although_the_port_has_no_room_for_closing_links() {
    let listener = listener(Config::live());
    let endpoint = Endpoint::builder().with_max_closing(0).bind(loopback()).unwrap();
    let links = [LinkConfig::new(listener.local_addr()).with_endpoint(endpoint)];
    let caller = Connection::connect_group(GroupKind::Broadcast, links, Config::live());
    let (caller, accepted) = (bounded(caller).await.unwrap(), listener.accept().await.unwrap());
    bounded(caller.close(CloseNotice::user(4000))).await.unwrap();
    assert_eq!(bounded(accepted.closed()).await.code, Some(4000));
}

/// On one thread, the group's task gets no turn between the two calls.
#[tokio::test]
async fn an_aborts_reason_stands_when_the_port_shuts_down_at_once() {
    for kind in KINDS {
        let listener = listener(Config::live());
        let (caller, accepted) = pair(kind, &listener, Config::live()).await;
        accepted.abort(CloseNotice::user(4001));
        bounded(listener.endpoint().shutdown()).await;
        assert_eq!(bounded(caller.closed()).await.peer, accepted.close_record().map(|it| it.agent));
    }
}
