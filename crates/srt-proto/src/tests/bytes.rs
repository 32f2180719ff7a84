//! Stream ids and passphrases that are not UTF-8.

use super::encryption::{meeting, secret};
use crate::{
    Config, ConnectError, OptionValue, RejectCode, Sealing,
    SocketOption::{self, Passphrase, StreamId},
    sim::{Sim, ms},
    stream_id,
};

const LATIN_1: &[u8] = b"cam\xe9ra du studio";
/// It decodes to the same text.
const LOOKALIKE: &[u8] = b"cam\xe8ra du studio";

fn with(mut config: Config, option: SocketOption, bytes: &[u8]) -> Config {
    config.set_option(option, OptionValue::Bytes(bytes.to_vec())).unwrap();
    config
}

fn assert_sealed_and_carries(sim: &mut Sim) {
    sim.caller.to_write = 5000;
    sim.run_until(ms(1000), |sim| sim.listener.received == 5000);
    assert!(sim.caller.conn().is_sealed() && sim.listener.conn().is_sealed());
}

#[test]
fn a_stream_id_arrives_unchanged_and_reads_as_text_too() {
    let config = secret(Config::stream()).with_sealing(Sealing::Required);
    let mut sim = meeting(with(config.clone(), StreamId, LATIN_1), config);
    assert_sealed_and_carries(&mut sim);
    let accepted = sim.listener.conn();
    assert_eq!(accepted.option(StreamId), Some(OptionValue::Bytes(LATIN_1.to_vec())));
    assert_eq!(accepted.stream_id(), Some("cam\u{fffd}ra du studio"));

    let text = with(Config::live(), StreamId, "caméra".as_bytes()).option(StreamId);
    assert_eq!(text, Some(OptionValue::Text("caméra".into())));
}

#[test]
fn every_byte_of_a_passphrase_counts() {
    let config = |bytes| with(Config::stream(), Passphrase, bytes);
    assert_sealed_and_carries(&mut meeting(config(LATIN_1), config(LATIN_1)));
    let result = meeting(config(LATIN_1), config(LOOKALIKE)).handshake();
    assert_eq!(result, Err(ConnectError::Rejected(RejectCode::BADSECRET)));
    assert_eq!(format!("{:?}", OptionValue::Bytes(LATIN_1.to_vec())), "Bytes(..)");
}

#[test]
fn the_seal_covers_every_byte_of_a_stream_id_but_allows_for_a_lossy_listener() {
    let seen_as = |id: &[u8], sealing| {
        let config = secret(Config::stream()).with_sealing(sealing);
        let mut sim = meeting(with(config.clone(), StreamId, LATIN_1), config);
        sim.alter_request(|it| it.extensions.stream_id = Some(stream_id::StreamId::new(id)));
        sim
    };
    let refusal = |code| Err(ConnectError::Incompatible(code));
    assert_eq!(seen_as(LOOKALIKE, Sealing::Preferred).handshake(), refusal(RejectCode::BADSECRET));

    let lossy = "cam\u{fffd}ra du studio".as_bytes();
    assert_sealed_and_carries(&mut seen_as(lossy, Sealing::Preferred));
    assert_eq!(seen_as(lossy, Sealing::Required).handshake(), refusal(RejectCode::UNSECURE));
}

#[test]
fn a_stream_id_keeps_its_nuls_but_for_those_at_the_end() {
    let config = secret(Config::stream()).with_sealing(Sealing::Required);
    let ids = [("a\0b", Some("a\0b")), ("\0a\0b\0\0\0\0\0", Some("\0a\0b")), ("\0\0", None)];
    for (sent, seen) in ids {
        let mut sim = meeting(with(config.clone(), StreamId, sent.as_bytes()), config.clone());
        assert_sealed_and_carries(&mut sim);
        assert_eq!(sim.listener.conn().stream_id(), seen);
        assert_eq!(sim.caller.conn().stream_id(), seen.and(Some(sent)));
        assert!(Config::live().with_stream_id(sent).is_err());
        assert!(Config::live().set_option(StreamId, OptionValue::Text(sent.into())).is_err());
    }

    let mut sim = meeting(Config::live(), Config::live());
    sim.alter_request(|it| it.extensions.stream_id = Some(stream_id::StreamId::new(b"\0")));
    assert_eq!((sim.handshake(), sim.listener.conn().stream_id()), (Ok(()), None));
}
