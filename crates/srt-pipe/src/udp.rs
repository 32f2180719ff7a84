//! `udp://`, unicast and multicast.

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use socket2::{Domain, Socket, Type};
use srt_socket::HostPort;
use tokio::net::UdpSocket;

use crate::{AddressError, Side, transport_stream::USUAL_PAYLOAD};

pub(crate) const MAX_DATAGRAM: usize = 65_507;
/// Encoders send a frame in one burst.
const RECEIVE_BUFFER: usize = 4 << 20;

#[derive(Clone, Debug)]
pub(crate) struct UdpUrl {
    host_port: HostPort,
    adapter: Option<Ipv4Addr>,
    /// The one sender of a multicast group to listen to.
    source: Option<Ipv4Addr>,
    hops: Option<u8>,
    traffic_class: Option<u8>,
    buffer: Option<usize>,
    /// Whether this machine hears what is sent to a group.
    loops_back: bool,
    /// The size that a byte stream is cut to.
    pub(crate) packet_size: usize,
}

impl UdpUrl {
    /// Parses what follows `udp://`.
    pub(crate) fn parse(text: &str, side: Side) -> Result<Self, AddressError> {
        let (authority, query) = text.split_once('?').unwrap_or((text, ""));
        // VLC and ffmpeg mark an address to receive at with an `@`.
        let mut host_port: HostPort = authority
            .trim_start_matches('@')
            .trim_end_matches('/')
            .parse()
            .map_err(AddressError::new)?;
        if side == Side::Sink {
            if host_port.host().is_empty() {
                host_port = SocketAddr::from((Ipv4Addr::LOCALHOST, host_port.port())).into();
            }
            host_port.check_dialable().map_err(AddressError::new)?;
        }
        let mut udp = Self {
            host_port,
            adapter: None,
            source: None,
            hops: None,
            traffic_class: None,
            buffer: None,
            loops_back: true,
            packet_size: USUAL_PAYLOAD,
        };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            udp.set(key, value, side)
                .map_err(|problem| AddressError::new(format!("option {key}: {problem}")))?;
        }
        Ok(udp)
    }

    fn set(&mut self, key: &str, value: &str, side: Side) -> Result<(), String> {
        const BYTE: &str = "a number from 0 to 255";
        match (key, side) {
            ("adapter" | "localaddr", _) => self.adapter = Some(parsed(value, "an IPv4 address")?),
            ("buffer_size", _) | ("rcvbuf", Side::Source) | ("sndbuf", Side::Sink) => {
                self.buffer = Some(parsed(value, "a number of bytes")?);
            }
            ("source" | "sources", Side::Source) => {
                self.source = Some(parsed(value, "one IPv4 address")?);
            }
            ("ttl", Side::Sink) => self.hops = Some(parsed(value, BYTE)?),
            ("iptos", Side::Sink) => {
                let hex = value.strip_prefix("0x").and_then(|hex| u8::from_str_radix(hex, 16).ok());
                self.traffic_class = Some(hex.map_or_else(|| parsed(value, BYTE), Ok)?);
            }
            ("mcloop", Side::Sink) => {
                self.loops_back = match value {
                    "0" | "1" => value == "1",
                    _ => return Err("it must be 1 or 0".into()),
                };
            }
            // As in srt-live-transmit, it only insists on what the address says.
            ("multicast", _) if value == "0" => return Err("the host alone decides that".into()),
            ("multicast", _) if self.is_multicast() => {}
            ("multicast", _) => return Err("the host is no multicast group".into()),
            // People give both ends the same address, so a source takes it too.
            ("pkt_size", _) => {
                let size = value.parse().ok().filter(|size| (1..=MAX_DATAGRAM).contains(size));
                self.packet_size = size.ok_or(format!("it must be from 1 to {MAX_DATAGRAM}"))?;
            }
            (_, Side::Source) => return Err("a UDP source has adapter, source and rcvbuf".into()),
            (_, Side::Sink) => {
                return Err(
                    "a UDP target has adapter, ttl, iptos, mcloop, pkt_size and sndbuf".into()
                );
            }
        }
        Ok(())
    }

    fn is_multicast(&self) -> bool {
        let without_zone = self.host_port.host().split('%').next().unwrap_or_default();
        without_zone.parse().is_ok_and(|ip: IpAddr| ip.is_multicast())
    }

    /// Binds the address, and joins it if it is a group.
    pub(crate) async fn receiver(&self) -> io::Result<UdpSocket> {
        self.host_port.bind(|local| self.receiver_at(local)).await
    }

    fn receiver_at(&self, mut local: SocketAddr) -> io::Result<UdpSocket> {
        let is_group = local.ip().is_multicast();
        match (self.adapter, self.source) {
            (Some(adapter), _) if local.ip().is_unspecified() => local.set_ip(adapter.into()),
            (Some(_), _) if local.is_ipv6() => return Err(ipv4_only("adapter")),
            _ => {}
        }
        if self.source.is_some() && !(is_group && local.is_ipv4()) {
            return Err(io::Error::other("option source needs an IPv4 multicast group"));
        }
        let socket = Socket::new(Domain::for_address(local), Type::DGRAM, None)?;
        match self.buffer {
            Some(size) => socket.set_recv_buffer_size(size)?,
            None => drop(socket.set_recv_buffer_size(RECEIVE_BUFFER)),
        }
        if local.is_ipv6() {
            // Where the system refuses, IPv6 alone still works.
            let _ = socket.set_only_v6(false);
        }
        // Other programs may want the same group.
        socket.set_reuse_address(is_group)?;
        // Binding the group keeps out other groups on this port. Windows cannot, and needs no help.
        let bound =
            if is_group && cfg!(windows) { (wildcard(local), local.port()).into() } else { local };
        socket.bind(&bound.into())?;

        let adapter = self.adapter.unwrap_or(Ipv4Addr::UNSPECIFIED);
        match (local, self.source) {
            _ if !is_group => {}
            (SocketAddr::V4(group), Some(source)) => {
                socket.join_ssm_v4(&source, group.ip(), &adapter)?;
            }
            (SocketAddr::V4(group), None) => socket.join_multicast_v4(group.ip(), &adapter)?,
            (SocketAddr::V6(group), _) => socket.join_multicast_v6(group.ip(), group.scope_id())?,
        }
        into_tokio(socket)
    }

    /// A socket and where to send. It is not connected, so a player that is not running yet causes
    /// no errors.
    pub(crate) async fn sender(&self) -> io::Result<(UdpSocket, SocketAddr)> {
        let remote = self.host_port.resolve().await?[0];
        let socket = Socket::new(Domain::for_address(remote), Type::DGRAM, None)?;
        if let Some(size) = self.buffer {
            socket.set_send_buffer_size(size)?;
        }
        match (remote, self.adapter, self.traffic_class) {
            (SocketAddr::V6(_), Some(_), _) => return Err(ipv4_only("adapter")),
            (SocketAddr::V6(_), _, Some(_)) => return Err(ipv4_only("iptos")),
            (SocketAddr::V6(remote), ..) => socket.set_multicast_if_v6(remote.scope_id())?,
            (SocketAddr::V4(_), adapter, class) => {
                adapter.map_or(Ok(()), |adapter| socket.set_multicast_if_v4(&adapter))?;
                class.map_or(Ok(()), |class| socket.set_tos_v4(class.into()))?;
            }
        }
        match remote {
            SocketAddr::V4(_) => socket.set_multicast_loop_v4(self.loops_back)?,
            SocketAddr::V6(_) => socket.set_multicast_loop_v6(self.loops_back)?,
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
        Ok((into_tokio(socket)?, remote))
    }
}

impl fmt::Display for UdpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "udp://{}", self.host_port)
    }
}

fn parsed<T: FromStr>(value: &str, wanted: &str) -> Result<T, String> {
    value.parse().map_err(|_| format!("it must be {wanted}"))
}

fn wildcard(of_family: SocketAddr) -> IpAddr {
    if of_family.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

fn ipv4_only(option: &str) -> io::Error {
    io::Error::other(format!("option {option} needs an IPv4 address"))
}

fn into_tokio(socket: Socket) -> io::Result<UdpSocket> {
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket.into())
}
