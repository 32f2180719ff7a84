//! How a group ends, and what it leaves behind.

use srt_socket::{
    CloseNotice, CloseReason, Config, Connection, Endpoint, GroupKind, LinkConfig, LinkState,
};

use super::{KINDS, assert_carries, link, links_up, listener, next, pair};
use crate::{alive_tasks, all_tasks_end, bounded, loopback, peer_reason, tasks_fall_to};

#[tokio::test]
async fn the_reason_reaches_the_peer_on_every_link_after_the_data() {
    for kind in KINDS {
        let listener = listener(Config::live());
        let (caller, accepted) = pair(kind, &listener, Config::live()).await;
        accepted.send(b"last").await.unwrap();
        bounded(accepted.close(CloseNotice::user(4001).with_message("off air"))).await.unwrap();

        assert_eq!(next(&caller).await.unwrap(), b"last");
        let error = caller.recv(&mut Vec::new()).await.unwrap_err();
        assert_eq!(peer_reason(&error), Some(CloseReason::new(4001)));
        let record = caller.closed().await;
        assert_eq!((record.message.as_deref(), record.authenticated), (Some("off air"), false));
        assert!(
            caller.links().iter().all(|it| it.close_record.as_ref().unwrap().code == Some(4001))
        );
        assert!(caller.add_link(listener.local_addr()).is_err());
    }
}

#[tokio::test]
async fn with_a_passphrase_it_is_sealed_and_its_reason_authenticated() {
    let config = Config::live().with_passphrase("open-sesame").unwrap();
    let listener = listener(config.clone());
    let (caller, accepted) = pair(GroupKind::Broadcast, &listener, config).await;
    assert!(caller.is_sealed() && accepted.is_sealed());
    tokio::join!(assert_carries(&caller, &accepted), assert_carries(&accepted, &caller));
    caller.send_user_data(1, b"tally").await.unwrap();
    assert_eq!(&bounded(accepted.recv_user_data()).await.unwrap().data[..], b"tally");

    bounded(caller.close(CloseNotice::user(4001).with_message("off air"))).await.unwrap();
    let record = bounded(accepted.closed()).await;
    assert_eq!((record.message.as_deref(), record.authenticated), (Some("off air"), true));
}

#[tokio::test]
async fn closing_the_last_link_ends_the_group() {
    let listener = listener(Config::live());
    let (caller, accepted) = pair(GroupKind::Backup, &listener, Config::live()).await;
    for (link, code) in caller.links().iter().zip([4001, 4002]) {
        caller.close_link(link.id, CloseNotice::user(code));
        links_up(&accepted, (4002 - code) as usize).await;
    }
    assert_eq!(bounded(accepted.closed()).await.code, Some(4002));
    assert_eq!(bounded(caller.closed()).await.code, Some(4002));
}

#[tokio::test]
async fn a_dropped_group_delivers_its_data_and_frees_its_ports_and_tasks() {
    let listener = listener(Config::live());
    let (caller, accepted) = pair(GroupKind::Broadcast, &listener, Config::live()).await;
    let mut ports: Vec<_> = accepted.links().iter().map(|link| link.remote_addr).collect();
    ports.push(listener.local_addr());
    caller.send(b"last").await.unwrap();
    drop(caller);
    assert_eq!(next(&accepted).await.unwrap(), b"last");
    assert_eq!(bounded(accepted.closed()).await.peer, Some(CloseReason::INTERNAL));

    drop((accepted, listener));
    all_tasks_end().await;
    for port in ports {
        std::net::UdpSocket::bind(port).unwrap();
    }
}

#[tokio::test]
async fn a_dropped_listener_closes_only_the_groups_that_it_still_holds() {
    let listener = listener(Config::live());
    let (caller, accepted) = pair(GroupKind::Broadcast, &listener, Config::live()).await;
    let links = [listener.local_addr(); 2];
    let waiting = Connection::connect_group(GroupKind::Backup, links, Config::live());
    let waiting = bounded(waiting).await.unwrap();
    links_up(&waiting, 2).await;
    drop(listener);
    assert_eq!(bounded(waiting.closed()).await.peer, Some(CloseReason::DEADLSN));
    assert_carries(&caller, &accepted).await;

    drop((caller, accepted, waiting));
    all_tasks_end().await;
}

#[tokio::test]
async fn an_endpoint_that_shuts_down_takes_its_own_links_with_it() {
    let listener = listener(Config::live());
    let (address, modem) = (listener.local_addr(), Endpoint::bind(loopback()).unwrap());
    let links = [LinkConfig::new(address).with_endpoint(modem.clone()), link(address)];
    let caller = Connection::connect_group(GroupKind::Broadcast, links, Config::live());
    let caller = bounded(caller).await.unwrap();
    let accepted = listener.accept().await.unwrap();
    links_up(&caller, 2).await;

    bounded(modem.shutdown()).await;
    assert_eq!(links_up(&caller, 1).await[0].state, LinkState::Down);
    assert_carries(&caller, &accepted).await;

    bounded(listener.endpoint().shutdown()).await;
    assert_eq!(bounded(accepted.closed()).await.agent, CloseReason::CLEANUP);
    assert_eq!(bounded(caller.closed()).await.peer, Some(CloseReason::CLEANUP));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runtime_that_stops_closes_the_links_that_run_on_another() {
    let listener = listener(Config::live());
    let links = [link(listener.local_addr())];
    let outlive_runtime = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(Connection::connect_group(GroupKind::Backup, links, Config::live()))
    };
    let orphan = tokio::task::spawn_blocking(outlive_runtime).await.unwrap().unwrap();

    let accepted = listener.accept().await.unwrap();
    assert_eq!(bounded(accepted.closed()).await.peer, Some(CloseReason::CLEANUP));
    assert_eq!(bounded(orphan.closed()).await.agent, CloseReason::CLEANUP);
}

#[tokio::test]
async fn a_link_that_either_end_closes_frees_its_port_while_the_group_goes_on() {
    for by_caller in [true, false] {
        let listener = listener(Config::live());
        let caller = Connection::connect_group(
            GroupKind::Broadcast,
            [link(listener.local_addr())],
            Config::live(),
        );
        let (caller, accepted) = (bounded(caller).await.unwrap(), listener.accept().await.unwrap());
        let tasks = alive_tasks();
        caller.add_link(link(listener.local_addr())).unwrap();
        let (ours, theirs) = (links_up(&caller, 2).await, links_up(&accepted, 2).await);

        let (end, links) = if by_caller { (&caller, &ours) } else { (&accepted, &theirs) };
        assert!(end.close_link(links[1].id, CloseNotice::plain()));
        tasks_fall_to(tasks).await;
        std::net::UdpSocket::bind(theirs[1].remote_addr).unwrap();
        assert_carries(&caller, &accepted).await;
        drop((caller, accepted, listener));
        all_tasks_end().await;
    }
}

/// The latency keeps the close waiting for the peer to play the last message.
#[tokio::test]
async fn a_closing_groups_reason_stands_when_its_ports_shut_down() {
    let config = Config::live().with_latency(std::time::Duration::from_secs(60)).unwrap();
    let off_air = CloseNotice::user(4001).with_message("off air");
    for (notice, reason, message) in [
        (off_air, CloseReason::new(4001), Some("off air")),
        (CloseNotice::plain(), CloseReason::INTERNAL, None),
    ] {
        for is_shared in [true, false] {
            let listener = listener(config.clone());
            let bind = || Endpoint::bind(loopback()).unwrap();
            let first = bind();
            let ports = [first.clone(), if is_shared { first } else { bind() }];
            let links = ports
                .clone()
                .map(|port| LinkConfig::new(listener.local_addr()).with_endpoint(port));
            let caller = Connection::connect_group(GroupKind::Broadcast, links, config.clone());
            let (caller, accepted) =
                (bounded(caller).await.unwrap(), listener.accept().await.unwrap());
            links_up(&caller, 2).await;
            links_up(&accepted, 2).await;

            caller.send(b"last").await.unwrap();
            let shut_down = async {
                caller.closed().await;
                for port in &ports {
                    port.shutdown().await;
                }
            };
            let (delivery, ()) =
                bounded(async { tokio::join!(caller.close(notice.clone()), shut_down) }).await;
            assert!(delivery.is_err());
            let record = bounded(accepted.closed()).await;
            assert_eq!((record.peer, record.message.as_deref()), (Some(reason), message));
            for link in accepted.links() {
                assert_eq!(link.close_record.unwrap().peer, Some(reason));
            }
        }
    }
}
