//! quinn-udp forbids fragmentation, as QUIC must. SRT does not probe the path's MTU, so it would
//! lose every full packet on a tunnel. This restores the system's default, which libsrt runs with.

use std::io;

use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::UdpSocket;

#[cfg(target_os = "linux")]
pub(super) fn allow(socket: &UdpSocket, is_ipv6: bool) -> io::Result<()> {
    use rustix::net::sockopt::{
        Ipv4PathMtuDiscovery, Ipv6PathMtuDiscovery, set_ip_mtu_discover, set_ipv6_mtu_discover,
    };
    if is_ipv6 {
        setsockopt(socket, sockopt::Ipv6DontFrag, &false)?;
        set_ipv6_mtu_discover(socket, Ipv6PathMtuDiscovery::WANT)?;
    }
    Ok(set_ip_mtu_discover(socket, Ipv4PathMtuDiscovery::WANT)?)
}

#[cfg(target_os = "macos")]
pub(super) fn allow(socket: &UdpSocket, is_ipv6: bool) -> io::Result<()> {
    if is_ipv6 {
        Ok(setsockopt(socket, sockopt::Ipv6DontFrag, &false)?)
    } else {
        Ok(setsockopt(socket, sockopt::IpDontFrag, &false)?)
    }
}
