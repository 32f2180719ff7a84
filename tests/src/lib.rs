//! Helpers for tests that cross crates.

#[cfg(target_os = "linux")]
pub mod netns;
pub mod peer;
pub mod relay;
