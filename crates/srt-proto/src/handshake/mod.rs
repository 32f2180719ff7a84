//! The version 5 handshake. Draft section 4.3, "Handshake Messages". Unlike the draft's, ours never
//! falls back to version 4: such a peer is rejected with `VERSION`.
//!
//! ```text
//! caller                                  listener
//!   induction  ---------------------------->   keeps no state
//!              <----------------------------  induction, with a SYN cookie
//!   conclusion, with the cookie and HSREQ -->   asks the application
//!              <----------------------------  conclusion with HSRSP, or a rejection
//! ```
//!
//! [`caller`], [`listener`] and [`rendezvous`] are the roles, [`negotiation`] is what they agree
//! on, and [`state`] holds the timers.

mod caller;
mod cookie;
mod extensions;
pub(crate) mod listener;
mod negotiation;
mod reject;
mod rendezvous;
mod state;

pub(crate) use cookie::SynCookies;
pub(crate) use negotiation::{Concluded, Negotiated, OLDEST_SRT_VERSION};
pub use reject::RejectCode;
pub(crate) use state::{HandshakeState, Outcome};

const VERSION: u32 = 5;

/// Why a caller or a rendezvous did not get its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The peer turned us down.
    #[error("the peer refused with {0}: {text}", text = clause(*.0))]
    Rejected(RejectCode),
    /// We turned the peer down.
    #[error("this end refused the peer with {0}: {text}", text = clause(*.0))]
    Incompatible(RejectCode),
    /// Nobody answered within the connect timeout.
    #[error("no answer from an SRT peer within the connect timeout")]
    TimedOut,
    /// The connection or its endpoint was closed first.
    #[error("closed before the handshake finished")]
    Closed,
    /// The endpoint is at its limit of connections.
    #[error("the endpoint has too many connections")]
    TooManyConnections,
    /// The driver cannot call a link of a group for now: the peer's name does not resolve, or the
    /// local end cannot be bound.
    #[error("the peer's name does not resolve, or the local end cannot be bound")]
    Unreachable,
}

/// A code's description, as the end of an error message.
fn clause(code: RejectCode) -> String {
    let (first, rest) = code.description().trim_end_matches('.').split_at(1);
    first.to_ascii_lowercase() + rest
}
