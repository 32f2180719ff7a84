use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::shim;
use crate::{
    frame::{ACK, FIN, Header, Kind, RST, SYN},
    go_away::NOTE_STREAM,
};

fn data(stream: u32, flags: u16, body: &[u8]) -> Vec<u8> {
    let header = Header { kind: Kind::Data, flags, stream, length: body.len() as u32 };
    [&header.encode(), body].concat()
}

fn number() -> impl Strategy<Value = u32> {
    prop_oneof![Just(0), 0..4u32, 0x1000..0x100au32, Just(u32::MAX), any::<u32>()]
}

/// Mostly what a real peer might send, so that the connection lasts.
fn frame() -> impl Strategy<Value = Vec<u8>> {
    let flags = || prop_oneof![8 => select(&[0, 0, 0, ACK, FIN, RST]), 1 => 0..16u16];
    let body = || prop_oneof![9 => vec(any::<u8>(), 0..20), 1 => (0..5000usize).prop_map(pattern)];
    let bare = |kind, flags, stream, length| Header { kind, flags, stream, length }.encode().into();
    let note = (number(), prop_oneof![0..8usize, 250..262usize]).prop_map(|(code, len)| {
        data(NOTE_STREAM, 0, &[&b"CLSN"[..], &code.to_be_bytes(), &pattern(len)].concat())
    });
    prop_oneof![
        20 => (0..9u32, flags(), body()).prop_map(|(id, flags, body)| data(id, flags, &body)),
        8 => (0..9u32, flags(), number())
            .prop_map(move |(id, flags, length)| bare(Kind::WindowUpdate, flags, id, length)),
        3 => number().prop_map(move |number| bare(Kind::Ping, SYN, 0, number)),
        3 => note,
        1 => (flags(), number()).prop_map(move |(flags, n)| bare(Kind::Ping, flags, 0, n)),
        1 => number().prop_map(move |code| bare(Kind::GoAway, 0, 0, code)),
        1 => vec(any::<u8>(), 1..20),
    ]
}

fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_input_under_any_split(
        settings: u8,
        pieces in proptest::array::uniform4(prop_oneof![0..16u8, any::<u8>()]),
        opened in 0..6u32,
        frames in vec(frame(), 0..16),
        cut in prop_oneof![3 => Just(0), 1 => 1..30usize],
    ) {
        let first_id = 2 - u32::from(settings & 1);
        let syns = (0..opened).map(|index| data(first_id + 2 * index, SYN, b""));
        let input: Vec<_> = syns.chain(frames).flatten().collect();
        shim(settings, pieces, &input[..input.len().saturating_sub(cut)]);
    }
}
