use crate::{
    CloseNotice, Config, ConnectError, KeyLength, KeyState, RejectCode, Sealing, TransferError,
    packet::{DataHeader, Extension, KeyParity, Packet},
    seq::SeqSpace,
    sim::{Path, Sim, Source, ms},
};

const PASSPHRASE: &str = "correct horse";

pub(super) fn secret(config: Config) -> Config {
    config.with_passphrase(PASSPHRASE).unwrap()
}

pub(super) fn meeting(caller: Config, listener: Config) -> Sim {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), 0);
    sim.listener.endpoint.advertise(&listener);
    sim.verdict = Ok(listener);
    sim.call(caller);
    sim
}

pub(super) fn is_announcement(packet: &Packet<'_>) -> bool {
    matches!(packet, Packet::Extension(Extension::KmRequest(_)))
}

pub(super) fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    haystack.windows(needle.len()).any(|window| window == needle)
}

#[test]
fn the_longer_key_length_wins() {
    let with = |length: Option<KeyLength>| {
        length.into_iter().fold(secret(Config::stream()), Config::with_key_length)
    };
    let (aes128, aes192, aes256) =
        (Some(KeyLength::Aes128), Some(KeyLength::Aes192), Some(KeyLength::Aes256));
    for (caller, listener, agreed) in [
        (None, None, aes128),
        (None, aes256, aes256),
        (aes192, None, aes192),
        (aes128, aes256, aes256),
        (aes256, aes192, aes256),
    ] {
        let mut sim = meeting(with(caller), with(listener));
        (sim.caller.to_write, sim.listener.to_write) = (100_001, 100_001);
        sim.run_until(ms(1000), |sim| sim.caller.received + sim.listener.received == 200_002);
        for stats in [sim.caller.stats(), sim.listener.stats()] {
            assert_eq!(
                (stats.key_length, stats.send_key_state, stats.receive_key_state),
                (agreed, KeyState::Secured, KeyState::Secured)
            );
        }
    }
}

#[test]
fn a_wrong_a_missing_and_then_the_right_passphrase_on_one_listener() {
    let mut sim =
        meeting(Config::live().with_passphrase("another phrase").unwrap(), secret(Config::live()));
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::BADSECRET)));
    sim.call(Config::live());
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::UNSECURE)));
    sim.call(secret(Config::live()));
    assert_eq!(sim.handshake(), Ok(()));
}

#[test]
fn either_end_can_enforce_encryption() {
    let lax = |passphrase: Option<&str>| {
        passphrase.into_iter().fold(Config::live().with_enforced_encryption(false), |it, text| {
            it.with_passphrase(text).unwrap()
        })
    };
    let cases = [
        (Some(PASSPHRASE), None, RejectCode::UNSECURE, [KeyState::NoSecret, KeyState::Unsecured]),
        (None, Some(PASSPHRASE), RejectCode::UNSECURE, [KeyState::Unsecured, KeyState::NoSecret]),
        (Some(PASSPHRASE), Some("another phrase"), RejectCode::BADSECRET, [KeyState::BadSecret; 2]),
    ];
    for (caller, listener, code, [upstream, downstream]) in cases {
        let (caller, listener) = (lax(caller), lax(listener));
        let strict = |config: &Config| config.clone().with_enforced_encryption(true);
        assert_eq!(
            meeting(caller.clone(), strict(&listener)).handshake(),
            Err(ConnectError::Rejected(code))
        );
        assert_eq!(
            meeting(strict(&caller), listener.clone()).handshake(),
            Err(ConnectError::Incompatible(code))
        );

        let mut sim = meeting(caller, listener);
        sim.handshake().unwrap();
        (sim.caller.source, sim.listener.source) =
            (Some(Source::new(10, ms(1))), Some(Source::new(10, ms(1))));
        sim.run_for(ms(500));
        for (sender, receiver, state) in
            [(&sim.caller, &sim.listener, upstream), (&sim.listener, &sim.caller, downstream)]
        {
            assert_eq!(
                (sender.stats().send_key_state, receiver.stats().receive_key_state),
                (state, state)
            );
            let readable = if state == KeyState::Unsecured { 10 } else { 0 };
            assert_eq!(
                (receiver.played.len() as u64, receiver.stats().packets_undecryptable),
                (readable, 10 - readable)
            );
        }
    }
}

#[test]
fn a_transfer_that_could_not_be_decrypted_never_looks_complete() {
    for config in [Config::stream(), Config::message(), Config::live()] {
        let lax = config.with_enforced_encryption(false);
        let mut sim = meeting(secret(lax.clone()), lax);
        sim.caller.to_write = 10_000;
        sim.handshake().unwrap();
        sim.caller_closes(CloseNotice::plain());
        sim.listener_hears();
        assert!(matches!(
            (sim.listener.received, sim.listener.read_end),
            (0, Some(Err(TransferError::Truncated(_))))
        ));
    }
}

#[test]
fn every_message_is_intact_across_key_changes_in_both_directions() {
    for (seed, (packets, ahead)) in [(1024, 128), (64, 0), (2, 1)].into_iter().enumerate() {
        let config = secret(Config::live())
            .with_latency(ms(500))
            .unwrap()
            .with_key_refresh(packets, ahead)
            .unwrap();
        let mut sim = Sim::connected_with(
            Path { loss: 0.01, jitter: ms(3), ..Path::with_rtt(ms(50)) },
            seed as u64,
            config,
        );
        (sim.caller.source, sim.listener.source) =
            (Some(Source::new(10_000, ms(1))), Some(Source::new(10_000, ms(1))));
        sim.run_for(ms(11_000));
        for (sender, receiver) in [(&sim.caller, &sim.listener), (&sim.listener, &sim.caller)] {
            assert_eq!(
                (receiver.played.len(), receiver.stats().packets_undecryptable),
                (10_000, 0)
            );
            assert!(sender.stats().send_key_changes >= 9);
            assert_eq!(sender.stats().send_key_changes, receiver.stats().receive_key_changes);
        }
    }
}

#[test]
fn the_key_does_not_change_until_its_announcement_is_answered() {
    let config =
        secret(Config::live()).with_sealing(Sealing::Off).with_key_refresh(100, 10).unwrap();
    let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, config);
    sim.caller.drop_if(is_announcement);
    sim.caller.source = Some(Source::new(2000, ms(1)));
    sim.run_for(ms(1000));
    assert_eq!(sim.caller.stats().send_key_changes, 0);

    sim.caller.drop_if(|_| false);
    sim.run_for(ms(1500));
    assert!(sim.caller.stats().send_key_changes >= 9 && sim.played().len() == 2000);
}

/// libsrt changes keys whether or not it was answered. A forged answer makes our sender do the same.
#[test]
fn packets_under_a_key_that_never_came_are_not_delivered_as_noise() {
    let config =
        secret(Config::live()).with_sealing(Sealing::Off).with_key_refresh(200, 100).unwrap();
    let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, config);
    sim.caller.source = Some(Source::new(550, ms(1)));
    sim.run_for(ms(250));
    sim.caller.drop_if(is_announcement);
    sim.run_for(ms(100));
    let log = &sim.caller.control_log;
    let announcement =
        log.iter().rfind(|(_, it)| is_announcement(&Packet::parse(it).unwrap())).unwrap().1.clone();
    let now = sim.now;
    sim.caller
        .inject(now, |header, buf| Extension::KmResponse(&announcement[16..]).encode(header, buf));
    sim.run_for(ms(100));
    let stats = sim.listener.stats();
    assert!(stats.packets_undecryptable > 0 && stats.receive_key_state == KeyState::Securing);

    let now = sim.now;
    sim.listener.conn_mut().handle_datagram(now, &announcement);
    sim.run_for(ms(1000));
    assert_eq!(
        (sim.played().len(), sim.listener.stats().receive_key_state),
        (550, KeyState::Secured)
    );
}

#[test]
fn nothing_goes_out_in_the_clear_unless_the_application_allows_it() {
    for allowed in [false, true] {
        let mut sim = Sim::connected_with(
            Path::with_rtt(ms(20)),
            0,
            secret(Config::stream()).with_sealing(Sealing::Off).with_cleartext_control(allowed),
        );
        (sim.caller.logs_data, sim.listener.reading) = (true, false);
        let now = sim.now;
        sim.caller.conn_mut().write(now, b"the payload").unwrap();
        assert_eq!(sim.caller.conn_mut().send_user_data(0, b"aaaaaaaa").is_ok(), allowed);
        sim.caller_closes(CloseNotice::user(100).with_message("the message"));
        sim.listener_hears();

        let on_wire =
            |text| sim.caller.control_log.iter().any(|(_, datagram)| contains(datagram, text));
        assert_eq!(
            [&b"the payload"[..], b"aaaaaaaa", b"the message"].map(on_wire),
            [false, allowed, allowed]
        );
        assert_eq!(
            sim.caller.conn().close_record().unwrap().message.as_deref(),
            Some("the message")
        );
    }
}

#[test]
fn the_passphrase_is_in_no_debug_output_or_error() {
    let sim = Sim::connected_with(Path::default(), 0, secret(Config::live()));
    let text = format!(
        "{:?} {:?}",
        sim.caller.conn(),
        Config::live().with_passphrase(&PASSPHRASE.repeat(9))
    );
    assert!(
        !text.contains(PASSPHRASE)
            && !text.contains(format!("{:?}", PASSPHRASE.as_bytes()).trim_matches(['[', ']']))
    );
}

#[test]
fn an_old_key_is_not_used_again_after_two_unannounced_changes() {
    let config =
        secret(Config::message()).with_sealing(Sealing::Off).with_key_refresh(20, 10).unwrap();
    let mut sim = Sim::connected_with(Path::with_rtt(ms(2)), 0, config);
    sim.caller.source = Some(Source::new(15, ms(1)));
    sim.caller.drop_if(is_announcement);
    sim.run_for(ms(100));

    let (now, received) = (sim.now, sim.listener.stats().packets_received);
    for (index, key) in [(20, KeyParity::Odd), (40, KeyParity::Even)] {
        let (data_header, seq) = (
            DataHeader { key: Some(key), ..DataHeader::solo(0, 0) },
            SeqSpace::new(Sim::INITIAL_SEQ).seq(index),
        );
        sim.listener
            .inject(now, |header, buf| data_header.encode(header.destination, seq, false, buf));
    }
    let stats = sim.listener.stats();
    assert_eq!(
        (received, stats.packets_received, stats.receive_key_state),
        (15, 15, KeyState::Securing)
    );
}
