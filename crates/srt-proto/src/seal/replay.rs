//! The anti-replay window for sealed control packets.

/// Remembers which of the latest 128 counters have come. Older ones count as having come.
#[derive(Debug, Default)]
pub(super) struct ReplayWindow {
    highest: u64,
    /// Bit `n` is counter `highest - n`.
    seen: u128,
}

impl ReplayWindow {
    pub(super) fn is_new(&self, counter: u64) -> bool {
        let is_free = |age| age < u64::from(u128::BITS) && self.seen >> age & 1 == 0;
        self.highest.checked_sub(counter).is_none_or(is_free)
    }

    /// `counter` must be new.
    pub(super) fn insert(&mut self, counter: u64) {
        if let Some(advance) = counter.checked_sub(self.highest) {
            self.seen = self.seen.unbounded_shl(advance.try_into().unwrap_or(u32::MAX));
            self.highest = counter;
        }
        self.seen |= 1 << (self.highest - counter);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_counter_passes_once_in_any_order_within_the_window() {
        let mut window = ReplayWindow::default();
        let counters = [0, 0, 200, 73, 72, 73, 199, 200, u64::MAX, u64::MAX, 201];
        let passed = counters.into_iter().filter(|&counter| {
            let is_new = window.is_new(counter);
            if is_new {
                window.insert(counter);
            }
            is_new
        });
        assert_eq!(passed.collect::<Vec<_>>(), [0, 200, 73, 199, u64::MAX]);
    }
}
