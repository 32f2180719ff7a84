//! Keeps the node's external WebTransport addresses in step with its certificates.
//!
//! The transport can renew only its listeners' addresses. Those that the application or AutoNAT has
//! confirmed would stop working, and the ones that peers observe have no hashes at all.

use std::{collections::VecDeque, convert::Infallible};

use libp2p_core::{Multiaddr, multiaddr::Protocol};
use libp2p_swarm::{FromSwarm, ToSwarm};

use super::event::Event;
use crate::connection::is_relayed;

/// Peers cause them, and only a stuck connection handler lets them pile up.
const MAX_CANDIDATES: usize = 16;

#[derive(Default)]
pub(super) struct CertHashes {
    /// Those of the newest listening address.
    current: Vec<Protocol<'static>>,
    /// The swarm's that are for WebTransport.
    external: Vec<Multiaddr>,
    replaced: Option<Multiaddr>,
    candidates: VecDeque<Multiaddr>,
    may_be_outdated: bool,
}

impl CertHashes {
    pub(super) fn on_swarm_event(&mut self, event: &FromSwarm<'_>) {
        match event {
            FromSwarm::NewListenAddr(new) if is_webtransport(new.addr) => {
                self.current = new.addr.iter().filter(is_hash).map(Protocol::acquire).collect();
                self.may_be_outdated = true;
            }
            FromSwarm::ExternalAddrConfirmed(confirmed)
                if is_webtransport(confirmed.addr) && !self.external.contains(confirmed.addr) =>
            {
                self.external.push(confirmed.addr.clone());
                self.may_be_outdated = true;
            }
            FromSwarm::ExternalAddrExpired(expired) => {
                self.external.retain(|it| it != expired.addr)
            }
            FromSwarm::NewExternalAddrCandidate(new) if self.candidates.len() < MAX_CANDIDATES => {
                self.candidates.extend(self.renewed(new.addr));
            }
            _ => {}
        }
    }

    pub(super) fn next_action(&mut self) -> Option<ToSwarm<Event, Infallible>> {
        if let Some(replaced) = self.replaced.take() {
            return Some(ToSwarm::ExternalAddrExpired(replaced));
        }
        if self.may_be_outdated {
            let renew = |(index, address)| Some((index, self.renewed(address)?));
            if let Some((index, renewed)) = self.external.iter().enumerate().find_map(renew) {
                self.replaced = Some(self.external.swap_remove(index));
                return Some(ToSwarm::ExternalAddrConfirmed(renewed));
            }
            self.may_be_outdated = false;
        }
        self.candidates.pop_front().map(ToSwarm::NewExternalAddrCandidate)
    }

    /// The address with the current hashes, if it needs them and has others or none.
    fn renewed(&self, address: &Multiaddr) -> Option<Multiaddr> {
        if self.current.is_empty() || !is_webtransport(address) {
            return None;
        }
        let mut renewed = Multiaddr::empty();
        for part in address.iter().filter(|part| !is_hash(part)) {
            let hashes = if part == Protocol::WebTransport { &self.current[..] } else { &[] };
            renewed.push(part);
            hashes.iter().for_each(|hash| renewed.push(hash.clone()));
        }
        Some(renewed).filter(|renewed| renewed != address)
    }
}

/// A relayed address has the relay's hashes.
fn is_webtransport(address: &Multiaddr) -> bool {
    address.iter().any(|part| part == Protocol::WebTransport) && !is_relayed(address)
}

fn is_hash(part: &Protocol<'_>) -> bool {
    matches!(part, Protocol::Certhash(_))
}
