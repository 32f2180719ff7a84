use std::time::Instant;

use libp2p_identity::Keypair;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};

use super::*;

const REMOTE: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 1);

fn hellos() -> ClientHellos {
    let tls = libp2p_tls::make_server_config(&Keypair::generate_ed25519()).unwrap();
    ClientHellos::new(Arc::new(QuicServerConfig::try_from(tls).unwrap()))
}

/// The datagrams with which quinn starts a handshake. A long name makes them several.
fn first_flight(protocols: &[&str]) -> Vec<Vec<u8>> {
    let mut tls = libp2p_tls::make_client_config(&Keypair::generate_ed25519(), None).unwrap();
    let filler = vec![vec![b'x'; 255]; 8];
    tls.alpn_protocols = filler.into_iter().chain(protocols.iter().map(|&it| it.into())).collect();
    let config = quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).unwrap()));
    let mut endpoint = quinn_proto::Endpoint::new(Arc::default(), None, false, None);
    let now = Instant::now();
    let (_, mut connection) = endpoint.connect(now, config, REMOTE, "localhost").unwrap();
    let next = || {
        let mut datagram = Vec::new();
        connection.poll_transmit(now, 1, &mut datagram).map(|_| datagram)
    };
    std::iter::from_fn(next).collect()
}

fn last_from_remote(hellos: &ClientHellos) -> Option<Alpn> {
    match lock(&hellos.table).hellos.get(&(REMOTE, None))? {
        Hello::Complete(alpn) => Some(*alpn),
        Hello::Partial(_) => None,
    }
}

#[test]
fn the_first_known_protocol_is_read_once_every_packet_has_come_in_any_order() {
    for (offered, expected) in [
        (&["h3"][..], Alpn::H3),
        (&["libp2p", "h3"], Alpn::Libp2p),
        (&["h3", "libp2p"], Alpn::H3),
        (&[], Alpn::Libp2p),
    ] {
        let flight = first_flight(offered);
        assert!(flight.len() > 1);
        for late in 0..flight.len() {
            let hellos = hellos();
            let early = flight.iter().rev().filter(|datagram| **datagram != flight[late]);
            early.for_each(|datagram| hellos.observe(REMOTE, datagram));
            assert_eq!(last_from_remote(&hellos), None);
            hellos.observe(REMOTE, &flight[late]);
            assert_eq!(last_from_remote(&hellos), Some(expected));
        }
        let coalesced = hellos();
        coalesced.observe(REMOTE, &flight.concat());
        assert_eq!(last_from_remote(&coalesced), Some(expected));
    }
}

#[test]
fn a_cut_or_altered_datagram_is_ignored() {
    let (hellos, datagram) = (hellos(), first_flight(&["h3"]).remove(0));
    (0..datagram.len()).for_each(|length| hellos.observe(REMOTE, &datagram[..length]));
    for (index, bit) in (0..40).flat_map(|index| (0..8).map(move |bit| (index, bit))) {
        let mut altered = datagram.clone();
        altered[index] ^= 1 << bit;
        hellos.observe(REMOTE, &altered);
    }
    assert!(lock(&hellos.table).hellos.is_empty());
}

#[test]
fn only_so_many_clients_are_remembered() {
    let mut table = Table::default();
    for number in 0..3 * MAX_CLIENTS {
        table.add(REMOTE, ConnectionId::new(&number.to_be_bytes()), &[CRYPTO, 0, 1, 1]);
    }
    assert_eq!((table.hellos.len(), table.oldest_first.len()), (MAX_CLIENTS, MAX_CLIENTS));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_frames_panic_or_pass_the_limit(
        frames in vec((prop_oneof![0..50u32, 8100..8300u32, any::<u32>()], vec(any::<u8>(), 0..60)), 0..8),
        tail in vec(any::<u8>(), 0..12),
    ) {
        let mut packet = Vec::new();
        for (offset, data) in frames {
            packet.extend([PING, PADDING, CRYPTO]);
            VarInt::from_u32(offset).encode(&mut packet);
            packet.push(data.len() as u8);
            packet.extend(data);
        }
        let mut table = Table::default();
        table.add(REMOTE, ConnectionId::new(&[1]), &[&packet[..], &[CRYPTO], &tail].concat());
        for hello in table.hellos.values() {
            prop_assert!(!matches!(hello, Hello::Partial(bytes) if bytes.len() > MAX_CLIENT_HELLO));
        }
    }
}
