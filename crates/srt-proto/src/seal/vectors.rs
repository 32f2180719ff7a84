//! Checks the test vectors of SPEC.md, which were computed from its text with other libraries.
//! vectors.md is a copy of its table, and a test of the workspace keeps the two equal.

use std::time::Instant;

use super::{Schedule, Side, transcript};
use crate::{
    Config,
    crypto::{Entropy, Keys},
    packet::handshake::Handshake,
};

fn vector(name: &str) -> Vec<u8> {
    let start = format!("| {name} | `");
    let row =
        include_str!("vectors.md").lines().find_map(|it| it.strip_prefix(&start)).expect(name);
    let digits: Vec<_> = row.chars().filter_map(|it| it.to_digit(16)).collect();
    digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect()
}

#[test]
fn keys_and_packets_are_as_specified() {
    let [request, response] =
        ["request", "response"].map(|it| Handshake::parse(&vector(it)).unwrap());
    let block = response.extensions.seal.unwrap();
    let transcript = transcript(block.nonce, &request, &response);
    assert_eq!(transcript, vector("salt"));
    let schedule = Schedule::new(&vector("handshake key"), &transcript);
    assert_eq!(schedule.data_key(Side::Initiator)[..16], vector("initiator data"));
    assert_eq!(schedule.data_key(Side::Responder)[..16], vector("responder data"));
    let mut initiator = schedule.seal(Side::Initiator);

    let config = Config::live().with_passphrase("correct horse").unwrap().encryption;
    let (mut keys, _) = Keys::respond(
        Instant::now(),
        &config,
        request.extensions.key_material.as_deref(),
        Entropy::new([0; 32]),
    )
    .unwrap();
    assert_eq!(keys.seal(Side::Responder, &transcript), Some(block.proof));
    let mut responder = keys.seal.unwrap();

    for name in ["user data", "SHUTDOWN", "answer"] {
        let (sender, receiver) = match name {
            "answer" => (&mut responder, &mut initiator),
            _ => (&mut initiator, &mut responder),
        };
        let mut packet = vector(name);
        sender.seal(&mut packet);
        assert_eq!(packet, vector(&format!("{name}, sealed")));
        assert_eq!(receiver.open(&packet, &mut [0; _]), Some(&vector(name)[..]));
    }
}
