//! Measures closecode beside its peers.

fn main() {}
