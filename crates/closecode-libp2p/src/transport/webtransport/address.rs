//! Multiaddrs of the form `/ip4/A/udp/N/quic-v1[/sni/NAME]/webtransport[/certhash/H...][/p2p/ID]`.

use libp2p_core::{Multiaddr, multiaddr::Protocol, multihash::Multihash};

use crate::transport::udp::Scheme;

pub(super) const SCHEME: Scheme = Scheme(&[Protocol::QuicV1, Protocol::WebTransport]);
const SHA2_256: u64 = 0x12;

pub(super) type CertHash = Multihash<64>;

pub(super) fn hash_of(certificate: &[u8]) -> CertHash {
    let digest = ring::digest::digest(&ring::digest::SHA256, certificate);
    Multihash::wrap(SHA2_256, digest.as_ref()).expect("32 bytes fit in 64")
}

#[derive(Debug, PartialEq)]
pub(super) struct Address {
    /// Up to `/webtransport`, without the name.
    pub(super) bare: Multiaddr,
    pub(super) server_name: Option<String>,
    /// With none, the certificate is an authority's.
    pub(super) hashes: Vec<CertHash>,
}

impl Address {
    pub(super) fn parse(address: &Multiaddr) -> Option<Self> {
        let mut parts = address.iter().peekable();
        let mut bare = Multiaddr::from_iter(parts.by_ref().take(3));
        let server_name = match parts.next_if(|part| matches!(part, Protocol::Sni(_))) {
            Some(Protocol::Sni(name)) => Some(name.into_owned()),
            _ => None,
        };
        bare.push(parts.next()?);
        let mut hashes = Vec::new();
        while let Some(Protocol::Certhash(hash)) =
            parts.next_if(|part| matches!(part, Protocol::Certhash(_)))
        {
            hashes.push(hash);
        }
        let is_whole =
            matches!((parts.next(), parts.next()), (None | Some(Protocol::P2p(_)), None));
        (is_whole && SCHEME.parse(&bare).is_some()).then_some(Self { bare, server_name, hashes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "/ip4/127.0.0.1/udp/1/quic-v1";
    const PEER: &str = "/p2p/12D3KooWDpJ7As7BWAwRMfu1VU2WCqNjvq387JEYKDBj4kx6nXTN";

    fn parse(text: &str) -> Option<Address> {
        Address::parse(&text.parse().unwrap())
    }

    #[test]
    fn the_name_and_the_hashes_are_taken_out() {
        let hashes = [b"a", b"b"].map(|certificate| hash_of(certificate));
        let [first, second] = hashes.map(Protocol::Certhash);
        let expected = Address {
            bare: format!("{START}/webtransport").parse().unwrap(),
            server_name: Some("example.com".into()),
            hashes: hashes.into(),
        };
        let text = format!("{START}/sni/example.com/webtransport{first}{second}{PEER}");
        assert_eq!(parse(&text), Some(expected));
    }

    #[test]
    fn other_addresses_are_left_to_other_transports() {
        for text in [
            START,
            &format!("{START}{PEER}"),
            &format!("{START}/webtransport{PEER}/p2p-circuit"),
            "/dns4/localhost/udp/1/quic-v1/webtransport",
            "/ip4/127.0.0.1/udp/1/quic/webtransport",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
