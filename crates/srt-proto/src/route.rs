//! Where datagrams come from and go to. Socket ids let connections share a UDP port: draft section
//! 4.1, "Stream Multiplexing".

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
};

/// Names one end of a connection among all those on its UDP port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SocketId(pub(crate) u32);

impl SocketId {
    /// The destination of a handshake that has no connection yet.
    pub(crate) const LISTENER: Self = Self(0);

    /// The id with this number.
    pub const fn new(value: u32) -> Self {
        Self(value)
    }

    /// The number, as on the wire and in libsrt's logs.
    pub const fn value(self) -> u32 {
        self.0
    }
}

impl fmt::Display for SocketId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// The two addresses of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Route {
    /// The peer. On a dual-stack socket, give an IPv4 peer as IPv4.
    pub remote_addr: SocketAddr,
    /// The address that the peer reached us at, if known. A socket bound to a wildcard address must
    /// answer from it, or the peer will not recognise the answer.
    pub local_ip: Option<IpAddr>,
}

impl Route {
    /// To or from this peer, with the local address left to the system.
    pub const fn new(remote_addr: SocketAddr) -> Self {
        Self { remote_addr, local_ip: None }
    }

    /// Sets [`local_ip`](Self::local_ip). Default: unknown.
    #[must_use]
    pub const fn with_local_ip(mut self, local_ip: Option<IpAddr>) -> Self {
        self.local_ip = local_ip;
        self
    }
}

/// Describes the datagrams that `poll_transmit` left in the caller's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transmit {
    /// Where they go.
    pub route: Route,
    /// The size of each. They lie back to back, and only the last may be shorter, so they fit one
    /// segmented (GSO) send.
    pub segment_size: usize,
}

impl Transmit {
    /// The most bytes that `poll_transmit` leaves in the buffer, which one segmented send can hold.
    pub const MAX_LEN: usize = 65_000;
}
