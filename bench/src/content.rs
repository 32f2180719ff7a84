//! What every sender sends and every receiver checks. `peers/content.c` makes the same bytes.

use std::{iter, sync::LazyLock};

/// The content repeats after this many bytes. It is prime, so that no misplaced packet fits.
pub(crate) const PERIOD: usize = 262_139;

/// Two periods, so that a period from any offset is one slice.
static PATTERN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let states = iter::successors(Some(1_u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    states.take(PERIOD).map(|state| (state >> 24) as u8).collect::<Vec<_>>().repeat(2)
});

/// Keeps the time and memory that the pattern takes out of a measurement.
pub(crate) fn prepare() {
    LazyLock::force(&PATTERN);
}

/// `len` is at most [`PERIOD`].
pub(crate) fn at(offset: u64, len: usize) -> &'static [u8] {
    &PATTERN[(offset % PERIOD as u64) as usize..][..len]
}

pub(crate) fn verify(offset: u64, received: &[u8]) -> Result<(), Corrupt> {
    if received == at(offset, received.len()) { Ok(()) } else { Err(Corrupt) }
}

#[derive(Debug, thiserror::Error)]
#[error("the received content differs from what was sent")]
pub(crate) struct Corrupt;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_bytes_at_the_right_offset_pass() {
        let offset = 3 * PERIOD as u64 - 100;
        let mut packet = at(offset, 1456).to_vec();
        assert!(verify(offset, &packet).is_ok());
        assert!(verify(offset + 1456, &packet).is_err());
        packet[1455] ^= 1;
        assert!(verify(offset, &packet).is_err());
    }
}
