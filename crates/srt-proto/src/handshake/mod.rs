//! The version 5 caller-listener handshake.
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
pub(crate) mod listener;
mod reject;
mod terms;

pub(crate) use caller::{Caller, Outcome};
pub(crate) use cookie::CookieJar;
pub use reject::RejectCode;
pub(crate) use terms::Terms;

const VERSION: u32 = 5;

/// Why a caller did not get its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The listener turned us down.
    #[error("the listener refused with {0}: {text}", text = .0.description())]
    Rejected(RejectCode),
    /// We turned the listener's answer down.
    #[error("the listener's answer was refused with {0}: {text}", text = .0.description())]
    Incompatible(RejectCode),
    /// Nobody answered within the connect timeout.
    #[error("no answer from an SRT listener within the connect timeout")]
    TimedOut,
    /// The connection or its endpoint was closed first.
    #[error("closed before the handshake finished")]
    Closed,
    /// The endpoint is at its limit of connections.
    #[error("the endpoint has too many connections")]
    TooManyConnections,
}
