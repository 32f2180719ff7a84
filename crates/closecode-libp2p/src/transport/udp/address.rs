//! Multiaddrs of the form `/ip4/A/udp/N/SCHEME`, with `/ip6` and a final `/p2p/ID` allowed.

use std::net::{IpAddr, SocketAddr};

use libp2p_core::{Multiaddr, multiaddr::Protocol};

/// What follows the UDP port in a transport's addresses.
#[derive(Clone, Debug)]
pub(crate) struct Scheme(pub(crate) &'static [Protocol<'static>]);

impl Scheme {
    pub(crate) fn parse(&self, address: &Multiaddr) -> Option<SocketAddr> {
        let mut parts = address.iter();
        let ip = match parts.next()? {
            Protocol::Ip4(ip) => IpAddr::from(ip),
            Protocol::Ip6(ip) => IpAddr::from(ip),
            _ => return None,
        };
        let Protocol::Udp(port) = parts.next()? else { return None };
        let is_ours = self.0.iter().all(|part| parts.next().as_ref() == Some(part))
            && matches!((parts.next(), parts.next()), (None | Some(Protocol::P2p(_)), None));
        is_ours.then_some(SocketAddr::new(ip, port))
    }

    /// Like `parse`, without the wildcards that only a listener can use.
    pub(super) fn parse_remote(&self, address: &Multiaddr) -> Option<SocketAddr> {
        self.parse(address).filter(|remote| remote.port() != 0 && !remote.ip().is_unspecified())
    }

    pub(super) fn format(&self, ip: IpAddr, port: u16) -> Multiaddr {
        [ip.into(), Protocol::Udp(port)].into_iter().chain(self.0.iter().cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUIC: Scheme = Scheme(&[Protocol::QuicV1]);
    const PEER: &str = "/p2p/12D3KooWDpJ7As7BWAwRMfu1VU2WCqNjvq387JEYKDBj4kx6nXTN";

    fn parse(text: &str) -> Option<SocketAddr> {
        QUIC.parse(&text.parse().unwrap())
    }

    #[test]
    fn an_address_reads_back_with_or_without_a_peer() {
        for socket in ["127.0.0.1:4001", "[::1]:0"] {
            let socket: SocketAddr = socket.parse().unwrap();
            let text = QUIC.format(socket.ip(), socket.port()).to_string();
            assert_eq!(parse(&text), Some(socket));
            assert_eq!(parse(&format!("{text}{PEER}")), Some(socket));
        }
    }

    #[test]
    fn other_addresses_are_left_to_other_transports() {
        for text in [
            "/ip4/127.0.0.1/udp/1",
            "/ip4/127.0.0.1/udp/1/quic",
            "/ip4/127.0.0.1/udp/1/udt",
            "/ip4/127.0.0.1/tcp/1/quic-v1",
            "/dns4/localhost/udp/1/quic-v1",
            "/ip4/127.0.0.1/udp/1/quic-v1/webtransport",
            &format!("/ip4/127.0.0.1/udp/1/quic-v1{PEER}/p2p-circuit"),
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn wildcards_are_not_remote_addresses() {
        for text in ["/ip4/0.0.0.0/udp/1/quic-v1", "/ip4/127.0.0.1/udp/0/quic-v1"] {
            assert_eq!(QUIC.parse_remote(&text.parse().unwrap()), None, "{text}");
        }
    }
}
