use closecode_libp2p::{quic, webtransport};
use closecode_tests::relay::{Link, Relay};
use futures::StreamExt;
use libp2p::{
    Transport,
    core::transport::{ListenerId, TransportEvent},
    identity::Keypair,
};

use super::{
    handshake::{TARGET, session},
    *,
};
use crate::{
    node::{Make, in_time},
    support::socket_address,
};

const ORDERS: [[Wire; 2]; 2] = [[Wire::Quic, WT], [WT, Wire::Quic]];

/// The second listens on the port that the first was given.
async fn listen_twice(server: &mut Bare, wires: [Wire; 2]) -> [(ListenerId, Multiaddr); 2] {
    let first = server.listener(wires[0].any_port()).await;
    let port = socket_address(&first.1).port();
    [first, server.listener(wires[1].address("127.0.0.1", port)).await]
}

#[tokio::test]
async fn each_client_reaches_its_own_listener_in_either_order() {
    for wires in ORDERS {
        let (mut client, mut server) = (Bare::ours(), Bare::ours());
        let listeners = listen_twice(&mut server, wires).await;
        // Both dials leave from one address, at the same time.
        listen_twice(&mut client, wires).await;
        for (_, address) in &listeners {
            client.dial(address.clone()).await;
        }
        let mut called = Vec::new();
        for _ in 0..2 {
            let libp2p::core::ConnectedPoint::Listener { local_addr, send_back_addr } =
                server.connected(client.id).await.1
            else {
                panic!("the server dialed");
            };
            called.push((local_addr, socket_address(&send_back_addr)));
        }
        assert_eq!(called[0].1, called[1].1);
        assert!(listeners.iter().all(|(_, address)| called.iter().any(|it| it.0 == *address)));
        assert_hears_a_close(&mut client, &mut server, 2).await;

        let quic = &listeners[usize::from(wires[0] == WT)].1;
        connect(&mut Bare::bare(Make::Stock), quic, &mut server).await;
    }
}

#[tokio::test]
async fn port_zero_is_one_port_for_one_node_alone() {
    for [first, second] in ORDERS {
        let (mut server, other) = (Bare::ours(), Bare::ours());
        let taken = socket_address(&server.listen(first.any_port()).await);
        let same = second.address("127.0.0.1", taken.port());
        assert!(other.with(|swarm| swarm.listen_on(same)).await.is_err());
        assert_eq!(socket_address(&server.listen(second.any_port()).await), taken);
        for wire in [first, second] {
            let again = wire.address("127.0.0.1", taken.port());
            assert!(server.with(|swarm| swarm.listen_on(again)).await.is_err());
        }
    }
}

#[tokio::test]
async fn a_listener_can_leave_and_come_back_while_all_connections_go_on() {
    for (wires, leaving) in ORDERS.into_iter().flat_map(|wires| [(wires, 0), (wires, 1)]) {
        let (mut client, mut server) = (Bare::ours(), Bare::ours());
        let listeners = listen_twice(&mut server, wires).await;
        let ((id, left), (_, staying)) = (listeners[leaving].clone(), &listeners[1 - leaving]);
        connect(&mut client, &left, &mut server).await;

        assert!(server.with(move |swarm| swarm.remove_listener(id)).await);
        connect(&mut client, staying, &mut server).await;
        assert_eq!(refusal(&mut client, &left).await.code(), CloseCode::REJECTED);

        assert_eq!(server.listen(left.clone()).await, left);
        connect(&mut client, &left, &mut server).await;
        assert_hears_a_close(&mut client, &mut server, 3).await;
    }
}

#[tokio::test]
async fn a_port_that_both_have_left_keeps_its_connections_until_another_node_needs_it() {
    for wires in ORDERS {
        let (mut client, mut server) = (Bare::ours(), Bare::ours());
        let listeners = listen_twice(&mut server, wires).await;
        for (_, address) in &listeners {
            connect(&mut client, address, &mut server).await;
        }
        for (id, _) in listeners.clone() {
            assert!(server.with(move |swarm| swarm.remove_listener(id)).await);
        }
        assert_eq!(refusal(&mut Bare::ours(), &listeners[0].1).await.code(), CloseCode::REJECTED);

        if cfg!(target_os = "linux") {
            Bare::ours().listen(without_hashes(&listeners[0].1)).await;
            for _ in 0..2 {
                let info = client.ending().await;
                assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::SHUTDOWN));
            }
        }
    }
}

#[tokio::test]
async fn clients_get_through_loss_reordering_and_a_retry() {
    let config = quic::Config::default().with_handshake_timeout(std::time::Duration::from_secs(25));
    let mut server = Bare::with_quic(config.clone().with_backlog(16));
    let listeners = listen_twice(&mut server, ORDERS[0]).await;
    // With half of the backlog taken, each further client has to validate its address.
    let mut silent = Vec::new();
    for _ in 0..8 {
        silent.push(session(&listeners[1].1, TARGET).await.unwrap());
    }
    let mut clients = Vec::new();
    for seed in 0..8 {
        let address = &listeners[seed as usize % 2].1;
        let link = Link { loss: 0.05, reorder: 0.3, seed, ..Link::default() };
        let link = Relay::start(socket_address(address), link).unwrap();
        let client = Bare::with_quic(config.clone());
        client.dial(address.replace(1, |_| Some(Protocol::Udp(link.addr().port()))).unwrap()).await;
        clients.push((client, link));
    }
    for (client, _) in &mut clients {
        client.connected(server.id).await;
        server.connected(client.id).await;
    }
}

#[tokio::test]
async fn both_can_leave_and_come_back_in_any_order_while_all_connections_go_on() {
    for (wires, back) in ORDERS.into_iter().flat_map(|wires| [(wires, [0, 1]), (wires, [1, 0])]) {
        let (mut client, mut server) = (Bare::ours(), Bare::ours());
        let listeners = listen_twice(&mut server, wires).await;
        for (_, address) in &listeners {
            connect(&mut client, address, &mut server).await;
        }
        for (id, _) in listeners.clone() {
            assert!(server.with(move |swarm| swarm.remove_listener(id)).await);
        }
        for index in back {
            let address = server.listen(listeners[index].1.clone()).await;
            connect(&mut client, &address, &mut server).await;
        }
        assert_hears_a_close(&mut client, &mut server, 4).await;
    }
}

#[tokio::test]
async fn a_listener_that_has_left_gives_nobody_the_port_of_the_one_that_stays() {
    for wires in ORDERS {
        let (mut client, mut server) = (Bare::ours(), Bare::ours());
        let [(id, left), (_, staying)] = listen_twice(&mut server, wires).await;
        connect(&mut client, &left, &mut server).await;
        assert!(server.with(move |swarm| swarm.remove_listener(id)).await);

        let wanted = left.clone();
        assert!(Bare::ours().with(|swarm| swarm.listen_on(wanted)).await.is_err());
        connect(&mut client, &staying, &mut server).await;
        assert_eq!(server.listen(left.clone()).await, left);
        connect(&mut client, &left, &mut server).await;
        assert_hears_a_close(&mut client, &mut server, 3).await;
    }
}

#[tokio::test]
async fn listeners_end_with_the_runtime_that_served_their_port() {
    let key = Keypair::generate_ed25519();
    let mut transports =
        [quic::Transport::new(&key).boxed(), webtransport::Transport::new(&key).boxed()];
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for (transport, wire) in transports.iter_mut().zip(ORDERS[0]) {
        let _inside = runtime.enter();
        transport.listen_on(ListenerId::next(), wire.any_port()).unwrap();
    }
    runtime.shutdown_background();
    for mut transport in transports {
        assert!(transport.select_next_some().await.is_new_address());
        let end = in_time(transport.select_next_some()).await;
        assert!(matches!(end, TransportEvent::ListenerClosed { reason: Err(_), .. }), "{end:?}");
    }
}

#[tokio::test]
async fn ipv6_shares_a_port_too() {
    let (mut client, mut server) = (Bare::ours(), Bare::ours());
    let quic = server.listen(Wire::Quic.address("::1", 0)).await;
    let webtransport = server.listen(WT.address("::1", 0)).await;
    assert!(webtransport.starts_with(&quic), "{quic} and {webtransport} share no port");
    for address in [quic, webtransport] {
        connect(&mut client, &address, &mut server).await;
    }
    assert_hears_a_close(&mut client, &mut server, 2).await;
}
