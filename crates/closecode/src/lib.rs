//! Who ended a connection or stream, and why, in the same words on every transport.
//!
//! This crate is the vocabulary: [`CloseCode`] and [`ResetCode`], the records [`CloseInfo`] and
//! [`ResetInfo`], and the [`Connection`] and [`Stream`] traits. It does no I/O. The crates
//! `closecode-quic`, `closecode-yamux`, `closecode-srt` and `closecode-webtransport` implement the
//! traits.
//!
//! ```
//! use closecode::{Advice, CloseCode, CloseInfo};
//!
//! // What a read returns once the peer has closed the connection.
//! let error = std::io::Error::from(CloseInfo::remote(CloseCode::GATED).with_message("banned"));
//!
//! let reason = CloseInfo::find(&error).unwrap();
//! assert_eq!(reason.advice(), Advice::DoNotRetry);
//! assert_eq!(reason.to_string(), r#"closed by the peer with GATED: "banned""#);
//! ```
//!
//! An application declares codes of its own with [`codes!`], and a [`CodeRegistry`] puts their names and
//! advice into records.
//!
//! # Features
//!
//! - `serde`: `Serialize` and `Deserialize` for codes and records. A code is written as its number,
//!   and human-readable formats also read its name.
//! - `tokio`: tokio's `AsyncRead` and `AsyncWrite` for `dyn Stream`. The adapters that have streams
//!   turn it on.
//! - `toml`: `CodeRegistry::from_toml`, which reads a codes file.

mod clock;
mod close_code;
mod close_info;
mod error;
#[doc(hidden)]
pub mod eviction;
mod first_cause;
mod message;
mod names;
mod registry;
mod reset_code;
mod reset_info;
#[cfg(feature = "serde")]
mod serde_codes;
#[cfg(feature = "tokio")]
mod tokio_io;
mod traits;

pub use close_code::{Advice, CloseCode, CodeRange};
pub use close_info::{CloseInfo, Origin};
pub use error::Error;
pub use first_cause::FirstCause;
pub use message::Message;
pub use names::ParseCodeError;
pub use registry::{Code, CodeRegistry, Definition, RegistryError};
pub use reset_code::{ResetCode, WideCode};
pub use reset_info::ResetInfo;
pub use traits::{Capabilities, Connection, Stream};

/// The attribute that an implementation of [`Connection`] needs.
pub use async_trait::async_trait;
