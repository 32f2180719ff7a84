//! A loopback UDP relay between one client and one server, which can be told to lose datagrams.

use std::{
    cell::Cell,
    convert::Infallible,
    io,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::net::UdpSocket;

/// Above what any of the transports sends.
const MAX_DATAGRAM: usize = 2048;

pub(super) struct Relay {
    socket: UdpSocket,
    server: SocketAddr,
    loss: Cell<Option<f64>>,
    /// Both count from the call of [`lose`](Self::lose).
    pub(super) datagrams: Cell<u32>,
    pub(super) dropped: Cell<u32>,
}

impl Relay {
    pub(super) async fn bind(server: SocketAddr) -> io::Result<Self> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (loss, datagrams, dropped) = Default::default();
        Ok(Self { socket, server, loss, datagrams, dropped })
    }

    /// Where the client sends to.
    pub(super) fn addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// From now on, drops each datagram with this chance, in both directions.
    pub(super) fn lose(&self, chance: f64) {
        self.loss.set(Some(chance));
    }

    pub(super) async fn run(&self) -> io::Result<Infallible> {
        let (mut datagram, mut client) = ([0; MAX_DATAGRAM], None);
        loop {
            let (len, from) = self.socket.recv_from(&mut datagram).await?;
            // Once connected the client is fixed, since an earlier trial may still send to this port.
            if from != self.server && self.loss.get().is_none() {
                client = Some(from);
            }
            let to = match client {
                Some(client) if from == self.server => client,
                Some(client) if from == client => self.server,
                _ => continue,
            };
            if let Some(chance) = self.loss.get() {
                self.datagrams.update(|count| count + 1);
                if rand::random_bool(chance) {
                    self.dropped.update(|count| count + 1);
                    continue;
                }
            }
            self.socket.send_to(&datagram[..len], to).await?;
        }
    }
}
