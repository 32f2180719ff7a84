//! Helpers for tests that cross crates.

pub mod drop_in;
#[cfg(target_os = "linux")]
pub mod netns;
pub mod peer;
pub mod relay;
