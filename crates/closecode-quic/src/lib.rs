//! Close and reset codes over QUIC, on an unmodified [`quinn`] and tokio.
//!
//! [`Connection`] implements [`closecode::Connection`]. Get one from an [`Endpoint`], or wrap a
//! quinn connection of your own with [`Connection::new`]. The peer can be any QUIC implementation:
//! codes travel in QUIC's own frames.
//!
//! This example needs the `tls` feature.
//!
//! ```
//! # #[cfg(feature = "tls")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use closecode_quic::closecode::{CloseCode, Connection as _};
//! use closecode_quic::{Config, Endpoint, tls};
//!
//! let any_port = "127.0.0.1:0".parse()?;
//! let identity = tls::Identity::generate()?;
//! let server = Endpoint::listen(any_port, identity.server_config(b"demo")?, Config::default())?;
//!
//! let client = Endpoint::bind(any_port, Config::default())?;
//! let trust = tls::client_config(tls::Trust::Pinned(identity.fingerprint()), b"demo")?;
//! let dialed = client.connect(trust, server.local_addr()?, "localhost").await?;
//!
//! server.accept().await?.close(CloseCode::GATED, "not on the list").await?;
//!
//! let reason = dialed.closed().await;
//! assert_eq!(reason.to_string(), r#"closed by the peer with GATED: "not on the list""#);
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "tls"))]
//! # fn main() {}
//! ```
//!
//! # What differs from other transports
//!
//! - A reset discards what the peer has not read yet, so it reads a prefix of what was written.
//! - At the peer's limit on streams, opening one waits.
//! - The close is one datagram, which an [`Endpoint`] sends up to 11 times in 2.5 s. If all are
//!   lost, the peer records a timeout.
//! - quinn holds a close back while its congestion window is full. [`transport_config`] and
//!   [`wrap_congestion_controller`] prevent that.
//!
//! # Features
//!
//! - `tls`: self-signed certificates and pinning, and the constructors of [`Endpoint`] that take an
//!   address. It turns on rustls's aws-lc-rs provider. Without it this crate brings no provider, so
//!   an application that has its own keeps a single default.

mod clock;
mod closing;
mod config;
mod connection;
mod endpoint;
mod handshake;
mod lifecycle;
mod reason;
mod recent_closes;
mod socket;
mod stream;
mod tap;
#[cfg(feature = "tls")]
pub mod tls;

/// The codes, records and traits.
pub use closecode;
#[doc(inline)]
pub use closecode_quinn_shared::listener::Refusal;
pub use config::{Config, transport_config, wrap_congestion_controller};
pub use connection::Connection;
pub use endpoint::Endpoint;
/// The version of quinn that this crate's API uses.
pub use quinn;
pub use reason::{read_close, read_refusal};
