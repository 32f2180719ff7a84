//! How much of a write to copy.
//!
//! Data is copied before quinn says how much of it fits, and the part that fits keeps the whole copy
//! alive. So the size follows what quinn has been taking, and a peer that grants credit byte by byte
//! pins little memory. Small copies are no answer: quinn searches the list of them for each packet.

const MIN: usize = 256;
const FIRST: usize = 64 * 1024;
const MAX: usize = 256 * 1024;
const GROWTH: usize = 4;

#[derive(Debug)]
pub(super) struct CopySize {
    limit: usize,
    /// What quinn has taken since it was last full.
    burst: usize,
    was_full: bool,
}

impl CopySize {
    pub(super) const START: Self = Self { limit: FIRST, burst: 0, was_full: false };

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    /// Whether it pays to ask for room before copying.
    pub(super) fn was_full(&self) -> bool {
        self.was_full
    }

    pub(super) fn record(&mut self, offered: usize, taken: usize) {
        self.burst = self.burst.saturating_add(taken);
        self.was_full = taken < offered;
        if self.was_full {
            self.limit = self.burst.clamp(MIN, MAX);
            self.burst = 0;
        } else {
            self.limit = (taken * GROWTH).clamp(self.limit, MAX);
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
                let (offered, taken) = (size.limit(), size.limit().min(credit));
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
    fn steady_credit_is_used_in_few_copies() {
        assert!(copies([150_000; 100]).0 <= 200);
    }
}
