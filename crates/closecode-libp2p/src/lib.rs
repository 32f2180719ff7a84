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
//! # What is sent without being asked for
//!
//! | In this node | The peer reads |
//! |---|---|
//! | An allow or block list denies it, or [closes it](Gate) | `GATED` |
//! | A limit denies it, [after the handshake](AfterHandshake) | `RESOURCE_ALLOCATION_FAILED` |
//! | Another behaviour denies it | `REJECTED`, or [your code](Config::with_denial_code) |
//! | The connection loses a dial race | `DIAL_CANCELED` |
//! | The connection is idle | `GARBAGE_COLLECTED` |
//! | [`Handle::shutdown`], or the swarm is dropped | `SHUTDOWN` |
//! | `Swarm::close_connection` or `disconnect_peer_id` | `CLOSE` |
//! | The peer breaks the muxer's protocol | `PROTOCOL_VIOLATION` |
//! | A stream asks for an unknown protocol | a reset with `PROTOCOL_NEGOTIATION_FAILED` |
//!
//! A connection that the peer has not established yet can be told nothing.
//!
//! [`Handle`] closes with any other code and finds the [`Reason`] behind an event or error,
//! [`ResetExt`] resets a stream, and [`RedialPolicy`] follows peers' advice.
//!
//! A node that lacks one of the three parts still works, and says once what is missing: as a
//! `tracing` warning, or on standard error if no subscriber would show that.
//!
//! # Features
//!
//! All are on by default, and each works alone.
//!
//! | Feature | Gives |
//! |---|---|
//! | `yamux`, `quic`, `srt` | The modules of those names. `srt` turns `yamux` on |
//! | `metrics` | `Behaviour::register_metrics`, for Prometheus |
//! | `request-response` | [`Handle::reason`] for that protocol's events |
//! | `memory-connection-limits` | `RESOURCE_ALLOCATION_FAILED` for that limit's denials, in place of `REJECTED` |

// How the parts fit:
//
//   Behaviour, Handle ── Node ── Link (a ConnectionId) ── Session ── Muxer, Substream
//
// The swarm tells the behaviour why a connection ends, and only the muxer can tell the peer. `tag`
// joins the two. It, `parting`, `probe`, `lazy` and `negotiation` hold all that relies on behaviour
// that libp2p does not document. Locks are taken in the order node, link, session.

// With no transport, nothing builds a muxer.
#![cfg_attr(not(any(feature = "yamux", feature = "quic")), allow(dead_code))]

#[cfg(feature = "quic")]
pub mod quic;
#[cfg(feature = "srt")]
pub mod srt;
#[cfg(feature = "yamux")]
pub mod yamux;

mod after_handshake;
mod behaviour;
mod circuit;
mod config;
mod cutoff;
mod denial;
mod event;
mod executor;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod gate;
mod handle;
#[cfg(feature = "yamux")]
mod lazy;
mod link;
#[cfg(feature = "metrics")]
mod metrics;
mod muxer;
mod negotiation;
mod node;
mod parting;
mod probe;
mod reason;
mod redial;
mod report;
#[cfg(feature = "request-response")]
mod requests;
mod reset;
mod runtime;
mod session;
mod shutdown;
mod substream;
mod tag;
mod transport_kind;
#[cfg(any(feature = "quic", feature = "srt"))]
mod udp;
mod wiring;
mod wrapper;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use after_handshake::AfterHandshake;
pub use behaviour::Behaviour;
pub use closecode::{
    self, Advice, CloseCode, CloseInfo, Error, Origin, ResetCode, ResetInfo, WideCode,
};
pub use config::Config;
pub use event::Event;
pub use executor::{swarm_config, swarm_config_with_executor};
pub use gate::Gate;
pub use handle::Handle;
pub use muxer::Muxer;
pub use reason::{HasReason, Reason};
pub use redial::RedialPolicy;
pub use reset::{ResetExt, ResetReaderExt};
pub use substream::Substream;
pub use transport_kind::TransportKind;

/// Ignores poisoning: after a panic elsewhere, connections must still be closed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
