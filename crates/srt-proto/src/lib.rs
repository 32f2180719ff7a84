//! An engine for SRT (Secure Reliable Transport) with no sockets, clocks, threads or locks.
//!
//! It speaks the version 5 handshake as caller, listener and in a rendezvous; live, message and stream
//! [modes](Mode); AES-CTR and AES-GCM; FEC; connection groups; and out-of-band user data. It tells
//! both ends why a connection ended. Most programs want `srt-socket`, which drives it on tokio.
//!
//! An [`Endpoint`] routes the datagrams of one UDP port, and a [`Connection`] holds the state of one
//! peer. A [`Group`] bonds several connections into one. Datagrams and the time go in through
//! `handle_*`; datagrams, [events](Event) and the next deadline come out of `poll_*`. Nothing that a
//! peer sends makes any of them panic.
//!
//! Here one loop drives two ports on a clock of its own. A real driver has a UDP socket where this
//! hands each datagram to the other port, and sleeps where this sets the clock.
//!
//! ```
//! use std::{net::SocketAddr, time::Instant};
//! use srt_proto::{CloseNotice, Config, Connection, DatagramEvent, Endpoint, Route, TransferError};
//!
//! struct Port {
//!     address: SocketAddr,
//!     endpoint: Endpoint,
//!     connection: Option<Connection>,
//! }
//!
//! impl Port {
//!     fn receive(&mut self, now: Instant, from: SocketAddr, datagram: &[u8]) {
//!         match (self.endpoint.handle(now, Route::new(from), datagram), &mut self.connection) {
//!             // With several connections, the id says which.
//!             (Some(DatagramEvent::Connection(_id)), Some(known)) => {
//!                 known.handle_datagram(now, datagram);
//!             }
//!             (Some(DatagramEvent::Incoming(caller)), _) => {
//!                 self.connection = self.endpoint.accept(now, caller, Config::live()).ok();
//!             }
//!             _ => {}
//!         }
//!     }
//!
//!     /// Returns whether there was anything to send.
//!     fn send(&mut self, now: Instant, to: &mut Self, buf: &mut Vec<u8>) -> bool {
//!         let transmit = (self.endpoint.poll_transmit(buf))
//!             .or_else(|| self.connection.as_mut()?.poll_transmit(now, 10, buf));
//!         let Some(transmit) = transmit else { return false };
//!         for datagram in buf.chunks(transmit.segment_size) {
//!             to.receive(now, self.address, datagram);
//!         }
//!         true
//!     }
//! }
//!
//! let port = |number, seed| Port {
//!     address: ([127, 0, 0, 1], number).into(),
//!     // Outside an example, the seed must be secret and random.
//!     endpoint: Endpoint::new(Default::default(), [seed; 32]),
//!     connection: None,
//! };
//! let (mut camera, mut studio) = (port(5000, 1), port(9000, 2));
//! let (mut now, mut buf, mut received) = (Instant::now(), Vec::new(), Vec::new());
//! studio.endpoint.set_listening(true);
//! camera.connection = Some(camera.endpoint.connect(now, studio.address, Config::live())?);
//!
//! loop {
//!     // The application reads and writes.
//!     if let Some(sender) = &mut camera.connection
//!         && sender.is_writable()
//!         && sender.close_record().is_none()
//!     {
//!         sender.write(now, b"a frame")?;
//!         sender.close(now, CloseNotice::plain());
//!     }
//!     if let Some(receiver) = &mut studio.connection {
//!         match receiver.receive_message(|part| received.extend_from_slice(part)) {
//!             Ok(None) => break,
//!             Ok(Some(_)) | Err(TransferError::Blocked) => {}
//!             Err(error) => return Err(error.into()),
//!         }
//!     }
//!     // Datagrams go out until none is left.
//!     if camera.send(now, &mut studio, &mut buf) || studio.send(now, &mut camera, &mut buf) {
//!         continue;
//!     }
//!     // Then nothing happens before the earliest deadline.
//!     let connections = [&mut camera.connection, &mut studio.connection];
//!     let deadlines = connections.iter().filter_map(|it| it.as_ref()?.poll_timeout());
//!     now = deadlines.min().ok_or("both ends have ended")?.max(now);
//!     connections.into_iter().flatten().for_each(|connection| connection.handle_timeout(now));
//! }
//! assert_eq!(received, b"a frame");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Connection`], [`Endpoint`] and [`Group`] each say what their driver has to call, and when.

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
mod stream_id;
mod timing;
mod too_late_drop;
mod user_data;

pub use close::{CloseNotice, CloseReason, CloseRecord};
pub use config::{
    Cipher, Config, ConfigError, ConfigErrorKind, EndpointConfig, KeyLength, Mode, OptionUnit,
    OptionValue, Sealing, SocketOption,
};
pub use connection::{Connection, Event, TransferError};
pub use crypto::KeyState;
pub use endpoint::{Accepting, DatagramEvent, Endpoint, Incoming};
pub use group::{Group, GroupEvent, GroupKind, LinkId, LinkState, LinkStatus};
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
