//! Keeps the node's external WebTransport addresses in step with its certificates.
//!
//! The transport can renew only its listeners' addresses. Those that the application or AutoNAT has
//! confirmed would stop working, and the ones that peers observe have no hashes at all.

use std::{collections::VecDeque, convert::Infallible, iter};

use libp2p_core::{Multiaddr, multiaddr::Protocol};
use libp2p_swarm::{
    FromSwarm, ToSwarm,
    behaviour::{ExternalAddrConfirmed, ExternalAddrExpired},
};

use super::event::Event;
use crate::connection::is_relayed;

/// Peers cause them, and only a stuck connection handler lets them pile up.
const MAX_CANDIDATES: usize = 16;

#[derive(Default)]
pub(super) struct CertHashes {
    /// Those of the newest listening address.
    current: Vec<Protocol<'static>>,
    /// The external WebTransport addresses as others have confirmed them, and so may withdraw them.
    wanted: Vec<Multiaddr>,
    /// Those that the swarm has.
    external: Vec<Multiaddr>,
    /// The address of our last action, which the swarm reports to us too.
    echo: Option<Multiaddr>,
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
            FromSwarm::ExternalAddrConfirmed(ExternalAddrConfirmed { addr })
            | FromSwarm::ExternalAddrExpired(ExternalAddrExpired { addr })
                if !is_webtransport(addr) || self.echo.take_if(|echo| echo == *addr).is_some() => {}
            FromSwarm::ExternalAddrConfirmed(confirmed) => self.on_confirmed(confirmed.addr),
            FromSwarm::ExternalAddrExpired(expired) => self.on_expired(expired.addr),
            FromSwarm::NewExternalAddrCandidate(new) if self.candidates.len() < MAX_CANDIDATES => {
                self.candidates.extend(self.renewed(new.addr));
            }
            _ => {}
        }
    }

    fn on_confirmed(&mut self, address: &Multiaddr) {
        let bare = with_hashes(address, &[]);
        self.wanted.retain(|it| with_hashes(it, &[]) != bare);
        self.wanted.push(address.clone());
        if !self.external.contains(address) {
            self.external.push(address.clone());
        }
        self.may_be_outdated = true;
    }

    /// Other hashes do not count: an application may add the new address itself, and then remove the old.
    fn on_expired(&mut self, address: &Multiaddr) {
        let forms =
            |it: &Multiaddr| [it.clone(), with_hashes(it, &self.current), with_hashes(it, &[])];
        self.wanted.retain(|it| !forms(it).contains(address));
        self.external.retain(|it| it != address);
        self.may_be_outdated = true;
    }

    pub(super) fn next_action(&mut self) -> Option<ToSwarm<Event, Infallible>> {
        if self.may_be_outdated && !self.current.is_empty() {
            let due = Vec::from_iter(self.wanted.iter().map(|it| with_hashes(it, &self.current)));
            // The new address comes first, so that the node is never without one.
            if let Some(new) = due.iter().find(|it| !self.external.contains(it)) {
                self.external.push(new.clone());
                return Some(ToSwarm::ExternalAddrConfirmed(self.echo.insert(new.clone()).clone()));
            }
            if let Some(old) = self.external.iter().position(|it| !due.contains(it)) {
                let old = self.external.swap_remove(old);
                return Some(ToSwarm::ExternalAddrExpired(self.echo.insert(old).clone()));
            }
        }
        self.may_be_outdated = false;
        self.candidates.pop_front().map(ToSwarm::NewExternalAddrCandidate)
    }

    /// The address with the current hashes, if it needs them and has others or none.
    fn renewed(&self, address: &Multiaddr) -> Option<Multiaddr> {
        let needs_hashes = !self.current.is_empty() && is_webtransport(address);
        needs_hashes.then(|| with_hashes(address, &self.current)).filter(|it| it != address)
    }
}

fn with_hashes(address: &Multiaddr, hashes: &[Protocol<'_>]) -> Multiaddr {
    let parts = address.iter().filter(|part| !is_hash(part)).flat_map(|part| {
        let hashes = if part == Protocol::WebTransport { hashes } else { &[] };
        iter::once(part).chain(hashes.iter().cloned())
    });
    parts.collect()
}

/// A relayed address has the relay's hashes.
fn is_webtransport(address: &Multiaddr) -> bool {
    address.iter().any(|part| part == Protocol::WebTransport) && !is_relayed(address)
}

fn is_hash(part: &Protocol<'_>) -> bool {
    matches!(part, Protocol::Certhash(_))
}
