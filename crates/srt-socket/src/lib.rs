//! SRT (Secure Reliable Transport) sockets for tokio, which tell both ends why a connection ended.
//!
//! This is the driver for `srt-proto`, an engine written in Rust: no libsrt, no thread per
//! connection. It speaks to libsrt as caller, listener and in a rendezvous, in live, message and
//! stream [modes](Mode), over IPv4 and IPv6, with encryption, [FEC](Config::with_packet_filter) and
//! [groups](Connection::connect_group).
//!
//! ```
//! use srt_socket::{CloseNotice, CloseReason, Config, Connection, Listener};
//! use tokio::io::{AsyncReadExt, AsyncWriteExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let listener = Listener::bind("127.0.0.1:0".parse()?, Config::stream())?;
//!
//! let mut caller = Connection::connect(listener.local_addr(), Config::stream()).await?;
//! caller.write_all(b"the whole file").await?;
//! caller.close(CloseNotice::plain()).await?;
//!
//! let mut accepted = listener.accept().await?;
//! let mut file = Vec::new();
//! accepted.read_to_end(&mut file).await?; // fails if the transfer was cut off
//! assert_eq!(file, b"the whole file");
//! assert_eq!(accepted.closed().await.peer, Some(CloseReason::API));
//! # Ok(()) }
//! ```
//!
//! An [`Endpoint`] is one UDP port and one task, which serves any number of connections in both
//! roles. [`Listener::bind`] and [`Connection::connect`] make one for you.

mod connection;
mod driver;
mod endpoint;
mod error;
mod group;
mod link;
mod listener;
mod messages;
mod router;
mod stream_id;
mod udp;
mod url;

pub use connection::Connection;
pub use endpoint::{Endpoint, EndpointBuilder};
pub use error::Error;
pub use group::{LinkConfig, LinkId, LinkInfo};
pub use listener::{Listener, Rejection, Request};
pub use srt_proto::{
    Cipher, CloseNotice, CloseReason, CloseRecord, Config, ConfigError, ConfigErrorKind,
    ConnectError, EndpointConfig, EndpointStats, GroupKind, KeyLength, KeyState, LinkState,
    MessageInfo, Mode, OptionUnit, OptionValue, RejectCode, Sealing, SendOptions, SocketId,
    SocketOption, Stats, TransferError, UserData,
};
pub use stream_id::{Intent, StreamId, StreamIdError};
pub use url::{Role, Url, UrlError};

/// Follows tokio's clock, which tests can pause.
fn now() -> std::time::Instant {
    tokio::time::Instant::now().into_std()
}

/// Goes on after a panic elsewhere, because destructors lock too and must not panic in turn.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
