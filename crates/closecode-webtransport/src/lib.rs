//! Close and reset codes over WebTransport, so that a web page learns why it was turned away.
//!
//! An [`Endpoint`] serves and dials sessions, one to a QUIC connection, on [`quinn`] and tokio.
//! Each is a [`Connection`], which implements [`closecode::Connection`]. A page needs no library:
//! it reads a close from `WebTransport.closed`, and a reset from the error's `streamErrorCode`.
//!
//! This example needs the `tls` feature.
//!
//! ```
//! # #[cfg(feature = "tls")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use closecode_webtransport::closecode::{CloseCode, Connection as _};
//! use closecode_webtransport::{Config, Endpoint, tls};
//!
//! let any_port = "127.0.0.1:0".parse()?;
//! let identity = tls::Identity::generate()?;
//! let server = Endpoint::listen(any_port, identity.server_config()?, Config::default())?;
//!
//! // A page passes the same hash in `serverCertificateHashes`.
//! let trust = tls::client_config(tls::Trust::Pinned(identity.fingerprint()))?;
//! let client = Endpoint::bind(any_port, Config::default())?;
//! let dialed = client.connect(trust, server.local_addr()?, "https://localhost/chat").await?;
//!
//! let accepted = server.accept().await?;
//! assert_eq!(accepted.request().path(), "/chat");
//! accepted.close(CloseCode::GATED, "not on the list").await?;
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
//! - A close is stream data, so it is sent again if it is lost.
//! - A browser hides the status of a [refusal](Config::with_admission) from the page. To tell a page why,
//!   accept its session and close it.
//! - Any page can dial any server. Check [`Request::origin`] if that matters.
//! - A reset discards what the peer has not read yet, so it reads a prefix of what was written.
//! - At the peer's limit on streams, opening one waits.
//! - Only two-way streams are served. One-way streams are stopped, and datagrams discarded.
//!
//! # Features
//!
//! - `tls`: self-signed certificates and pinning, and the constructors of [`Endpoint`] that take an
//!   address. It turns on rustls's aws-lc-rs provider. Without it this crate brings no provider, so
//!   an application that has its own keeps a single default.

mod capsule;
mod closing;
mod codes;
mod config;
mod connection;
mod endpoint;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod handshake;
mod http3;
mod incoming;
mod reason;
mod request;
mod session;
mod settings;
mod source;
mod stream;
#[cfg(feature = "tls")]
pub mod tls;
mod upgrade_token;

/// The codes, records and traits.
pub use closecode;
pub use codes::{read_refusal, read_reset, refusal_status};
pub use config::{ALPN, Config, transport_config};
pub use connection::Connection;
pub use endpoint::Endpoint;
#[doc(hidden)]
pub use endpoint::{answer, connect};
/// The version of quinn that this crate's API uses.
pub use quinn;
pub use request::{Refusal, Request};
