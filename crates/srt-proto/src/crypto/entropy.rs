//! The source of keys, salts and nonces.

use std::fmt;

use rand::{Rng, SeedableRng, rngs::StdRng};
use zeroize::Zeroizing;

/// A random generator that replaces its own seed at each use, so that its state does not reveal
/// the keys that it gave out before.
pub(crate) struct Entropy(Zeroizing<[u8; 32]>);

impl Entropy {
    pub(crate) fn new(seed: [u8; 32]) -> Self {
        Self(Zeroizing::new(seed))
    }

    pub(super) fn fill(&mut self, bytes: &mut [u8]) {
        let mut rng = StdRng::from_seed(*self.0);
        rng.fill_bytes(&mut *self.0);
        rng.fill_bytes(bytes);
    }

    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.fill(&mut bytes);
        bytes
    }

    pub(crate) fn fork(&mut self) -> Self {
        Self::new(self.bytes())
    }
}

impl fmt::Debug for Entropy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entropy").finish_non_exhaustive()
    }
}
