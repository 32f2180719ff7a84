use proptest::{
    array::uniform4, collection::vec, prelude::*, sample::select, test_runner::RngSeed,
};

use super::{capsules, request};

fn item(kind: u16, body: &[u8]) -> Vec<u8> {
    let varint = |value: u16| (0x4000 | value).to_be_bytes();
    [&varint(kind), &varint(body.len() as u16), body].concat()
}

fn capsule() -> impl Strategy<Value = Vec<u8>> {
    let body = prop_oneof![3 => vec(any::<u8>(), 0..12), 1 => vec(any::<u8>(), 255..265)];
    (select(&[0, 0x17, 0x2843][..]), body).prop_map(|(kind, body)| item(kind, &body))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_under_any_split(
        is_reset: bool,
        pieces: [u8; 4],
        input in vec(prop_oneof![0..8u8, any::<u8>()], 0..64),
    ) {
        capsules(is_reset, pieces, &input);
    }

    #[test]
    fn any_request_with_a_byte_changed_under_any_split(
        pieces in uniform4(0..8u8),
        token in select(vec![&b"\x0cwebtransport"[..], b"\x0fwebtransport-h3"]),
        at in 0..80usize,
        byte: u8,
    ) {
        let fields = [b"\0\0\xcf\xd7\x50\x01a\x51\x04/b?c\x27\x02:protocol", token].concat();
        let mut input = [item(0x21, b"x"), item(1, &fields)].concat();
        if let Some(changed) = input.get_mut(at) {
            *changed = byte;
        }
        request(pieces, &input);
    }

    #[test]
    fn any_capsules_in_any_frames_under_any_split(
        is_reset: bool,
        pieces in uniform4(prop_oneof![0..4u8, any::<u8>()]),
        sent in vec(capsule(), 0..4),
        frame_len in prop_oneof![1..8usize, 1..600usize],
        between in select(vec![&b""[..], b"\0\0", b"\x21\x02\x68\x43"]),
        cut in prop_oneof![Just(0), 1..20usize],
    ) {
        let frames: Vec<_> = sent.concat().chunks(frame_len).map(|body| item(0, body)).collect();
        let input = frames.join(between);
        capsules(is_reset, pieces, &input[..input.len().saturating_sub(cut)]);
    }
}
