//! What the conformance suite cannot see: refusals, limits, and peers that are not this crate.

mod bare_peer;
mod closing;
mod drafts;
mod endpoint;
mod session_gone;
mod support;
