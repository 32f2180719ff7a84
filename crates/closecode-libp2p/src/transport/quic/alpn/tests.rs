use std::time::Instant;

use libp2p_identity::Keypair;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use quinn::{
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
    rustls::{Side, crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256, quic::Version},
};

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
    assert!((0..datagram.len()).all(|length| hellos.open(&mut &datagram[..length]).is_none()));
    for (index, bit) in (0..40).flat_map(|index| (0..8).map(move |bit| (index, bit))) {
        let mut altered = datagram.clone();
        altered[index] ^= 1 << bit;
        hellos.observe(REMOTE, &altered);
    }
    assert!(lock(&hellos.table).hellos.is_empty());
}

/// A valid Initial packet from the client with this number, that holds one byte and then padding.
fn initial(client: u64, padding: usize) -> Vec<u8> {
    let (id, suite) = (client.to_be_bytes(), TLS13_AES_128_GCM_SHA256.tls13().unwrap());
    let keys = suite.quic_suite().unwrap().keys(&id, Side::Client, Version::V1).local;
    let mut frames = [&[CRYPTO, 0, 1, 1][..], &vec![PADDING; padding]].concat();
    let length = 0x4000 | (1 + frames.len() + keys.packet.tag_len()) as u16;
    let mut header =
        [&[0xc0, 0, 0, 0, 1, 8][..], &id, &[0, 0], &length.to_be_bytes(), &[0]].concat();
    let tag = keys.packet.encrypt_in_place(0, &header, &mut frames).unwrap();
    frames.extend(tag.as_ref());
    let [first, .., number] = &mut header[..] else { unreachable!() };
    keys.header.encrypt_in_place(&frames[3..19], first, std::slice::from_mut(number)).unwrap();
    [header, frames].concat()
}

#[test]
fn a_datagram_buys_little_work_and_a_short_one_none() {
    let hellos = hellos();
    let remembered = || lock(&hellos.table).hellos.len();
    hellos.observe(REMOTE, &initial(0, 1100));
    assert_eq!(remembered(), 0);
    hellos.observe(REMOTE, &initial(0, 1200));
    assert_eq!(remembered(), 1);
    hellos.observe(REMOTE, &Vec::from_iter((1..1500).flat_map(|client| initial(client, 0))));
    assert_eq!(remembered(), 1 + MAX_PACKETS);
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
