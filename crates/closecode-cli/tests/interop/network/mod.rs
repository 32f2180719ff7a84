//! The real binary on hosts that are network namespaces.

mod harness;
