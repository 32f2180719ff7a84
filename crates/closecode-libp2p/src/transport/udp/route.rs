//! Which listener's datagrams get to a peer and can be answered, by the system's routing table.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

/// How well a local address suits a peer. The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// The wildcard, or the source address that the system would choose.
    Source,
    /// Another address of that source's network, such as a secondary or a stable IPv6 one.
    SameNetwork,
    /// There is no route, unless one is kept for certain sources. Or the route leaves elsewhere, but
    /// the address is public, as a second uplink's or a service's is.
    Unknown,
    /// The route leaves through another interface, where answers to a private address cannot come.
    OtherNetwork,
}

pub(super) fn wildcard_for(remote: SocketAddr) -> SocketAddr {
    match remote {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    }
}

/// `None` if nothing can get from `local` to `remote`.
pub(super) fn fit(local: IpAddr, remote: SocketAddr) -> Option<Fit> {
    fit_by(local, remote.ip(), |ip| source_for(SocketAddr::new(ip, remote.port())))
}

/// Connecting a UDP socket looks up the route, and sends nothing.
fn source_for(remote: SocketAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind(wildcard_for(remote)).ok()?;
    socket.connect(remote).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

fn fit_by(
    local: IpAddr,
    remote: IpAddr,
    source_for: impl Fn(IpAddr) -> Option<IpAddr>,
) -> Option<Fit> {
    if local.is_ipv4() != remote.is_ipv4() {
        return None;
    }
    if local.is_unspecified() {
        return Some(Fit::Source);
    }
    if local.is_loopback() != remote.is_loopback() {
        return None;
    }
    let Some(source) = source_for(remote) else { return Some(Fit::Unknown) };
    // The route to an address of our own says nothing about its network, but that to a neighbour
    // does. One of the two may be ours as well, or the broadcast address.
    let shares_route = |bit| source_for(neighbour(local, bit)) == Some(source);
    Some(if local == source {
        Fit::Source
    } else if shares_route(1) || shares_route(2) {
        Fit::SameNetwork
    } else if !is_private(local) {
        Fit::Unknown
    } else {
        Fit::OtherNetwork
    })
}

fn is_private(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_private() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_unicast_link_local(),
    }
}

fn neighbour(ip: IpAddr, bit: u8) -> IpAddr {
    match ip {
        IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits() ^ u32::from(bit)).into(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() ^ u128::from(bit)).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A bridge, a link-local interface, and an uplink with two addresses. IPv6 has no route.
    fn source_for(remote: IpAddr) -> Option<IpAddr> {
        let IpAddr::V4(remote) = remote else { return None };
        Some(IpAddr::from(match remote.octets() {
            [127, ..] => [127, 0, 0, 1],
            [10, 0, ..] => [10, 0, 0, 1],
            [169, 254, ..] => [169, 254, 0, 7],
            own @ [192, 168, 1, 8 | 9] => own,
            [198, 51, 100, _] => [198, 51, 100, 4],
            _ => [192, 168, 1, 8],
        }))
    }

    #[test]
    fn a_listener_fits_as_the_routes_say() {
        for (local, remote, fit) in [
            ("0.0.0.0", "203.0.113.5", Some(Fit::Source)),
            ("192.168.1.8", "203.0.113.5", Some(Fit::Source)),
            ("192.168.1.9", "203.0.113.5", Some(Fit::SameNetwork)),
            ("10.0.0.1", "203.0.113.5", Some(Fit::OtherNetwork)),
            ("198.51.100.4", "203.0.113.5", Some(Fit::Unknown)),
            ("169.254.0.7", "203.0.113.5", Some(Fit::OtherNetwork)),
            ("169.254.0.7", "169.254.3.3", Some(Fit::Source)),
            ("192.168.1.8", "10.0.0.2", Some(Fit::OtherNetwork)),
            ("127.0.0.2", "127.0.0.1", Some(Fit::SameNetwork)),
            ("127.0.0.1", "203.0.113.5", None),
            ("::", "203.0.113.5", None),
            ("2001:db8::1", "2001:db8:1::1", Some(Fit::Unknown)),
        ] {
            let found = fit_by(local.parse().unwrap(), remote.parse().unwrap(), source_for);
            assert_eq!(found, fit, "from {local} to {remote}");
        }
    }
}
