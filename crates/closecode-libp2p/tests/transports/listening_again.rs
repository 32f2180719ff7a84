//! Listening on a port that a removed listener's connections still hold.

use std::{net::UdpSocket, time::Duration};

use closecode_libp2p::{CloseCode, Origin};
use libp2p::{Multiaddr, core::transport::ListenerId, swarm::SwarmEvent};
use tokio::time::sleep;

use crate::{
    node::{Wire, in_time},
    process::Process,
    support::{Bare, UDP, socket_address},
};

/// A node that listens, and has had a call from `client` on 127.0.0.1.
struct Server {
    node: Bare,
    listener: ListenerId,
    port: u16,
}

impl Server {
    async fn called_by(client: &mut Bare, address: Multiaddr, wire: Wire) -> Self {
        let mut node = Bare::ours();
        let (listener, address) = node.listener(address).await;
        let mut this = Self { node, listener, port: socket_address(&address).port() };
        this.takes(client, wire).await;
        this
    }

    async fn takes(&mut self, client: &mut Bare, wire: Wire) {
        client.dial(wire.address("127.0.0.1", self.port)).await;
        client.connected(self.node.id).await;
        self.node.connected(client.id).await;
    }

    async fn remove_listener(&mut self) {
        let id = self.listener;
        assert!(self.node.with(move |swarm| swarm.remove_listener(id)).await);
        self.node.take(|event| matches!(event, SwarmEvent::ListenerClosed { .. })).await;
    }

    async fn listens_again(&mut self, wire: Wire, ip: &str) {
        self.listener = self.node.listener(wire.address(ip, self.port)).await.0;
        self.takes(&mut Bare::ours(), wire).await;
    }
}

#[tokio::test]
async fn the_same_address_is_taken_up_again_with_its_connections() {
    for wire in UDP {
        for ip in ["127.0.0.1", "0.0.0.0"] {
            let mut client = Bare::ours();
            let mut server = Server::called_by(&mut client, wire.address(ip, 0), wire).await;
            server.remove_listener().await;
            server.listens_again(wire, ip).await;

            let (id, address) = (server.listener, wire.address(ip, server.port));
            let without_a_poll = server.node.with(move |swarm| {
                assert!(swarm.remove_listener(id));
                swarm.listen_on(address)
            });
            without_a_poll.await.unwrap();
            server.takes(&mut Bare::ours(), wire).await;

            server.node.handle().close_peer(client.id, CloseCode::GATED, "").unwrap();
            assert_eq!(client.ending().await.code(), CloseCode::GATED, "{wire:?} {ip}");
        }
    }
}

#[tokio::test]
async fn until_then_callers_are_refused() {
    for (wire, code) in [(Wire::Quic, CloseCode::REJECTED), (Wire::Srt, CloseCode::SHUTDOWN)] {
        let (mut client, mut late) = (Bare::ours(), Bare::ours());
        let mut server = Server::called_by(&mut client, wire.any_port(), wire).await;
        server.remove_listener().await;
        late.dial(wire.address("127.0.0.1", server.port)).await;
        let info = late.ending().await;
        assert_eq!((info.by(), info.code()), (Origin::Remote, code));
    }
}

#[tokio::test]
async fn the_port_is_free_for_other_programs_once_its_connections_have_ended() {
    for wire in UDP {
        let mut client = Bare::ours();
        let mut server = Server::called_by(&mut client, wire.any_port(), wire).await;
        server.remove_listener().await;
        client.handle().close_peer(server.node.id, CloseCode::CLOSE, "").unwrap();
        in_time(async {
            while UdpSocket::bind(("127.0.0.1", server.port)).is_err() {
                sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
    }
}

/// Elsewhere, `listen_on` fails until the old socket has closed.
#[cfg(target_os = "linux")]
mod on_a_new_socket {
    use socket2::{Domain, Socket, Type};

    use super::*;

    #[tokio::test]
    async fn an_overlapping_address_ends_the_old_connections_with_shutdown() {
        for (wire, other) in [(Wire::Quic, Wire::Srt), (Wire::Srt, Wire::Quic)] {
            for (old, new, new_wire) in [
                ("127.0.0.1", "0.0.0.0", wire),
                ("0.0.0.0", "127.0.0.1", wire),
                ("0.0.0.0", "0.0.0.0", other),
            ] {
                let mut client = Bare::ours();
                let mut server = Server::called_by(&mut client, wire.address(old, 0), wire).await;
                server.remove_listener().await;
                server.listens_again(new_wire, new).await;

                let (read, case) = (client.ending().await, format!("{wire:?} {old} {new}"));
                assert_eq!(
                    (read.by(), read.code()),
                    (Origin::Remote, CloseCode::SHUTDOWN),
                    "{case}"
                );
                assert_eq!(server.node.ending().await.by(), Origin::Local, "{case}");
            }
        }
    }

    #[tokio::test]
    async fn another_address_with_that_port_leaves_them_open() {
        for wire in UDP {
            let mut client = Bare::ours();
            let mut server = Server::called_by(&mut client, wire.any_port(), wire).await;
            server.remove_listener().await;
            server.node.listen(wire.address("127.0.0.2", server.port)).await;
            server.node.handle().close_peer(client.id, CloseCode::GATED, "").unwrap();
            assert_eq!(client.ending().await.code(), CloseCode::GATED, "{wire:?}");
        }
    }

    #[tokio::test]
    async fn a_close_that_is_being_repeated_does_not_hold_the_port() {
        // By the later time quinn has forgotten the connection, and only the repeats are left.
        let check = async |wire: Wire, ip, later| {
            let (process, mut client) = Process::spawn(Bare::ours);
            let mut server = Server::called_by(&mut client, wire.any_port(), wire).await;
            let _hung = process.hang();
            server.node.handle().close_peer(client.id, CloseCode::GATED, "").unwrap();
            server.remove_listener().await;
            sleep(Duration::from_millis(later)).await;
            server.listens_again(wire, ip).await;
        };
        let cases = [("127.0.0.1", 0), ("127.0.0.1", 1000), ("0.0.0.0", 1000)];
        let all = UDP.iter().flat_map(|&wire| cases.map(|(ip, later)| check(wire, ip, later)));
        futures::future::join_all(all).await;
    }

    #[tokio::test]
    async fn a_new_swarm_gets_the_port_of_a_dropped_one_at_once_and_for_itself() {
        for wire in UDP {
            for ip in ["127.0.0.1", "0.0.0.0"] {
                let (process, mut silent) = Process::spawn(Bare::ours);
                let mut server = Server::called_by(&mut silent, wire.address(ip, 0), wire).await;
                let mut client = Bare::ours();
                server.takes(&mut client, wire).await;
                let _hung = process.hang();

                std::mem::replace(&mut server.node, Bare::ours()).stop().await;
                server.listens_again(wire, ip).await;
                assert_eq!(client.ending().await.code(), CloseCode::SHUTDOWN, "{wire:?} {ip}");

                let address = wire.address(ip, server.port);
                let rival = Socket::new(Domain::IPV4, Type::DGRAM, None).unwrap();
                rival.set_reuse_address(true).unwrap();
                rival.bind(&socket_address(&address).into()).unwrap_err();
                Bare::ours().with(|swarm| swarm.listen_on(address)).await.unwrap_err();
            }
        }
    }

    #[tokio::test]
    async fn another_programs_socket_is_not_shared_even_if_it_allows_that() {
        let theirs = Socket::new(Domain::IPV4, Type::DGRAM, None).unwrap();
        theirs.set_reuse_address(true).unwrap();
        theirs.bind(&socket_address(&Wire::Quic.any_port()).into()).unwrap();
        let port = theirs.local_addr().unwrap().as_socket().unwrap().port();
        let address = Wire::Quic.address("127.0.0.1", port);
        Bare::ours().with(|swarm| swarm.listen_on(address)).await.unwrap_err();
    }
}
