//! The version 5 handshake, between a caller and a listener or in a rendezvous.
//!
//! ```text
//! caller                              listener
//!   induction  ------------------------>     keeps nothing
//!              <------------------------  induction, with a cookie
//!   conclusion, with cookie and options ->   asks the application
//!              <------------------------  conclusion, or a rejection
//! ```

mod caller;
mod cookie;
mod extensions;
pub(crate) mod listener;
mod opening;
mod reject;
mod rendezvous;
mod terms;

pub(crate) use cookie::CookieJar;
pub(crate) use opening::{Opening, Outcome};
pub use reject::RejectCode;
pub(crate) use terms::{Agreement, Terms};

const VERSION: u32 = 5;

/// Why a caller or a rendezvous did not get its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The peer turned us down.
    #[error("the peer refused with {0}: {text}", text = .0.description())]
    Rejected(RejectCode),
    /// We turned the peer down.
    #[error("this end refused the peer with {0}: {text}", text = .0.description())]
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
}
