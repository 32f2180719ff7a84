//! Tests and benchmarks that cross crates.

pub mod peer;
pub mod relay;
