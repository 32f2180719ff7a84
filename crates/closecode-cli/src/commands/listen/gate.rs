//! Which established connections may stay.

use std::{
    net::{IpAddr, SocketAddr},
    str::FromStr,
    sync::Arc,
};

use closecode::CloseCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    features::LIBP2P,
    node::PeerId,
    transport::{Established, canonical},
};

#[derive(Clone, Copy, Debug)]
pub(super) enum Denied {
    /// An IP address, on one port or on all.
    Address {
        ip: IpAddr,
        port: Option<u16>,
    },
    Identity(PeerId),
}

impl Denied {
    pub(super) const FORMS: &str =
        if LIBP2P.is_built { "peer id, IP address or IP:PORT" } else { "IP address or IP:PORT" };

    fn matches(self, peer: SocketAddr, peer_id: Option<PeerId>) -> bool {
        match self {
            Self::Address { ip, port } => {
                ip == peer.ip() && port.is_none_or(|port| port == peer.port())
            }
            Self::Identity(id) => peer_id == Some(id),
        }
    }
}

impl FromStr for Denied {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(id) = text.parse() {
            return Ok(Self::Identity(id));
        }
        if let Ok(addr) = text.parse().map(canonical) {
            return Ok(Self::Address { ip: addr.ip(), port: Some(addr.port()) });
        }
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let ip: IpAddr = bare.parse().map_err(|_| match LIBP2P.is_built {
            true => "a peer is a libp2p peer id, an IP address or IP:PORT".to_owned(),
            false => LIBP2P.needed_for("a peer is an IP address or IP:PORT; a peer id"),
        })?;
        Ok(Self::Address { ip: ip.to_canonical(), port: None })
    }
}

pub(super) struct Gate {
    denied: Vec<Denied>,
    permits: Arc<Semaphore>,
}

impl Gate {
    pub(super) fn new(denied: Vec<Denied>, permits: usize) -> Self {
        Self { denied, permits: Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS))) }
    }

    /// A permit for this peer, or the code that turns it away.
    pub(super) fn admit(
        &self,
        established: &Established,
    ) -> Result<OwnedSemaphorePermit, CloseCode> {
        if self.denied.iter().any(|denied| denied.matches(established.peer, established.peer_id)) {
            return Err(CloseCode::GATED);
        }
        self.permits.clone().try_acquire_owned().map_err(|_| CloseCode::RESOURCE_ALLOCATION_FAILED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_narrows_the_rule_and_the_spelling_of_an_address_does_not() {
        for (rule, peer, expected) in [
            ("127.0.0.1", "127.0.0.1:5", true),
            ("127.0.0.1", "127.0.0.2:5", false),
            ("127.0.0.1:5", "127.0.0.1:5", true),
            ("127.0.0.1:5", "127.0.0.1:6", false),
            ("::ffff:127.0.0.1", "127.0.0.1:5", true),
            ("[::ffff:127.0.0.1]:5", "127.0.0.1:5", true),
            ("::1", "[::1]:5", true),
            ("[::1]", "[::1]:5", true),
            ("[::1]:6", "[::1]:5", false),
        ] {
            let denied: Denied = rule.parse().unwrap();
            assert_eq!(denied.matches(peer.parse().unwrap(), None), expected, "{rule} on {peer}");
        }
    }
}
