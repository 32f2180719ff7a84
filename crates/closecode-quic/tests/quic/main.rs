//! What is particular to QUIC. The shared behaviour is in the workspace's conformance suite.

mod bare_peer;
mod certificates;
mod closing;
mod endpoint;
mod support;
