//! Close and reset codes over yamux, on any byte stream.
//!
//! [`Connection`] implements [`closecode::Connection`] on top of the [`yamux`] crate. The other end
//! may be any yamux implementation: one that knows no codes sees ordinary closes and resets.
//!
//! ```
//! use closecode_yamux::closecode::{CloseCode, Connection as _};
//! use closecode_yamux::{Config, Connection, Role};
//! use tokio::io::{AsyncReadExt, AsyncWriteExt};
//! use tokio_util::compat::TokioAsyncReadCompatExt;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (near, far) = tokio::io::duplex(4096);
//! let client = Connection::new(near.compat(), Role::Client, Config::default());
//! let server = Connection::new(far.compat(), Role::Server, Config::default());
//!
//! let mut stream = client.open_stream().await?;
//! stream.write_all(b"last words").await?;
//! stream.shutdown().await?;
//! client.close(CloseCode::SHUTDOWN, "upgrading").await?;
//!
//! let mut text = String::new();
//! server.accept_stream().await?.read_to_string(&mut text).await?;
//! assert_eq!(text, "last words");
//!
//! let reason = server.closed().await;
//! assert_eq!(reason.to_string(), r#"closed by the peer with SHUTDOWN: "upgrading""#);
//! # Ok(())
//! # }
//! ```
//!
//! A write queues its data for the connection's task, which sends it without a flush. A reset follows
//! the data that was written before it.
//!
//! On TCP, set `TCP_NODELAY`, as for any multiplexer.
//!
//! # Limits
//!
//! [`Config`] has the settings. The repository's `docs/limits.md` has every limit, and what happens
//! beyond it.
//!
//! yamux has no idle timeout. A peer that vanishes is noticed when the byte stream fails.

// How the parts fit:
//
//   Connection, Stream ── yamux ── shim (inbound, outbound) ── byte stream
//            └───────── table ──────┘
//
// yamux does the multiplexing and flow control. The shim sees every frame header that passes, and
// with the table it reads and writes the codes that yamux has no API for. One task, the driver,
// does all I/O. Locks are taken in the order muxer, wire, table, stream state.

mod budget;
mod closing;
mod coalescer;
mod config;
mod connection;
mod driver;
mod frame;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod go_away;
mod inbound;
mod muxer;
mod outbound;
mod read_buffer;
mod shared;
mod shim;
mod stream;
mod stream_state;
mod table;
mod unread;
mod write_buffer;

/// The codes, records and traits.
pub use closecode;
pub use config::{Config, Role};
pub use connection::Connection;
