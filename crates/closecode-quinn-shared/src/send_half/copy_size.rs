//! How much of a write to copy.
//!
//! Data is copied before quinn says how much of it fits, and the part that fits keeps the whole copy
//! alive. So the size follows what quinn has been taking, and a peer that grants credit byte by byte
//! pins little memory. Small copies are no answer: quinn searches the list of them for each packet.

const MIN: usize = 128;
const FIRST: usize = 64 * 1024;
const MAX: usize = 256 * 1024;
/// Beyond the expected burst, a copy is this share of it, or this multiple of the excess so far.
const OVERSHOOT_SHARE: usize = 16;
const GROWTH: usize = 3;

/// A burst is what quinn takes before it is full. Peers tend to grant the same credit each time.
#[derive(Debug)]
pub(super) struct CopySize {
    last_burst: usize,
    burst: usize,
    was_full: bool,
}

impl CopySize {
    pub(super) const START: Self =
        Self { last_burst: FIRST - FIRST / OVERSHOOT_SHARE, burst: 0, was_full: false };

    /// `affordable` is what the connection as a whole may still copy in vain.
    pub(super) fn limit(&self, affordable: usize) -> usize {
        let expected = self.last_burst.saturating_sub(self.burst);
        let excess = self.burst.saturating_sub(self.last_burst);
        let beyond = excess.saturating_mul(GROWTH).max(self.last_burst / OVERSHOOT_SHARE);
        expected.saturating_add(beyond).min(affordable).clamp(MIN, MAX)
    }

    /// Whether it pays to ask for room before copying.
    pub(super) fn was_full(&self) -> bool {
        self.was_full
    }

    pub(super) fn record(&mut self, offered: usize, taken: usize) {
        self.burst = self.burst.saturating_add(taken);
        self.was_full = taken < offered;
        if self.was_full {
            (self.last_burst, self.burst) = (self.burst, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of copies, and their bytes, for an endless write under these grants of credit.
    fn copies(grants: impl IntoIterator<Item = usize>) -> (usize, usize) {
        let (mut size, mut count, mut bytes) = (CopySize::START, 0, 0);
        for mut credit in grants {
            while credit > 0 {
                let (offered, taken) = (size.limit(MAX), size.limit(MAX).min(credit));
                size.record(offered, taken);
                (count, bytes, credit) = (count + 1, bytes + offered, credit - taken);
            }
        }
        (count, bytes)
    }

    #[test]
    fn a_stingy_peer_pins_little_more_than_it_takes() {
        for grants in [[1, 1], [1, 300], [1, 70_000], [5000, 1 << 20]] {
            let allowed = 100 * (2 * MIN + 2 * GROWTH * (grants[0] + grants[1]));
            assert!(copies(grants.repeat(100)).1 <= FIRST + allowed, "{grants:?}");
        }
    }

    #[test]
    fn credit_that_varies_a_little_is_used_in_few_copies_and_with_little_waste() {
        let (count, bytes) = copies([150_000, 165_000, 155_000, 160_000].repeat(25));
        assert!(
            count <= 150 && bytes <= 100 * 157_500 * 115 / 100,
            "{count} copies, {bytes} bytes"
        );
    }
}
