use super::handshake::is_handshake;
use crate::{
    Config, ConnectError, RejectCode,
    packet::handshake::{Handshake, HandshakeType},
    sim::{Path, Sim, Source, ms},
};

fn meeting(seed: u64, a: Config, b: Config) -> Sim {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), seed);
    sim.listener.endpoint.set_listening(false);
    sim.meet(a, b);
    sim
}

#[track_caller]
fn results(sim: &mut Sim) -> [Result<(), ConnectError>; 2] {
    let both = |sim: &Sim| {
        Some([sim.caller.conn().handshake_result()?, sim.listener.conn().handshake_result()?])
    };
    sim.run_until(ms(2000), |sim| both(sim).is_some());
    both(sim).unwrap()
}

#[test]
fn data_flows_both_ways_on_time_whichever_packets_are_lost() {
    for case in 0..64 {
        let config = Config::live().with_passphrase("0123456789").unwrap();
        let mut sim = meeting(case, config.clone(), config);
        for (node, lost) in [(&mut sim.caller, case % 8), (&mut sim.listener, case / 8)] {
            let mut count = 0;
            node.drop_if(move |packet| {
                count += u32::from(is_handshake(packet));
                is_handshake(packet) && count <= 3 && lost >> (count - 1) & 1 == 1
            });
        }
        assert_eq!(results(&mut sim), [Ok(()); 2], "case {case}");
        (sim.caller.source, sim.listener.source) =
            (Some(Source::new(50, ms(1))), Some(Source::new(50, ms(1))));
        sim.run_for(ms(300));
        assert_eq!((sim.caller.played.len(), sim.listener.played.len()), (50, 50), "case {case}");
        assert!(sim.delays().all(|delay| (ms(130)..=ms(131)).contains(&delay)), "case {case}");
    }
}

#[test]
fn a_mismatch_leaves_neither_end_waiting() {
    let secret = || Config::live().with_passphrase("0123456789").unwrap();
    let cases = [
        (secret(), Config::live(), RejectCode::UNSECURE),
        (secret().with_enforced_encryption(false), Config::live(), RejectCode::UNSECURE),
        (secret(), Config::live().with_enforced_encryption(false), RejectCode::UNSECURE),
        (secret(), Config::live().with_passphrase("9876543210").unwrap(), RejectCode::BADSECRET),
        (Config::stream(), Config::live(), RejectCode::MESSAGEAPI),
    ];
    for (a, b, code) in cases {
        // The seed picks the initiator.
        for seed in 0..6 {
            let results = results(&mut meeting(seed, a.clone(), b.clone()));
            let expected =
                [Err(ConnectError::Rejected(code)), Err(ConnectError::Incompatible(code))];
            assert!(expected.iter().all(|result| results.contains(result)), "{results:?}");
        }
    }
}

/// Plays a peer with this cookie and contest rule, and returns whether it and we want to initiate.
fn contest(cookie: impl Fn(i32) -> i32, initiates: fn(i32, i32) -> bool) -> (bool, bool) {
    let mut sim = meeting(0, Config::live(), Config::live());
    sim.listener.connection = None;
    sim.caller.drop_if(|_| true);
    let latest = |sim: &mut Sim| {
        sim.run_for(ms(1));
        Handshake::parse(&sim.caller.control_log.last().unwrap().1[16..]).unwrap()
    };
    let ours = latest(&mut sim);
    let theirs = cookie(ours.cookie as i32);
    let peer_initiates = initiates(theirs, ours.cookie as i32);

    // An initiator's offer is left out: whatever we think, we answer an offer.
    for kind in [HandshakeType::Waveahand, HandshakeType::Conclusion]
        .into_iter()
        .take(if peer_initiates { 1 } else { 2 })
    {
        let (packet, now, ip) = (
            Handshake { cookie: theirs as u32, ..ours.without_extensions(kind) },
            sim.now,
            sim.caller.address.ip(),
        );
        sim.caller.inject(now, |header, buf| packet.encode(header, ip, buf));
    }
    (peer_initiates, latest(&mut sim).extensions.hs.is_some())
}

#[test]
fn there_is_one_initiator_under_either_contest_rule() {
    let rules: [fn(i32, i32) -> bool; 2] =
        [|own, peer| own.wrapping_sub(peer) > 0, |own, peer| own > peer];
    for rule in rules {
        for offset in [-1, 1, i32::MAX - 1, i32::MAX, i32::MIN, i32::MIN + 1] {
            let (peer, we) = contest(|ours| ours.wrapping_add(offset), rule);
            assert_ne!(peer, we, "offset {offset}");
        }
        for cookie in [i32::MIN, -1_480_577_720, -1, 0, 811_599_203, i32::MAX] {
            let (peer, we) = contest(|_| cookie, rule);
            assert_ne!(peer, we, "cookie {cookie}");
        }
    }
}

#[test]
fn an_end_that_hears_its_own_wave_refuses() {
    let mut sim = meeting(0, Config::live(), Config::live());
    sim.run_for(ms(0));
    let (now, wave) = (sim.now, sim.caller.control_log[0].1.clone());
    sim.caller.conn_mut().handle_datagram(now, &wave);
    assert_eq!(sim.handshake(), Err(ConnectError::Incompatible(RejectCode::RDVCOOKIE)));
}

#[test]
fn an_end_that_stays_alone_gives_up_after_thirty_seconds() {
    let mut sim = meeting(0, Config::live(), Config::live());
    sim.listener.drop_if(|_| true);
    assert_eq!(sim.run_until(ms(31_000), |sim| sim.caller.conn().is_drained()).as_secs(), 30);
    assert_eq!(sim.handshake(), Err(ConnectError::TimedOut));
}

#[test]
fn the_waves_of_a_restarted_peer_do_not_keep_its_old_connection_alive() {
    let mut sim = meeting(0, Config::live(), Config::live());
    assert_eq!(results(&mut sim), [Ok(()); 2]);
    let restarted = sim.caller.endpoint.rendezvous(sim.now, sim.listener.address, Config::live());
    let old = std::mem::replace(&mut sim.caller.connection, restarted.ok()).unwrap();
    sim.caller.endpoint.remove(&old);
    sim.run_until(ms(5100), |sim| sim.listener.reasons().is_some());
}
