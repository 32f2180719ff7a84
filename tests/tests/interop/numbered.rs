//! Numbered messages of varying length, as `peers/libsrt_stream.c` makes and checks them.

use std::{fmt::Write, sync::LazyLock};

/// Messages are cut from this, which is cheap even in a build without optimisation.
static NOISE: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..2500u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 24) as u8).collect());

/// `largest` is the length of message 0, and no message is shorter than its 4-byte number.
pub(crate) fn compose(number: u32, largest: u32) -> Vec<u8> {
    let len = largest - number.wrapping_mul(7919) % (largest - 3);
    [&number.to_be_bytes(), &NOISE[number as usize % 997..][4..len as usize]].concat()
}

/// What a reader has made of them so far.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub(crate) expected: u32,
    /// Such as ` missing:3..5 repeated:2 garbled:7`.
    pub(crate) flaws: String,
}

impl Reading {
    pub(crate) fn check(&mut self, message: &[u8], largest: u32) {
        let (number, expected) =
            (message.first_chunk().map_or(0, |&it| u32::from_be_bytes(it)), self.expected);
        if message != compose(number, largest) {
            write!(self.flaws, " garbled:{expected}").unwrap();
            self.expected += 1;
        } else if number < expected {
            write!(self.flaws, " repeated:{number}").unwrap();
        } else {
            if number > expected {
                write!(self.flaws, " missing:{expected}..{number}").unwrap();
            }
            self.expected = number + 1;
        }
    }
}
