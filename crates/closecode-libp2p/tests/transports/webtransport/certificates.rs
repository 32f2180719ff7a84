use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use closecode_libp2p::webtransport::{
    self, Config,
    rustls::{
        RootCertStore,
        crypto::aws_lc_rs::default_provider,
        pki_types::{PrivateKeyDer, UnixTime},
        sign::{CertifiedKey, SingleCertAndKey},
        time_provider::TimeProvider,
    },
};
use libp2p::{Transport, core::transport::ListenerId, identity::Keypair, swarm::dummy};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use super::*;
use crate::{
    node::{Make, Node, in_time},
    support::socket_address,
};

const HOUR: u64 = 60 * 60;
const PERIOD: u64 = 13 * 24 * HOUR;

#[derive(Debug)]
struct Clock(AtomicU64);

impl Clock {
    fn at(seconds: u64) -> Arc<Self> {
        Arc::new(Self(seconds.into()))
    }

    fn advance(&self, seconds: u64) {
        self.0.fetch_add(seconds, Ordering::Relaxed);
    }

    fn config(self: &Arc<Self>) -> Config {
        Config::default().with_time_provider(self.clone())
    }
}

impl TimeProvider for Clock {
    fn current_time(&self) -> Option<UnixTime> {
        Some(UnixTime::since_unix_epoch(Duration::from_secs(self.0.load(Ordering::Relaxed))))
    }
}

const NOW: u64 = 1_800_000_000;

fn key(seed: u8) -> Keypair {
    Keypair::ed25519_from_bytes([seed; 32]).unwrap()
}

fn node(key: Keypair, config: Config) -> Bare {
    Node::start_as(key, Make::WebTransport(Box::new(config)), |_, _| dummy::Behaviour)
}

#[tokio::test]
async fn a_node_crosses_two_changes_and_an_address_from_before_each_still_connects() {
    let clock = Clock::at(NOW);
    let (mut server, mut client) = (node(key(1), clock.config()), node(key(2), clock.config()));
    let first = server.listen(WT.any_port()).await;
    connect(&mut client, &first, &mut server).await;

    let mut old = first.clone();
    for _ in 0..2 {
        clock.advance(PERIOD);
        connect(&mut client, &old, &mut server).await;
        let new = server.until(|event| match event {
            SwarmEvent::NewListenAddr { address, .. } => Some(address.clone()),
            SwarmEvent::ExpiredListenAddr { .. } => panic!("the node had no address for a moment"),
            _ => None,
        });
        let new = new.await;
        let has_expired = |event: &_| matches!(event, SwarmEvent::ExpiredListenAddr { address, .. } if *address == old);
        server.take(has_expired).await;
        assert_eq!(
            server.with(|swarm| Vec::from_iter(swarm.listeners().cloned())).await,
            std::slice::from_ref(&new)
        );
        assert_eq!((hashes(&new).len(), &hashes(&new)[0]), (2, &hashes(&old)[1]));
        connect(&mut client, &new, &mut server).await;
        old = new;
    }

    let outdated = refusal(&mut client, &first).await;
    assert!(
        outdated.to_string().contains("certhashes, which are wrong or have expired"),
        "{outdated}"
    );
    assert_hears_a_close(&mut client, &mut server, 5).await;
}

#[tokio::test]
async fn external_addresses_get_the_current_hashes_and_a_relays_keeps_its_own() {
    let (clock, mut relay) = (Clock::at(NOW), Bare::ours());
    let mut server = node(key(1), clock.config());
    let public: Multiaddr = "/dns4/node.test/udp/443/quic-v1/webtransport".parse().unwrap();
    let relayed = relay.listen(WT.any_port()).await.with_p2p(relay.id).unwrap();
    let relayed = relayed.with(Protocol::P2pCircuit);
    for address in [public.clone(), relayed.clone()] {
        server.with(|swarm| swarm.add_external_address(address)).await;
    }
    server.with(|swarm| swarm.listen_on(WT.any_port())).await.unwrap();

    let mut old = public.clone();
    for _ in 0..3 {
        let listening = server.until(|event| match event {
            SwarmEvent::NewListenAddr { address, .. } => Some(hashes(address)),
            _ => None,
        });
        let new: Multiaddr = public.iter().chain(listening.await).collect();
        server
            .take(|it| matches!(it, SwarmEvent::ExternalAddrExpired { address } if *address == old))
            .await;
        let external = server.with(|swarm| HashSet::from_iter(swarm.external_addresses().cloned()));
        assert_eq!(external.await, HashSet::from([new.clone(), relayed.clone()]));
        old = new;
        clock.advance(PERIOD);
        // Any poll of the swarm will do, in place of the minute's timer.
        server.with(|_| ()).await;
    }
}

async fn expired_external(server: &mut Bare) -> Multiaddr {
    let expired = server.until(|event| match event {
        SwarmEvent::ExternalAddrExpired { address } => Some(address.clone()),
        _ => None,
    });
    expired.await
}

#[tokio::test]
async fn an_external_address_can_be_removed_as_it_was_added() {
    let mut server = node(key(1), Clock::at(NOW + PERIOD).config());
    let public: Multiaddr = "/dns4/node.test/udp/443/quic-v1/webtransport".parse().unwrap();
    let with_hashes_of = |address| Multiaddr::from_iter(public.iter().chain(hashes(&address)));
    let current = with_hashes_of(server.listen(WT.any_port()).await);
    // As AutoNAT has confirmed it before a change.
    let old = with_hashes_of(node(key(1), Clock::at(NOW).config()).listen(WT.any_port()).await);
    for address in [public.clone(), old] {
        let added = address.clone();
        server.with(|swarm| swarm.add_external_address(added)).await;
        assert_eq!(expired_external(&mut server).await, address);
        server.with(move |swarm| swarm.remove_external_address(&address)).await;
        assert_eq!(expired_external(&mut server).await, current);
        assert_eq!(server.with(|swarm| swarm.external_addresses().count()).await, 0);
    }
}

#[tokio::test]
async fn an_application_may_renew_an_external_address_itself_in_either_order() {
    let clock = Clock::at(NOW);
    let mut server = node(key(1), clock.config());
    let mut old = server.listen(WT.any_port()).await;
    let first = old.clone();
    server.with(move |swarm| swarm.add_external_address(first)).await;
    for adds_first in [true, false] {
        clock.advance(PERIOD);
        server.with(|_| ()).await;
        let new = server.until(|event| match event {
            SwarmEvent::ExternalAddrConfirmed { address } => Some(address.clone()),
            _ => None,
        });
        let new = new.await;
        let (added, removed) = (new.clone(), std::mem::replace(&mut old, new));
        let renewal = server.with(move |swarm| {
            if !adds_first {
                swarm.remove_external_address(&removed);
            }
            swarm.add_external_address(added);
            swarm.remove_external_address(&removed);
        });
        renewal.await;
        // So that the swarm has been polled.
        connect(&mut node(key(2), clock.config()), &old, &mut server).await;
        let external = server.with(|swarm| Vec::from_iter(swarm.external_addresses().cloned()));
        assert_eq!(external.await, [old.clone()]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_node_notices_the_change_within_a_minute() {
    let clock = Clock::at(NOW);
    let mut transport = webtransport::Transport::with_config(&key(1), clock.config()).boxed();
    transport.listen_on(ListenerId::next(), WT.any_port()).unwrap();
    let mut next = async || futures::StreamExt::next(&mut transport).await.unwrap();
    let (old, start) = (next().await.into_new_address().unwrap(), tokio::time::Instant::now());
    let (new, ()) = tokio::join!(biased; next(), async { clock.advance(PERIOD) });
    assert_ne!(new.into_new_address().unwrap(), old);
    assert!(start.elapsed() <= Duration::from_secs(60));
}

/// Another hash would be another address for every node that upgrades.
#[tokio::test]
async fn the_address_depends_only_on_the_identity_and_the_time() {
    let start = async |seed, address| {
        let mut server = node(key(seed), Clock::at(NOW).config());
        let address = server.listen(address).await;
        server.stop().await;
        address
    };
    let first = start(1, WT.any_port()).await;
    assert_eq!(
        Multiaddr::from_iter(hashes(&first)).to_string(),
        "/certhash/uEiBpfPbOEVu5JeSWEnPIB8opP1Cm30_X-iRsI_A-f9PlEQ\
         /certhash/uEiC4ZFRbhkPq9tyclYq4ll1dbjXaUnsnbTh1Epsa9YiCQQ"
    );
    // Another test may have the port by now.
    let again = first.replace(1, |_| Some(Protocol::Udp(0))).unwrap();
    assert_eq!(hashes(&start(1, again).await), hashes(&first));
    assert!(hashes(&start(2, WT.any_port()).await).iter().all(|it| !hashes(&first).contains(it)));
}

#[tokio::test]
async fn a_clock_may_be_eleven_hours_off_at_any_time_and_one_that_is_far_off_is_named() {
    // Finds the second at which this identity's certificate changes.
    let clock = Clock::at(NOW);
    let mut server = node(key(1), clock.config());
    let address_at = async |server: &mut Bare, time| {
        clock.0.store(time, Ordering::Relaxed);
        let (id, address) = server.listener(WT.any_port()).await;
        server.with(move |swarm| swarm.remove_listener(id)).await;
        hashes(&address)
    };
    let (at_first, mut before, mut after) = (address_at(&mut server, NOW).await, NOW, NOW + PERIOD);
    while after - before > 1 {
        let middle = before.midpoint(after);
        let is_same = address_at(&mut server, middle).await == at_first;
        *if is_same { &mut before } else { &mut after } = middle;
    }

    for (time, just_within, beyond) in [
        (before, before + 11 * HOUR, before + 12 * HOUR),
        (after, after - 11 * HOUR, after - 12 * HOUR),
    ] {
        clock.0.store(time, Ordering::Relaxed);
        let address = server.listen(WT.any_port()).await;
        connect(&mut node(key(2), Clock::at(just_within).config()), &address, &mut server).await;
        let info = refusal(&mut node(key(3), Clock::at(beyond).config()), &address).await;
        assert!(info.to_string().contains("has expired or is not valid yet"), "{info}");
    }
}

#[tokio::test]
async fn a_clock_beyond_any_date_fails_the_listener() {
    let server = node(key(1), Clock::at(u64::MAX).config());
    let error = in_time(server.with(|swarm| swarm.listen_on(WT.any_port()))).await.unwrap_err();
    assert!(format!("{error:?}").contains("the clock is too far ahead"), "{error:?}");
}

#[tokio::test]
async fn a_certificate_from_an_authority_needs_no_hash() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let (own_key, params) =
        (KeyPair::generate().unwrap(), CertificateParams::new(["node.test".into()]));
    let chain = vec![params.unwrap().signed_by(&own_key, &authority).unwrap().into()];
    let own_key = PrivateKeyDer::try_from(own_key.serialize_der()).unwrap();
    let certified = CertifiedKey::from_der(chain, own_key, &default_provider()).unwrap();
    let config = Config::default().with_certificate(Arc::new(SingleCertAndKey::from(certified)));
    let mut server = node(key(1), config);
    let address = server.listen(WT.any_port()).await;
    assert_eq!(address, without_hashes(&address));

    let port = socket_address(&address).port();
    let named = |name: &str| {
        let quic = Wire::Quic.address("127.0.0.1", port);
        quic.with(Protocol::Sni(name.to_owned().into())).with(Protocol::WebTransport)
    };
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let mut client = node(key(2), Config::default().with_root_certificates(roots));
    connect(&mut client, &named("node.test"), &mut server).await;
    assert_hears_a_close(&mut client, &mut server, 1).await;

    for wrong in [named("other.test"), address] {
        assert!(refusal(&mut client, &wrong).await.to_string().contains("not trusted"));
    }
    let untrusting = refusal(&mut Bare::ours(), &named("node.test")).await;
    assert!(untrusting.to_string().contains("not from a trusted authority"), "{untrusting}");
    let mut careful = Bare::ours();
    careful.dial(named("node.test@elsewhere\u{1b}")).await;
    assert!(
        careful.dial_error().await.contains(r#""node.test@elsewhere\u{1b}", is not a host name"#)
    );
}
