//! Tells rust-libp2p peers why a connection or stream ended, and hears why from them.
//!
//! The codes are go-libp2p's, and a peer that knows none sees ordinary closes. A node needs three
//! things: this crate's muxer or transports, its [`Behaviour`], and its [`swarm_config`].
//!
//! ```
//! use closecode_libp2p::{Behaviour, CloseCode, Event};
//! use futures::StreamExt;
//! use libp2p::{Swarm, SwarmBuilder, noise, swarm::SwarmEvent, tcp};
//!
//! fn node() -> Result<Swarm<Behaviour>, Box<dyn std::error::Error>> {
//!     let yamux = closecode_libp2p::yamux::Config::default;
//!     Ok(SwarmBuilder::with_new_identity()
//!         .with_tokio()
//!         .with_tcp(tcp::Config::default(), noise::Config::new, yamux)?
//!         .with_behaviour(|_| Behaviour::default())?
//!         .with_swarm_config(|_| closecode_libp2p::swarm_config())
//!         .build())
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (mut server, mut client) = (node()?, node()?);
//! let handle = server.behaviour().handle();
//! server.listen_on("/ip4/127.0.0.1/tcp/0".parse()?)?;
//!
//! let info = loop {
//!     tokio::select! {
//!         event = server.select_next_some() => match event {
//!             SwarmEvent::NewListenAddr { address, .. } => client.dial(address)?,
//!             SwarmEvent::ConnectionEstablished { peer_id, .. } => {
//!                 handle.close_peer(peer_id, CloseCode::GATED, "members only")?;
//!             }
//!             _ => {}
//!         },
//!         event = client.select_next_some() => {
//!             if let SwarmEvent::Behaviour(Event::Closed { info, .. }) = event {
//!                 break info;
//!             }
//!         }
//!     }
//! };
//! assert_eq!(info.to_string(), r#"closed by the peer with GATED: "members only""#);
//! # Ok(())
//! # }
//! ```
//!
//! The node then sends the right code by itself: `GATED` for a [block list](Gate),
//! `RESOURCE_ALLOCATION_FAILED` for a [limit](AfterHandshake), `GARBAGE_COLLECTED` for an idle connection,
//! and so on. The repository's `docs/libp2p.md` has the whole table, the Cargo features, and what differs
//! from stock libp2p.
//!
//! [`Handle`] closes with any other code and finds the [`Reason`] behind an event or error,
//! [`ResetExt`] resets a stream, and [`RedialPolicy`] follows peers' advice. [`Config::with_codes`]
//! gives an application's own codes their names.
//!
//! A node that lacks one of the three parts still works, and says once what is missing: as a
//! `tracing` warning, or on standard error if no subscriber would show that.

// Each folder imports only those after it: `behaviour` and `transport`, `connection`, `workarounds`.
//
// The swarm tells the behaviour why a connection ends, and only the muxer can tell the peer.
// `workarounds::tag` joins the two. Locks are taken in the order `Node`, `PoolConnection`,
// `MuxedConnection`.

// With no transport, nothing builds a muxer.
#![cfg_attr(not(any(feature = "yamux", feature = "quic")), allow(dead_code))]

mod behaviour;
mod connection;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod runtime;
#[cfg(feature = "swarm-test")]
pub mod swarm_test;
mod transport;
mod workarounds;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use behaviour::{
    AfterHandshake, Behaviour, Config, Event, Gate, Handle, HasReason, Reason, RedialPolicy,
    swarm_config, swarm_config_with_executor,
};
pub use closecode::{
    self, Advice, CloseCode, CloseInfo, CodeRegistry, Error, Origin, ResetCode, ResetInfo,
    WideCode, codes,
};
#[cfg(feature = "metrics")]
pub use closecode_metrics::Recorder;
pub use connection::{Muxer, ResetExt, ResetReaderExt, Substream, TransportKind};
#[cfg(feature = "quic")]
pub use transport::quic;
#[cfg(feature = "srt")]
pub use transport::srt;
#[cfg(feature = "webtransport")]
pub use transport::webtransport;
#[cfg(feature = "yamux")]
pub use transport::yamux;

/// Ignores poisoning: after a panic elsewhere, connections must still be closed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
