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
//! roles. [`Listener::bind`] and [`Connection::connect`] make one for you. With
//! [more workers](EndpointBuilder::with_workers), one port uses several cores.

// The modules, from the top down. None imports one of a higher layer.
//
// 1. The application's handles, which hand out one another: `url`, `endpoint`, `listener`,
//    `connection`, `group`, `internal`.
// 2. `driver`, the task of one worker, which has a UDP socket of its own.
// 3. `admission`, which decides on callers.
// 4. `bonding`, which runs groups.
// 5. `multiplexer`, the sockets of one worker.
// 6. `socket`, one connection's engine.
// 7. `udp`, `sleep`, `stream_id`, `error`.
//
// Locks are taken in this order, and any may be skipped:
//
// 1. an endpoint's accept queue;
// 2. the registry of accepted groups;
// 3. a group's members;
// 4. a group's socket;
// 5. any other socket (only a group's task holds several, and only its own links);
// 6. one worker's router or run queue, or the endpoint's lingering connections;
// 7. the engine's count of what the limits allow.
//
// Workers share 1, 2, 7 and the lingering connections, which only handshakes and closes take.
//
// Ciphers, FEC and a dial's key derivation run under their own socket's lock alone, and a listener's
// key derivation under none. A group's task waits for each of its links in turn, so a link's key
// derivation can delay the ports of that group's other links.
mod admission;
mod bonding;
mod connection;
mod driver;
mod endpoint;
mod error;
mod group;
#[doc(hidden)]
pub mod internal;
mod listener;
mod multiplexer;
mod sleep;
mod socket;
mod stream_id;
mod udp;
mod url;

pub use admission::{Rejection, Request};
pub use bonding::{LinkId, LinkInfo};
pub use connection::Connection;
pub use endpoint::{Endpoint, EndpointBuilder};
pub use error::Error;
pub use group::LinkConfig;
pub use listener::Listener;
pub use srt_proto::{
    Cipher, CloseNotice, CloseReason, CloseRecord, Config, ConfigError, ConfigErrorKind,
    ConnectError, EndpointConfig, EndpointStats, GroupKind, KeyLength, KeyState, LinkState,
    MessageInfo, Mode, OptionUnit, OptionValue, RejectCode, Sealing, SendOptions, SocketId,
    SocketOption, Stats, TransferError, UserData,
};
pub use stream_id::{Intent, StreamId, StreamIdError};
pub use url::{DialError, HostPort, Role, Url, UrlError};

/// Follows tokio's clock, which tests can pause.
fn now() -> std::time::Instant {
    tokio::time::Instant::now().into_std()
}

/// Goes on after a panic elsewhere, because destructors lock too and must not panic in turn.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
