//! Sending datagrams.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Mutex,
};

use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::UdpSocket;

use super::{UdpUrl, interfaces, into_tokio, ipv4_only, wildcard};
use crate::lock;

/// Its socket is not connected, so a player that is not running yet causes no errors.
pub(crate) struct UdpSender {
    socket: UdpSocket,
    remote: Mutex<SocketAddr>,
    adapter: Option<Ipv4Addr>,
    zone: Option<String>,
}

impl UdpSender {
    /// An error costs this datagram alone.
    pub(crate) async fn send(&self, datagram: &[u8]) -> io::Result<()> {
        let mut sent = self.socket.send_to(datagram, self.remote()).await;
        // A tunnel, a VLAN or a modem comes back as an interface with another index.
        let names_an_interface = self.adapter.is_some() || self.zone.is_some();
        if sent.is_err() && names_an_interface && self.choose_interface().is_ok() {
            sent = self.socket.send_to(datagram, self.remote()).await;
        }
        sent.map(drop)
    }

    fn remote(&self) -> SocketAddr {
        *lock(&self.remote)
    }

    fn choose_interface(&self) -> io::Result<()> {
        let socket = SockRef::from(&self.socket);
        match (&mut *lock(&self.remote), &self.adapter, &self.zone) {
            (SocketAddr::V4(_), Some(adapter), _) => socket.set_multicast_if_v4(adapter),
            (SocketAddr::V6(remote), _, Some(zone)) => {
                remote.set_scope_id(interfaces::index_of_zone(zone)?);
                socket.set_multicast_if_v6(remote.scope_id())
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for UdpSender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "udp://{}", self.remote())
    }
}

impl UdpUrl {
    pub(crate) async fn sender(&self) -> io::Result<UdpSender> {
        let remote = self.resolvable()?.resolve().await?[0];
        let socket = Socket::new(Domain::for_address(remote), Type::DGRAM, None)?;
        if let Some(size) = self.buffer {
            socket.set_send_buffer_size(size)?;
        }
        match (remote, self.adapter, self.traffic_class) {
            (SocketAddr::V6(_), Some(_), _) => return Err(ipv4_only("adapter")),
            (SocketAddr::V6(_), _, Some(_)) => return Err(ipv4_only("iptos")),
            (SocketAddr::V6(_), ..) => socket.set_multicast_loop_v6(self.loops_back)?,
            (SocketAddr::V4(remote), _, class) => {
                if !self.may_broadcast && interfaces::is_broadcast(*remote.ip()) {
                    return Err(io::Error::other("option broadcast=0 forbids this address"));
                }
                socket.set_broadcast(self.may_broadcast)?;
                socket.set_multicast_loop_v4(self.loops_back)?;
                class.map_or(Ok(()), |class| socket.set_tos_v4(class.into()))?;
            }
        }
        if let Some(hops) = self.hops.map(u32::from) {
            match (remote.is_ipv4(), remote.ip().is_multicast()) {
                (true, true) => socket.set_multicast_ttl_v4(hops)?,
                (true, false) => socket.set_ttl_v4(hops)?,
                (false, true) => socket.set_multicast_hops_v6(hops)?,
                (false, false) => socket.set_unicast_hops_v6(hops)?,
            }
        }
        let local = SocketAddr::new(self.adapter.map_or(wildcard(remote), IpAddr::V4), 0);
        socket.bind(&local.into())?;
        let sender = UdpSender {
            socket: into_tokio(socket)?,
            remote: Mutex::new(remote),
            adapter: self.adapter,
            zone: self.zone().map(str::to_owned),
        };
        sender.choose_interface()?;
        Ok(sender)
    }
}
