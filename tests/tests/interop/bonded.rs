//! A group between us and libsrt, with a relay on each link.

use std::net::SocketAddr;

use closecode_tests::{
    peer::Libsrt,
    relay::{Link, Relay},
};
use srt_socket::{Connection, GroupKind, LinkConfig, LinkInfo, LinkState, Listener};

use crate::{
    libsrt::{ANY_PORT, Role},
    setup::Setup,
    streams::Streams,
};

pub(crate) const BOTH_KINDS: [GroupKind; 2] = [GroupKind::Broadcast, GroupKind::Backup];
/// The tests know links by their weights, which both ends see.
pub(crate) const MAIN: u16 = 10;
pub(crate) const SPARE: u16 = 5;

/// Makes libsrt call as a group.
pub(crate) fn as_group(kind: GroupKind, setup: Setup) -> Setup {
    let kind = if kind == GroupKind::Broadcast { 1 } else { 2 };
    // A group is live in any case, and does not take the option that says so.
    Setup { options: setup.options.replace("transtype=0", &format!("group={kind}")), ..setup }
}

pub(crate) struct Bonded {
    pub(crate) streams: Streams,
    role: Role,
    listening_at: SocketAddr,
    relays: Vec<(u16, Relay)>,
    _listener: Option<Listener>,
}

impl Bonded {
    /// With the main link and the spare one, in the clear.
    pub(crate) async fn open(kind: GroupKind, role: Role) -> Self {
        let mut group = Self::with_one_link(Setup::new(Libsrt::Full), kind, role, MAIN).await;
        group.add_link(SPARE).await;
        group
    }

    pub(crate) async fn with_one_link(
        setup: Setup,
        kind: GroupKind,
        role: Role,
        weight: u16,
    ) -> Self {
        // By default a stall of 60 ms makes a link unstable, and libsrt ends one that is so often.
        let setup =
            if kind == GroupKind::Backup { setup.theirs("groupminstabletimeo=500") } else { setup };
        let (largest, relay_to) = (setup.largest, |to| Relay::start(to, Link::default()).unwrap());
        let (ours, mut peer, listening_at, relay, _listener) = if matches!(role, Role::Caller) {
            let (peer, address) = setup.clone().theirs("groupconnect=1").libsrt_listens().await;
            let relay = relay_to(address);
            let link = LinkConfig::new(relay.addr()).with_weight(weight);
            let ours = Connection::connect_group(kind, [link], setup.config).await.unwrap();
            (ours, peer, address, relay, None)
        } else {
            let config = setup.config.clone().with_groups(true).unwrap();
            let listener = Listener::bind(ANY_PORT, config).unwrap();
            let relay = relay_to(listener.local_addr());
            let setup = as_group(kind, setup).theirs(&format!("weight={weight}"));
            let peer = setup.libsrt_calls(relay.addr());
            (listener.accept().await.unwrap(), peer, listener.local_addr(), relay, Some(listener))
        };
        peer.expect("connected").await;
        assert_eq!(ours.group_kind(), Some(kind));
        let streams = Streams::new(ours, peer, largest);
        Self { streams, role, listening_at, relays: vec![(weight, relay)], _listener }
    }

    /// Returns once both ends have two links.
    pub(crate) async fn add_link(&mut self, weight: u16) {
        self.relays.push((weight, Relay::start(self.listening_at, Link::default()).unwrap()));
        if matches!(self.role, Role::Caller) {
            let link = LinkConfig::new(self.relay(weight).addr()).with_weight(weight);
            self.streams.ours.add_link(link).unwrap();
        }
        self.complete(weight).await;
    }

    /// Waits until both ends have two links. libsrt has to be told to call the one that it lacks.
    pub(crate) async fn complete(&mut self, weight: u16) {
        if matches!(self.role, Role::Listener) {
            let order = format!("link {} {weight}", self.relay(weight).addr().port());
            self.streams.peer.tell(&order).await;
        }
        self.our_link(weight, |it| matches!(it.state, LinkState::Active | LinkState::Standby))
            .await;
        assert_eq!(self.libsrts_weights(2).await, [SPARE, MAIN]);
    }

    pub(crate) fn relay(&self, weight: u16) -> &Relay {
        &self.relays.iter().find(|(it, _)| *it == weight).unwrap().1
    }

    /// Waits until a link of this weight meets the condition.
    pub(crate) async fn our_link(&self, weight: u16, meets: fn(&LinkInfo) -> bool) -> LinkInfo {
        let mut links = self.streams.ours.links();
        loop {
            if let Some(link) = links.iter().rfind(|link| link.weight == weight && meets(link)) {
                return link.clone();
            }
            links = self.streams.ours.links_changed(&links).await;
        }
    }

    /// Waits until libsrt has this many links. The lightest comes first.
    pub(crate) async fn libsrts_weights(&mut self, count: usize) -> Vec<u16> {
        let weights = self.streams.ask(&format!("links {count}"), "links").await;
        let mut weights: Vec<_> = weights.split(' ').map(|it| it.parse().unwrap()).collect();
        weights.sort_unstable();
        weights
    }
}
