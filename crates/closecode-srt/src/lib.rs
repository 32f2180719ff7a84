//! Close codes over SRT.
//!
//! A shared code travels in the body of SRT's SHUTDOWN packet, or as a handshake's reject code. Stock
//! peers take either as an ordinary close or rejection.
//!
//! ```
//! use closecode::{CloseCode, Connection as _};
//! use closecode_srt::{Connection, srt_socket::{Config, Listener}};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let listener = Listener::bind("127.0.0.1:0".parse()?, Config::stream())?;
//! let caller = Connection::connect(listener.local_addr(), Config::stream()).await?;
//! let accepted = Connection::new(listener.accept().await?);
//!
//! accepted.close(CloseCode::GATED, "not on the list").await?;
//! assert_eq!(caller.closed().await.code(), CloseCode::GATED);
//! # Ok(()) }
//! ```
//!
//! To refuse a caller during its handshake, return [`reject_code`] from the function given to
//! [`srt_socket::Endpoint::listen_with`].
//!
//! # Streams
//!
//! SRT is one byte stream, which [`Connection::io`] reads and writes. For many streams and their reset
//! codes, run yamux over it:
//!
//! ```
//! # use std::sync::Arc;
//! use closecode_yamux::{Config, Role};
//!
//! fn with_streams(srt: closecode_srt::Connection, role: Role) -> closecode_yamux::Connection {
//!     closecode_yamux::Connection::over(srt.io(), Arc::new(srt), role, Config::default())
//! }
//! ```

mod codes;
mod connection;
mod io;

pub use closecode;
pub use codes::{connect_error, read_rejection, read_shutdown, reject_code};
pub use connection::Connection;
pub use io::Io;
pub use srt_socket;
