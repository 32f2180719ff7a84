//! `udp://` and `rtp://`: unicast, multicast and broadcast.

mod interfaces;
mod overflows;
mod receiver;
mod sender;

use std::{
    fmt, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use socket2::Socket;
use srt_socket::HostPort;
use tokio::net::UdpSocket;

pub(crate) use self::{receiver::UdpReceiver, sender::UdpSender};
use crate::{
    AddressError, Side, rtp,
    transport_stream::{PACKET, USUAL_PAYLOAD},
};

pub(crate) const MAX_DATAGRAM: usize = 65_507;

#[derive(Clone, Debug)]
pub(crate) struct UdpUrl {
    host_port: HostPort,
    /// What comes before each payload, for `rtp://`.
    rtp: Option<rtp::Header>,
    adapter: Option<Ipv4Addr>,
    /// The one sender of a multicast group to listen to.
    source: Option<Ipv4Addr>,
    hops: Option<u8>,
    traffic_class: Option<u8>,
    buffer: Option<usize>,
    fifo_size: Option<usize>,
    /// Whether other sockets may bind the same address.
    reuse: Option<bool>,
    may_broadcast: bool,
    /// Whether this machine hears what is sent to a group.
    loops_back: bool,
    /// The size that a byte stream is cut to.
    pub(crate) packet_size: usize,
}

impl UdpUrl {
    /// Parses what follows `udp://`.
    pub(crate) fn parse(text: &str, side: Side) -> Result<Self, AddressError> {
        Self::parse_as(text, side, None)
    }

    /// Parses what follows `rtp://`, in a source.
    pub(crate) fn parse_rtp(text: &str) -> Result<Self, AddressError> {
        Self::parse_as(text, Side::Source, Some(rtp::Header::Parsed))
    }

    fn parse_as(text: &str, side: Side, rtp: Option<rtp::Header>) -> Result<Self, AddressError> {
        let (authority, query) = text.split_once('?').unwrap_or((text, ""));
        // VLC and ffmpeg mark an address to receive at with an `@`. VLC puts the sender before it.
        let authority = authority.trim_start_matches('@').trim_end_matches('/');
        let (source, authority) = authority.split_once('@').unwrap_or(("", authority));
        let mut host_port: HostPort = authority.parse().map_err(AddressError::new)?;
        if side == Side::Sink {
            if host_port.host().is_empty() {
                host_port = SocketAddr::from((Ipv4Addr::LOCALHOST, host_port.port())).into();
            }
            host_port.check_dialable().map_err(AddressError::new)?;
        }
        let source = match (source, side) {
            ("", _) => None,
            (_, Side::Source) => Some(source.parse().map_err(|_| {
                AddressError::new("the sender before the @ must be one IPv4 address")
            })?),
            (_, Side::Sink) => {
                return Err(AddressError::new(
                    "SOURCE@GROUP is for receiving; to send from an address, use adapter=ADDRESS",
                ));
            }
        };
        let mut udp = Self {
            host_port,
            rtp,
            adapter: None,
            source,
            hops: None,
            traffic_class: None,
            buffer: None,
            fifo_size: None,
            reuse: None,
            may_broadcast: true,
            loops_back: true,
            packet_size: USUAL_PAYLOAD,
        };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            udp.set(key, value, side)
                .map_err(|problem| AddressError::new(format!("option {key}: {problem}")))?;
        }
        if source.is_some() && source != udp.source {
            return Err(AddressError::new("option source: another sender is named before the @"));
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
            ("mcloop", Side::Sink) => self.loops_back = switch(value)?,
            ("rtpheadersize", Side::Source) if self.rtp.is_some() => {
                let sizes = rtp::FIXED_HEADER..MAX_DATAGRAM;
                let size = value.parse().ok().filter(|size| sizes.contains(size));
                let problem = format!("it must be from {} to {}", sizes.start, sizes.end - 1);
                self.rtp = Some(rtp::Header::OfSize(size.ok_or(problem)?));
            }
            ("rtpheadersize", _) => return Err("it needs an rtp:// source".into()),
            // As in srt-live-transmit, it only insists on what the address says.
            ("multicast", _) if value == "0" => return Err("the host alone decides that".into()),
            ("multicast", _) if self.is_multicast() => {}
            ("multicast", _) => return Err("the host is no multicast group".into()),
            // People give both ends the same address, so each takes the rest, even to no effect.
            ("pkt_size", _) => {
                let size = value.parse().ok().filter(|size| (1..=MAX_DATAGRAM).contains(size));
                self.packet_size = size.ok_or(format!("it must be from 1 to {MAX_DATAGRAM}"))?;
            }
            ("reuse" | "reuse_socket", _) => self.reuse = Some(value.is_empty() || switch(value)?),
            ("broadcast", _) => self.may_broadcast = switch(value)?,
            ("fifo_size", _) => {
                let packets: usize = parsed(value, "a number of 188-byte packets")?;
                // With 0, ffmpeg sets no limit of its own.
                self.fifo_size = (packets > 0).then(|| packets.saturating_mul(PACKET));
            }
            ("overrun_nonfatal", _) if value.is_empty() || switch(value)? => {}
            ("overrun_nonfatal", _) => {
                return Err("an overrun is counted, and never ends the stream".into());
            }
            (_, Side::Source) => {
                return Err("a UDP source has adapter, source, rcvbuf, reuse and fifo_size".into());
            }
            (_, Side::Sink) => {
                return Err(
                    "a UDP target has adapter, ttl, iptos, mcloop, pkt_size and sndbuf".into()
                );
            }
        }
        Ok(())
    }

    pub(crate) fn scheme(&self) -> &'static str {
        if self.rtp.is_some() { "rtp" } else { "udp" }
    }

    /// ffmpeg's limit on what waits to be read, in bytes.
    pub(crate) fn fifo_size(&self) -> Option<usize> {
        self.fifo_size
    }

    fn is_multicast(&self) -> bool {
        let without_zone = self.host_port.host().split('%').next().unwrap_or_default();
        without_zone.parse().is_ok_and(|ip: IpAddr| ip.is_multicast())
    }

    /// The name or number of the interface, in an IPv6 address that has one.
    fn zone(&self) -> Option<&str> {
        Some(self.host_port.host().split_once('%')?.1)
    }

    /// With a zone as a number, since glibc takes a name only in a link-local address.
    fn resolvable(&self) -> io::Result<HostPort> {
        let Some((ip, zone)) = self.host_port.host().split_once('%') else {
            return Ok(self.host_port.clone());
        };
        let (index, port) = (interfaces::index_of_zone(zone)?, self.host_port.port());
        format!("[{ip}%{index}]:{port}").parse().map_err(io::Error::other)
    }
}

impl fmt::Display for UdpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme(), self.host_port)
    }
}

fn parsed<T: FromStr>(value: &str, wanted: &str) -> Result<T, String> {
    value.parse().map_err(|_| format!("it must be {wanted}"))
}

fn switch(value: &str) -> Result<bool, String> {
    match value {
        "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => Err("it must be 1 or 0".into()),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fifo_size_counts_packets_of_188_bytes() {
        let size = |query| UdpUrl::parse(&format!(":1?{query}"), Side::Source).unwrap().fifo_size();
        assert_eq!(size("fifo_size=1000000&overrun_nonfatal=1"), Some(188_000_000));
        assert_eq!([size(""), size("fifo_size=0")], [None, None]);
        assert_eq!(size(&format!("fifo_size={}", usize::MAX)), Some(usize::MAX));
    }
}
