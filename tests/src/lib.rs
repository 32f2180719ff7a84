//! Helpers for tests that cross crates.

pub mod peer;
pub mod relay;
