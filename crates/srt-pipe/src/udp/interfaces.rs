//! What has to be known of this machine's network interfaces.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
};

use if_addrs::{IfAddr, get_if_addrs};
use socket2::Socket;

/// An interface's number, and one of its addresses.
pub(super) type Address = (Option<u32>, IpAddr);

pub(super) fn addresses() -> Vec<Address> {
    get_if_addrs().unwrap_or_default().iter().map(|it| (it.index, it.ip())).collect()
}

/// The number that the zone of an IPv6 address stands for.
pub(super) fn index_of_zone(zone: &str) -> io::Result<u32> {
    // The standard library's only way to `if_nametoindex`. A literal address is not looked up.
    let resolved = (format!("fe80::1%{zone}"), 0).to_socket_addrs();
    match resolved.ok().and_then(|mut addresses| addresses.next()) {
        Some(SocketAddr::V6(address)) => Ok(address.scope_id()),
        _ => Err(io::Error::other(format!("there is no interface '{}'", zone.escape_debug()))),
    }
}

pub(super) fn index_of_adapter(adapter: Ipv4Addr) -> io::Result<u32> {
    let interface = get_if_addrs()?.into_iter().find(|interface| interface.ip() == adapter);
    let index = interface.and_then(|interface| interface.index);
    index.ok_or_else(|| io::Error::other(format!("no interface has the address {adapter}")))
}

/// Whether it stands for every host, of any network or of one that this machine is on.
pub(super) fn is_broadcast(ip: Ipv4Addr) -> bool {
    let has_it = |interface: &if_addrs::Interface| match &interface.addr {
        // Smaller networks have no such address (RFC 3021).
        IfAddr::V4(own) => own.prefixlen < 31 && ip == own.ip | !own.netmask,
        IfAddr::V6(_) => false,
    };
    ip.is_broadcast() || get_if_addrs().is_ok_and(|interfaces| interfaces.iter().any(has_it))
}

/// Keeps out what arrives on other interfaces. Index 0 is any.
#[cfg(target_os = "linux")]
pub(super) fn receive_only_on(socket: &Socket, index: u32) {
    // The call is the same for IPv6. Before Linux 5.7 it needs a privilege, which is no reason to
    // receive nothing.
    let _ = socket.bind_device_by_index_v4(std::num::NonZeroU32::new(index));
}

/// Other systems give a socket a group's datagrams only from where it has joined.
#[cfg(not(target_os = "linux"))]
pub(super) fn receive_only_on(_: &Socket, _: u32) {}
