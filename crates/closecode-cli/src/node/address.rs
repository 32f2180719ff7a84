//! The multiaddrs that a node can listen on and dial.

use std::{
    fmt, io, mem,
    net::{IpAddr, SocketAddr},
};

use libp2p::{Multiaddr, PeerId, multiaddr::Protocol};
use srt_socket::{HostPort, UrlError};

use crate::{
    address::Side,
    failure::Failure,
    transport::{Transport, canonical},
};

const FORMS: &str = "use /ip4/A/tcp/N, /ip4/A/udp/N/quic-v1, \
                     /ip4/A/udp/N/quic-v1/webtransport[/certhash/H...] or /ip4/A/udp/N/udt, where \
                     /ip6, /dns, /dns4 or /dns6 may stand for /ip4";

#[derive(Clone, Debug)]
pub(crate) struct NodeAddress {
    pub(super) transport: Transport,
    pub(super) peer_id: Option<PeerId>,
    whole: Multiaddr,
    host_port: HostPort,
}

impl NodeAddress {
    pub(crate) fn parse(text: &str, side: Side) -> Result<Self, Failure> {
        Self::from_text(text, side)
            .map_err(|problem| Failure::usage(format!("bad address '{text}': {problem}")))
    }

    pub(crate) fn transport(&self) -> Transport {
        self.transport
    }

    fn from_text(text: &str, side: Side) -> Result<Self, String> {
        let mut words: Vec<_> = text.trim_end_matches('/').split('/').collect();
        if let Some(word @ &mut "srt") = words.get_mut(5) {
            *word = "udt";
        }
        if let [.., "p2p", id] = words[..] {
            id.parse::<PeerId>().map_err(|_| format!("'{id}' is not a peer id"))?;
        }
        for pair in words.windows(2) {
            if let ["certhash", hash] = *pair {
                Protocol::from_str_parts(pair.iter().copied()).map_err(|_| {
                    format!("'{hash}' is not a certhash; copy the listener's whole address")
                })?;
            }
        }
        let whole: Multiaddr =
            words.join("/").parse().map_err(|error| format!("{error}; {FORMS}"))?;

        let (transport, port, peer_id) = after_host(&whole).ok_or(FORMS)?;
        let host_port: HostPort = match whole.iter().next() {
            Some(Protocol::Ip4(ip)) => format!("{ip}:{port}"),
            Some(Protocol::Ip6(ip)) => format!("[{ip}]:{port}"),
            Some(Protocol::Dns(name) | Protocol::Dns4(name) | Protocol::Dns6(name)) => {
                format!("{name}:{port}")
            }
            _ => return Err(FORMS.to_owned()),
        }
        .parse()
        .map_err(|error: UrlError| error.to_string())?;
        match side {
            Side::Dial => host_port.check_dialable().map_err(|error| error.to_string())?,
            Side::Listen if peer_id.is_some() => {
                return Err("a listener's identity comes from --key; leave out /p2p".to_owned());
            }
            Side::Listen => {}
        }
        Ok(Self { transport, peer_id, whole, host_port })
    }

    /// The socket addresses to try, in order. There is at least one.
    pub(super) async fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        let mut found = self.host_port.resolve().await?;
        match self.whole.iter().next() {
            Some(Protocol::Dns4(_)) => found.retain(SocketAddr::is_ipv4),
            Some(Protocol::Dns6(_)) => found.retain(SocketAddr::is_ipv6),
            _ => {}
        }
        if found.is_empty() {
            let problem = "the name has no address of that IP version";
            return Err(io::Error::new(io::ErrorKind::NotFound, problem));
        }
        Ok(found)
    }

    /// This address, with its host resolved to that of `socket`.
    pub(super) fn at(&self, socket: SocketAddr) -> Multiaddr {
        let mut parts: Vec<_> = self.whole.iter().collect();
        // An authority's certificate is for the name, which must therefore outlast its resolution.
        if let (
            Protocol::Dns(name) | Protocol::Dns4(name) | Protocol::Dns6(name),
            [_, _, _, Protocol::WebTransport] | [_, _, _, Protocol::WebTransport, Protocol::P2p(_)],
        ) = (mem::replace(&mut parts[0], socket.ip().into()), &parts[..])
            && name.parse::<IpAddr>().is_err()
        {
            parts.insert(3, Protocol::Sni(name));
        }
        parts.into_iter().collect()
    }
}

impl fmt::Display for NodeAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.whole.fmt(f)
    }
}

/// How events name one of the swarm's own addresses.
pub(super) fn locate(address: &Multiaddr) -> Option<(Transport, SocketAddr)> {
    let (transport, port, _) = after_host(address)?;
    let socket = match address.iter().next()? {
        Protocol::Ip4(ip) => (ip, port).into(),
        Protocol::Ip6(ip) => (ip, port).into(),
        _ => return None,
    };
    Some((transport, canonical(socket)))
}

/// Whether `address` has one of a bounded number of forms. A node lists two hashes.
pub(super) fn is_usual(address: &Multiaddr) -> bool {
    locate(address).is_some() && address.iter().filter(is_certhash).count() <= 2
}

fn is_certhash(part: &Protocol<'_>) -> bool {
    matches!(part, Protocol::Certhash(_))
}

fn after_host(address: &Multiaddr) -> Option<(Transport, u16, Option<PeerId>)> {
    let parts: Vec<_> = address.iter().skip(1).collect();
    let (parts, peer_id) = match &parts[..] {
        [rest @ .., Protocol::P2p(id)] => (rest, Some(*id)),
        all => (all, None),
    };
    match *parts {
        [Protocol::Tcp(port)] => Some((Transport::Yamux, port, peer_id)),
        [Protocol::Udp(port), Protocol::QuicV1] => Some((Transport::Quic, port, peer_id)),
        [Protocol::Udp(port), Protocol::Udt] => Some((Transport::Srt, port, peer_id)),
        [Protocol::Udp(port), Protocol::QuicV1, Protocol::WebTransport, ref hashes @ ..]
        | [
            Protocol::Udp(port),
            Protocol::QuicV1,
            Protocol::Sni(_),
            Protocol::WebTransport,
            ref hashes @ ..,
        ] if hashes.iter().all(is_certhash) => Some((Transport::WebTransport, port, peer_id)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: &str = "/certhash/uEiDDq4_xNyDorZBH3TlGazyJdOWSwvo4PUo5YHFMrvDE8g";

    #[test]
    fn a_name_is_kept_for_an_authoritys_certificate() {
        for (host, rest, resolved) in [
            ("/dns4/localhost", "/webtransport".to_owned(), "/sni/localhost"),
            (
                "/dns4/localhost",
                format!("/webtransport/p2p/{}", PeerId::random()),
                "/sni/localhost",
            ),
            ("/dns4/localhost", format!("/webtransport{HASH}"), ""),
            ("/dns4/localhost", "/sni/other/webtransport".to_owned(), ""),
            ("/dns4/localhost", String::new(), ""),
            ("/dns4/127.0.0.1", "/webtransport".to_owned(), ""),
        ] {
            let typed = format!("{host}/udp/1/quic-v1{rest}");
            let address = NodeAddress::from_text(&typed, Side::Dial).unwrap();
            let dialed = address.at(([127, 0, 0, 1], 1).into()).to_string();
            assert_eq!(dialed, format!("/ip4/127.0.0.1/udp/1/quic-v1{resolved}{rest}"));
        }
    }

    #[test]
    fn a_peer_cannot_make_new_forms_by_repeating_a_hash() {
        let with =
            |count| format!("/ip4/127.0.0.1/udp/1/quic-v1/webtransport{}", HASH.repeat(count));
        assert_eq!([2, 3].map(|count| is_usual(&with(count).parse().unwrap())), [true, false]);
    }
}
