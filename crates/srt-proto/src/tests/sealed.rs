use super::{
    encryption::{contains, meeting, secret},
    transfer::data_index,
};
use crate::{
    CloseNotice, CloseReason, Config, ConnectError, RejectCode, Sealing,
    packet::{
        Ack, DataHeader, Extension, Packet, Shutdown, encode_drop_request,
        handshake::{Handshake, HsExtension},
        nak,
    },
    seq::SeqSpace,
    sim::{PAYLOAD, Path, Sim, Source, ms},
};

fn sealed(config: Config) -> Sim {
    let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, secret(config));
    sim.run_for(ms(20));
    sim
}

/// Has the caller do something, and returns the first packet of that, which does not arrive.
fn intercept(sim: &mut Sim, deed: impl FnOnce(&mut Sim)) -> Vec<u8> {
    sim.caller.drop_if(|_| true);
    sim.caller.control_log.clear();
    deed(sim);
    sim.step();
    sim.caller.control_log[0].1.clone()
}

/// Whether the listener has a reason, how much user data waits, and what it has counted.
fn effects(sim: &mut Sim) -> (bool, usize, u64) {
    let user_data = std::iter::from_fn(|| sim.listener.conn_mut().receive_user_data()).count();
    (sim.listener.reasons().is_some(), user_data, sim.listener.stats().packets_unauthentic)
}

#[test]
fn it_is_used_if_both_ends_can_and_demanded_if_one_requires_it() {
    use Sealing::{Off, Preferred, Required};
    let cases = [
        (Preferred, Preferred, Ok(true)),
        (Required, Required, Ok(true)),
        (Off, Preferred, Ok(false)),
        (Preferred, Off, Ok(false)),
        (Off, Required, Err(ConnectError::Rejected(RejectCode::UNSECURE))),
        (Required, Off, Err(ConnectError::Incompatible(RejectCode::UNSECURE))),
    ];
    for (caller, listener, expected) in cases {
        let config = |sealing| secret(Config::stream()).with_sealing(sealing);
        let mut sim = meeting(config(caller), config(listener));
        assert_eq!(sim.handshake().map(|()| sim.caller.conn().is_sealed()), expected);
        if let Ok(is_sealed) = expected {
            sim.caller_closes(CloseNotice::user(4103));
            sim.listener_hears();
            assert_eq!(sim.listener.conn().close_record().unwrap().authenticated, is_sealed);
        }
    }
    let plain = Config::stream().with_sealing(Required);
    assert!(meeting(plain.clone(), plain).handshake().is_err());
}

#[test]
fn a_rendezvous_seals_too() {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), 0);
    let config =
        |id| secret(Config::stream()).with_sealing(Sealing::Required).with_stream_id(id).unwrap();
    sim.meet(config("one"), config("other"));
    (sim.caller.to_write, sim.listener.to_write) = (10_000, 10_000);
    sim.run_until(ms(2000), |sim| sim.caller.received + sim.listener.received == 20_000);
}

#[test]
fn an_altered_handshake_is_noticed() {
    let config = secret(Config::stream()).with_stream_id("camera 1").unwrap();
    let strip =
        |it: &mut Handshake| it.extensions.hs.as_mut().unwrap().flags &= !HsExtension::SEALS;
    let mut sim = meeting(config.clone().with_sealing(Sealing::Required), config.clone());
    sim.alter_request(strip);
    assert_eq!(sim.handshake(), Err(ConnectError::Incompatible(RejectCode::UNSECURE)));

    let bad_proof = Err(ConnectError::Incompatible(RejectCode::BADSECRET));
    let changes: [fn(&mut Handshake); 4] = [
        |it| it.extensions.stream_id = Some(crate::stream_id::StreamId::new(b"camera 2")),
        |it| it.extensions.hs.as_mut().unwrap().own_latency = 1,
        |it| it.initial_seq = Default::default(),
        |it| it.mss = 100,
    ];
    for change in changes {
        let mut sim = meeting(config.clone(), config.clone());
        sim.alter_request(change);
        assert_eq!(sim.handshake(), bad_proof);
    }
    let mut sim = Sim::answered_by(config, |it| it.extensions.seal.as_mut().unwrap().nonce[0] ^= 1);
    assert_eq!(sim.handshake(), bad_proof);
}

#[test]
fn a_caller_that_refuses_the_response_is_heard() {
    let config = secret(Config::stream());
    let mut sim = meeting(config.clone().with_min_peer_version(9, 0, 0), config);
    assert_eq!(sim.handshake(), Err(ConnectError::Incompatible(RejectCode::VERSION)));
    assert_eq!(sim.listener_hears(), Some(CloseReason::LATE));
}

#[test]
fn forged_shutdowns_and_user_data_change_nothing_and_are_counted() {
    let mut sim = sealed(Config::stream());
    let now = sim.now;
    let shutdown = Shutdown { code: 4103, message: b"go away", end: Default::default() };
    sim.listener.inject(now, |header, buf| shutdown.encode(header, buf));
    for forged in [
        Extension::UserData { kind: 1, body: b"tally" },
        Extension::Sealed(&[]),
        Extension::Sealed(&[0; 40]),
    ] {
        sim.listener.inject(now, |header, buf| forged.encode(header, buf));
    }
    assert_eq!(effects(&mut sim), (false, 0, 4));
    sim.caller.to_write = 100_000;
    sim.run_until(ms(500), |sim| sim.listener.received == 100_000);
}

#[test]
fn altered_reflected_and_replayed_ones_change_nothing_and_are_counted() {
    let tally: fn(&mut Sim) = |sim| sim.caller.conn_mut().send_user_data(1, b"tally").unwrap();
    let close: fn(&mut Sim) = |sim| sim.caller_aborts(CloseNotice::user(4103).with_message("bye"));
    for (deed, closes) in [(tally, false), (close, true)] {
        let mut sim = sealed(Config::stream());
        let (genuine, now) = (intercept(&mut sim, deed), sim.now);
        // A flip in the first word makes it a packet of another type.
        let bits = 32..8 * genuine.len();
        for bit in bits.clone() {
            let mut altered = genuine.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            sim.listener.conn_mut().handle_datagram(now, &altered);
        }
        let refused = bits.len() as u64;
        assert_eq!(effects(&mut sim), (false, 0, refused));

        sim.caller.conn_mut().handle_datagram(now, &genuine);
        assert_eq!(sim.caller.stats().packets_unauthentic, 1, "reflected");
        (0..3).for_each(|_| sim.listener.conn_mut().handle_datagram(now, &genuine));
        assert_eq!(effects(&mut sim), (closes, usize::from(!closes), refused + 2));

        let mut next = Sim::connected_with(Path::default(), 1, secret(Config::stream()));
        next.listener.conn_mut().handle_datagram(now, &genuine);
        assert_eq!(effects(&mut next), (false, 0, 1), "from another connection");
    }
}

#[test]
fn forgeries_keep_no_dead_connection_alive() {
    let mut sim = sealed(Config::stream());
    sim.caller.drop_if(|_| true);
    for _ in 0..51 {
        let now = sim.now;
        sim.listener.inject(now, |header, buf| Extension::Sealed(&[0; 40]).encode(header, buf));
        sim.run_for(ms(100));
    }
    let record = sim.listener.conn().close_record().unwrap();
    assert!(record.is_timeout() && !record.authenticated);
}

#[test]
fn no_other_forged_packet_ends_the_connection() {
    let mut sim = sealed(Config::live());
    let (now, far) = (sim.now, SeqSpace::new(Sim::INITIAL_SEQ).seq(100_000));
    sim.listener.inject(now, |header, buf| Ack { next: far, details: None }.encode(header, buf));
    sim.listener.inject(now, |header, buf| {
        nak::encode_header(header, buf);
        nak::encode_entry(far, far, buf);
    });
    sim.listener
        .inject(now, |it, buf| DataHeader::solo(0, 0).encode(it.destination, far, false, buf));
    assert_eq!(sim.listener.reasons(), None);
}

#[test]
fn a_replayed_key_announcement_or_a_forged_ack_or_drop_request_loses_nothing() {
    let mut sim = sealed(Config::message());
    let request = Handshake::parse(&sim.caller.control_log[1].1[16..]).unwrap();
    sim.caller.drop_first(2, |packet| data_index(packet).is_some_and(|index| index >= 3));
    sim.caller.source = Some(Source::new(5, ms(0)));
    sim.run_for(ms(15));

    let (now, [first, last, next]) =
        (sim.now, [3, 4, 5].map(|it| SeqSpace::new(Sim::INITIAL_SEQ).seq(it)));
    let replay = Extension::KmRequest(request.extensions.key_material.as_ref().unwrap());
    sim.listener.inject(now, |header, buf| replay.encode(header, buf));
    sim.listener.inject(now, |header, buf| encode_drop_request(header, first, last, buf));
    sim.caller.inject(now, |header, buf| Ack { next, details: None }.encode(header, buf));
    sim.caller_closes(CloseNotice::plain());
    assert_eq!(sim.listener_hears(), Some(CloseReason::API));
    assert_eq!((sim.played().len(), sim.listener.stats().packets_unauthentic), (5, 2));
}

#[test]
fn a_responder_takes_no_data_from_an_initiator_that_has_not_shown_its_keys() {
    let mut sim = Sim::answered_by(secret(Config::stream()), |it| it.extensions.seal = None);
    sim.caller.to_write = 10_000;
    sim.caller.reading = false;
    assert_eq!((sim.listener_hears(), sim.listener.received), (None, 0));

    let mut sim = meeting(secret(Config::stream()), secret(Config::stream()));
    sim.caller.drop_first(3, |packet| matches!(packet, Packet::Extension(_)));
    sim.caller.to_write = 10_000;
    sim.run_until(ms(1000), |sim| sim.listener.received == 10_000);
}

#[test]
fn a_handshake_that_is_ignored_leaves_the_stream_id_alone() {
    let config = secret(Config::stream()).with_stream_id("camera 1").unwrap();
    let forged = Handshake::parse(
        &sealed(Config::stream().with_stream_id("camera 2").unwrap()).caller.control_log[1].1[16..],
    );
    let mut sim = meeting(config.clone(), config);
    let (now, ip) = (sim.now, sim.caller.address.ip());
    sim.caller.inject(now, |header, buf| forged.unwrap().encode(header, ip, buf));
    sim.handshake().unwrap();
    assert_eq!(sim.listener.conn().stream_id(), Some("camera 1"));
}

#[test]
fn a_forgery_that_completes_a_rendezvous_is_not_delivered() {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), 0);
    sim.meet(secret(Config::stream()), secret(Config::stream()));
    for _ in 0..100 {
        let (now, forged) = (sim.now, Extension::UserData { kind: 1, body: b"tally" });
        for node in [&mut sim.caller, &mut sim.listener] {
            node.inject(now, |header, buf| forged.encode(header, buf));
            assert_eq!(node.conn_mut().receive_user_data(), None);
        }
        sim.run_for(ms(1));
    }
    assert!(sim.caller.conn().is_sealed() && sim.listener.conn().is_sealed());
}

#[test]
fn a_capture_holds_nothing_in_the_clear() {
    let mut sim = sealed(Config::stream());
    let limit = sim.caller.conn().max_user_data_len();
    assert_eq!(limit, PAYLOAD - 32);
    for len in (1..=9).chain([limit]) {
        for node in [&mut sim.caller, &mut sim.listener] {
            node.to_write = 100_000;
            node.conn_mut().send_user_data(0x6161_6161, &vec![b'a'; len]).unwrap();
        }
        sim.run_for(ms(11));
        for node in [&mut sim.caller, &mut sim.listener] {
            let received = node.conn_mut().receive_user_data().unwrap();
            assert_eq!((received.kind, received.data), (0x6161_6161, vec![b'a'; len]));
        }
    }
    sim.caller_closes(CloseNotice::user(0x6161_6161).with_message("aaaaaaaa"));
    assert_eq!(sim.listener_hears(), Some(CloseReason::new(0x6161_6161)));
    assert_eq!(sim.listener.conn().close_record().unwrap().message.as_deref(), Some("aaaaaaaa"));
    sim.run_until(ms(100), |sim| sim.caller.conn().is_drained());

    for (_, datagram) in sim.caller.control_log.iter().chain(&sim.listener.control_log) {
        assert!(!contains(datagram, b"aaaa") && datagram.len() <= 1500 - 28);
        assert!(!crate::seal::covers(&Packet::parse(datagram).unwrap()));
    }
}

#[test]
fn the_two_directions_share_no_keystream() {
    for (sealing, are_alike) in [(Sealing::Off, true), (Sealing::Preferred, false)] {
        let mut sim = sealed(Config::stream().with_sealing(sealing));
        for node in [&mut sim.caller, &mut sim.listener] {
            (node.to_write, node.logs_data) = (100, true);
        }
        sim.step();
        let [ours, theirs] =
            [&sim.caller, &sim.listener].map(|it| &it.control_log.last().unwrap().1);
        assert_eq!((ours.len(), ours[16..] == theirs[16..]), (116, are_alike));
    }
}
