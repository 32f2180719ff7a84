//! An engine for SRT (Secure Reliable Transport) with no sockets, clocks, threads or locks.
//!
//! It speaks the version 5 handshake as caller, listener and in a rendezvous; live, message and stream
//! [modes](Mode); AES-CTR and AES-GCM; FEC; connection groups; and out-of-band user data. It tells
//! both ends why a connection ended. Most programs want `srt-socket`, which drives it on tokio.
//!
//! An [`Endpoint`] routes the datagrams of one UDP port, and a [`Connection`] holds the state of one
//! peer. Datagrams and the time go in through `handle_*`; datagrams and the next deadline come out of
//! `poll_*`. Nothing that a peer sends makes either panic.
//!
//! ```
//! use std::time::Instant;
//! use srt_proto::{Config, Connection, DatagramEvent, Endpoint, EndpointConfig, Route};
//!
//! let (now, mut buf) = (Instant::now(), Vec::new());
//! let mut client = Endpoint::new(EndpointConfig::default(), [1; 32]);
//! let mut server = Endpoint::new(EndpointConfig::default(), [2; 32]);
//! server.set_listening(true);
//! let from_client = Route { remote: "127.0.0.1:5000".parse()?, local_ip: None };
//! let mut caller = client.connect(now, "127.0.0.1:9000".parse()?, Config::stream())?;
//!
//! // The first round trip fetches a cookie.
//! caller.poll_transmit(now, 1, &mut buf).unwrap();
//! server.handle(now, from_client, &buf);
//! server.poll_transmit(&mut buf).unwrap();
//! caller.handle_datagram(now, &buf);
//!
//! // The second makes the connection.
//! caller.poll_transmit(now, 1, &mut buf).unwrap();
//! let Some(DatagramEvent::Incoming(incoming)) = server.handle(now, from_client, &buf) else {
//!     panic!("expected a caller");
//! };
//! let mut accepted: Connection = server.accept(now, incoming, Config::stream()).unwrap();
//! accepted.write(now, b"hello")?;
//! while accepted.poll_transmit(now, 1, &mut buf).is_some() {
//!     caller.handle_datagram(now, &buf);
//! }
//!
//! let mut received = Vec::new();
//! caller.read(100, |part| received.extend_from_slice(part))?;
//! assert_eq!(received, b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod byte_queue;
mod close;
mod config;
mod congestion;
mod connection;
mod crypto;
mod endpoint;
mod fec;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod group;
mod handshake;
mod message;
mod named;
mod packet;
mod receive;
mod route;
mod seal;
mod send;
mod seq;
mod stats;
mod timing;
mod user_data;

pub use close::{CloseNotice, CloseReason, CloseRecord};
pub use config::{Cipher, Config, ConfigError, EndpointConfig, KeyLength, Mode, Sealing};
pub use connection::{Connection, TransferError};
pub use crypto::KeyState;
pub use endpoint::{DatagramEvent, Endpoint, Incoming};
pub use group::{GroupKind, LinkState};
pub use handshake::{ConnectError, RejectCode};
pub use message::{MessageInfo, SendOptions};
pub use route::{Route, SocketId, Transmit};
pub use stats::{EndpointStats, Stats};
pub use user_data::UserData;

#[cfg(any(test, fuzzing))]
#[cfg_attr(fuzzing, allow(dead_code, unused_imports))]
mod sim;
#[cfg(test)]
mod tests;
