//! Puts the certificates' hashes into the listeners' addresses, and tells the swarm when they change.

use std::{
    collections::VecDeque,
    task::{Context, Poll},
    time::Duration,
};

use libp2p_core::{
    Multiaddr,
    multiaddr::Protocol,
    transport::{ListenerId, TransportEvent},
};
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::{address::CertHash, certificates::Certificates};
use crate::{runtime, transport::udp::Event};

/// A timer does not follow the wall clock through a step or a suspend, so that is read anew.
const CLOCK_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Advertised {
    /// Without their hashes.
    addresses: Vec<(ListenerId, Multiaddr)>,
    hashes: Vec<CertHash>,
    /// Two for each address at most, since none is added while any waits.
    changes: VecDeque<Event>,
    timer: Option<Interval>,
}

impl Advertised {
    pub(super) fn poll_change(
        &mut self,
        certificates: &Certificates,
        cx: &mut Context<'_>,
    ) -> Poll<Event> {
        if self.changes.is_empty() && !self.addresses.is_empty() {
            let timer = self.timer.get_or_insert_with(|| {
                let mut timer = runtime::enter(|| interval(CLOCK_INTERVAL));
                timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
                timer
            });
            while timer.poll_tick(cx).is_ready() {}
            self.follow(certificates);
        }
        self.changes.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    /// The new address comes first, so that the node is never without one.
    fn follow(&mut self, certificates: &Certificates) {
        // Without a certificate, each handshake fails and says why.
        let Ok(current) = certificates.current() else { return };
        if current.advertised == self.hashes {
            return;
        }
        for &(listener_id, ref address) in &self.addresses {
            let [new, old] = [&current.advertised, &self.hashes].map(|it| with_hashes(address, it));
            self.changes.push_back(TransportEvent::NewAddress { listener_id, listen_addr: new });
            self.changes
                .push_back(TransportEvent::AddressExpired { listener_id, listen_addr: old });
        }
        self.hashes.clone_from(&current.advertised);
    }

    /// Takes each event of the ports.
    pub(super) fn add_hashes(&mut self, mut event: Event, certificates: &Certificates) -> Event {
        match &mut event {
            TransportEvent::NewAddress { listener_id, listen_addr } => {
                if self.addresses.is_empty() {
                    self.follow(certificates);
                }
                self.addresses.push((*listener_id, listen_addr.clone()));
                *listen_addr = with_hashes(listen_addr, &self.hashes);
            }
            TransportEvent::AddressExpired { listener_id, listen_addr } => {
                self.addresses.retain(|(id, address)| (id, address) != (listener_id, listen_addr));
                *listen_addr = with_hashes(listen_addr, &self.hashes);
            }
            TransportEvent::Incoming { local_addr, .. } => {
                *local_addr = with_hashes(local_addr, &self.hashes);
            }
            TransportEvent::ListenerClosed { listener_id, .. } => {
                self.addresses.retain(|(id, _)| id != listener_id);
            }
            TransportEvent::ListenerError { .. } => {}
        }
        event
    }
}

fn with_hashes(address: &Multiaddr, hashes: &[CertHash]) -> Multiaddr {
    address.iter().chain(hashes.iter().copied().map(Protocol::Certhash)).collect()
}
