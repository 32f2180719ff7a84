//! The checks that the property tests and the fuzz targets share.

use crate::workarounds::negotiation::Negotiation;

const HEADER: &[u8] = b"\x13/multistream/1.0.0\n";
const NOT_AVAILABLE: &[u8] = b"\x03na\n";

/// Shows the watcher a listener's `output` in pieces of the given lengths, each plus one, and
/// panics if it ever differs from a parser that sees all of it at once.
pub fn multistream(pieces: [u8; 4], output: &[u8]) {
    let (mut watcher, mut seen) = (Negotiation::START, 0);
    let mut lengths = pieces.iter().cycle().map(|&length| usize::from(length) + 1);
    while let Some(length) = lengths.next().filter(|_| seen < output.len()) {
        let end = output.len().min(seen + length);
        watcher.observe(&output[seen..end]);
        seen = end;
        let outcome = match watcher {
            Negotiation::Refused => Outcome::Refused,
            Negotiation::Over => Outcome::Over,
            _ => Outcome::Undecided,
        };
        assert_eq!(outcome, parse(&output[..seen]), "{watcher:?} after {seen} bytes");
    }
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Undecided,
    Refused,
    Over,
}

fn parse(output: &[u8]) -> Outcome {
    let Some(answers) = output.strip_prefix(HEADER) else {
        return if HEADER.starts_with(output) { Outcome::Undecided } else { Outcome::Over };
    };
    let refusals = answers.chunks(NOT_AVAILABLE.len()).take_while(|a| *a == NOT_AVAILABLE).count();
    let (length, name) = match answers[refusals * NOT_AVAILABLE.len()..] {
        [] if refusals > 0 => return Outcome::Refused,
        [] | [0x80..=0xff] => return Outcome::Undecided,
        [length @ ..0x80, ref name @ ..] => (usize::from(length), name),
        // multistream-select takes no length of more than two bytes.
        [_, 0x80..=0xff, ..] => return Outcome::Over,
        [low, high, ref name @ ..] => (usize::from(high) * 128 + usize::from(low) - 128, name),
    };
    if name.len() < length { Outcome::Undecided } else { Outcome::Over }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn message() -> impl Strategy<Value = Vec<u8>> {
        let confirmation = (0..300usize).prop_map(|len| {
            let length = if len < 128 { vec![len] } else { vec![len % 128 + 128, len / 128] };
            length.into_iter().map(|byte| byte as u8).chain(vec![b'/'; len]).collect()
        });
        prop_oneof![
            4 => Just(NOT_AVAILABLE.to_vec()),
            1 => (1..4usize).prop_map(|len| NOT_AVAILABLE[..len].to_vec()),
            1 => confirmation,
            1 => vec(any::<u8>(), 1..5),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_watcher_agrees_with_a_parser_under_any_split(
            pieces in proptest::array::uniform4(0..8u8),
            header in prop_oneof![9 => Just(HEADER.len()), 1 => 0..HEADER.len()],
            messages in vec(message(), 0..6),
        ) {
            multistream(pieces, &[&HEADER[..header], &messages.concat()].concat());
        }
    }
}
