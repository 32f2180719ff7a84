use super::{
    encryption::{meeting, secret},
    transfer::data_index,
};
use crate::{
    Cipher, Config, ConnectError, KeyLength, RejectCode, Sealing, SocketId,
    packet::PacketHeader,
    packet::{DataHeader, KeyParity, Packet, handshake::Handshake},
    seq::SeqNo,
    seq::SeqSpace,
    sim::{Path, Sim, Source, ms},
};

fn gcm(config: Config) -> Config {
    secret(config).with_cipher(Cipher::Gcm)
}

#[test]
fn a_listener_follows_the_caller_unless_it_insists() {
    let (ctr, gcm) = (Some(Cipher::Ctr), Some(Cipher::Gcm));
    for (caller, listener, agreed) in
        [(None, None, ctr), (gcm, None, gcm), (gcm, gcm, gcm), (gcm, ctr, None), (None, gcm, None)]
    {
        let with =
            |it: Option<Cipher>| it.into_iter().fold(secret(Config::live()), Config::with_cipher);
        let mut sim = meeting(with(caller), with(listener));
        let refusal = agreed.is_none().then_some(ConnectError::Rejected(RejectCode::CRYPTO));
        assert_eq!((sim.handshake().err(), sim.caller.stats().cipher), (refusal, agreed));
    }
}

#[test]
fn the_form_that_reuses_nonces_is_refused_in_both_roles() {
    let config = gcm(Config::live()).with_sealing(Sealing::Off).with_enforced_encryption(false);
    let outdate = |it: &mut Handshake| it.extensions.hs.as_mut().unwrap().srt_version = 0x01_05_03;

    let mut sim = Sim::answered_by(config.clone(), outdate);
    let error = sim.handshake().unwrap_err();
    assert_eq!(error, ConnectError::Incompatible(RejectCode::CRYPTO));
    assert!(error.to_string().contains("before 1.5.4, which reuses nonces"), "{error}");

    let mut sim = meeting(config.clone(), config);
    sim.alter_request(outdate);
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::CRYPTO)));
}

#[test]
fn a_flip_of_any_bit_counts_as_a_loss_and_is_repaired() {
    for length in [KeyLength::Aes128, KeyLength::Aes192, KeyLength::Aes256] {
        let config = gcm(Config::live()).with_key_length(length);
        let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, config);
        sim.run_for(ms(20));
        sim.caller.logs_data = true;
        sim.caller.source = Some(Source { len: 40, ..Source::new(3, ms(1)) });
        sim.caller.drop_first(1, |packet| data_index(packet) == Some(0));
        sim.step();

        let (now, original) = sim.caller.control_log.pop().unwrap();
        // The first bit makes it a control packet, the 38th is the retransmission flag, and the
        // endpoint checks the socket id.
        for bit in (1..8 * original.len()).filter(|bit| *bit != 37 && !(96..128).contains(bit)) {
            let mut altered = original.clone();
            altered[bit / 8] ^= 0x80 >> (bit % 8);
            sim.listener.conn_mut().handle_datagram(now, &altered);
        }
        let stats = sim.listener.stats();
        assert!(stats.packets_received == 0 && stats.packets_undecryptable > 8 * 56, "{stats:?}");

        sim.run_for(ms(200));
        assert_eq!((sim.played(), sim.listener.stats().naks_sent > 0), (vec![0, 1, 2], true));
    }
}

pub(super) fn forged_far_ahead(destination: SocketId, initial: SeqNo, buf: &mut Vec<u8>) {
    let data_header = DataHeader { key: Some(KeyParity::Even), ..DataHeader::solo(0, 0) };
    data_header.encode(destination, SeqSpace::new(initial).seq(100_000), false, buf);
    buf.extend([0; 100]);
}

#[test]
fn a_forged_packet_beyond_the_window_ends_nothing() {
    let mut sim =
        Sim::connected_with(Path::default(), 0, gcm(Config::live()).with_sealing(Sealing::Off));
    let forge =
        |to: PacketHeader, buf: &mut _| forged_far_ahead(to.destination, Sim::INITIAL_SEQ, buf);
    sim.listener.inject(sim.now, forge);
    assert_eq!(sim.listener.reasons(), None);
}

#[test]
fn without_a_seal_no_data_goes_under_the_key_that_both_ends_have() {
    let config = gcm(Config::live()).with_sealing(Sealing::Off);
    let mut sim = meeting(config.clone(), config);
    for node in [&mut sim.caller, &mut sim.listener] {
        (node.logs_data, node.source) = (true, Some(Source::new(100, ms(1))));
    }
    sim.run_for(ms(500));
    for node in [&sim.caller, &sim.listener] {
        let keys = node.control_log.iter().filter_map(|(_, it)| match Packet::parse(it) {
            Ok(Packet::Data(data)) => Some(data.header.key),
            _ => None,
        });
        assert_eq!((keys.collect(), node.played.len()), (vec![Some(KeyParity::Odd); 100], 100));
    }
}

#[test]
fn every_mode_stays_whole_under_corruption_and_key_changes() {
    for config in [Config::live(), Config::message(), Config::stream()] {
        let config = gcm(config).with_key_refresh(100, 40).unwrap().with_latency(ms(500)).unwrap();
        let path = Path { corruption: 0.05, spares_control: true, ..Path::with_rtt(ms(20)) };
        let mut sim = Sim::connected_with(path, 1, config);
        match sim.caller.conn().mode() {
            crate::Mode::Stream => sim.caller.to_write = 1316 * 8000,
            _ => sim.caller.source = Some(Source::new(8000, ms(1))),
        }
        sim.run_until(ms(10_000), |sim| sim.listener.received == 1316 * 8000);
        let stats = sim.listener.stats();
        assert!(stats.packets_undecryptable > 20 && stats.receive_key_changes > 1, "{stats:?}");
    }
}
