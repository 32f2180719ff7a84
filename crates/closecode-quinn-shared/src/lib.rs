//! What `closecode-quic` and `closecode-webtransport` have in common. **Do not depend on it.**
//!
//! Any release may change this crate, so those two name its exact version. Only the items that they
//! re-export are stable, under the paths that they give them.
//!
//! ```
//! let mapped = "[::ffff:192.0.2.1]:4001".parse()?;
//! assert_eq!(closecode_quinn_shared::udp::canonical(mapped).to_string(), "192.0.2.1:4001");
//! # Ok::<(), std::net::AddrParseError>(())
//! ```

pub mod assumption;
pub mod close_state;
pub mod config;
pub mod congestion;
pub mod delivery;
pub mod handshake;
pub mod listener;
pub mod reason;
pub mod send_half;
pub mod socket;
pub mod stats;
pub mod stream;
#[cfg(feature = "tls")]
pub mod tls;
pub mod udp;
