//! TLS without a certificate authority, as browsers allow it: the server signs its own short-lived
//! certificate, and the page passes its hash in `serverCertificateHashes`.
//!
//! The configurations made here hold [`transport_config`]. They use TLS 1.3 on aws-lc-rs, and prefer
//! a post-quantum key exchange.

use std::{
    io,
    time::{Duration, SystemTime},
};

use closecode_quinn_shared::tls::{self, SelfSigned};
pub use closecode_quinn_shared::tls::{Fingerprint, ParseFingerprintError, Trust};

use crate::{ALPN, transport_config};

// Browsers accept two weeks in all.
const LIFETIME: Duration = Duration::from_secs(13 * 24 * 60 * 60);
const SLOW_CLOCKS: Duration = Duration::from_secs(12 * 60 * 60);

/// A server's self-signed certificate and its key. `Debug` does not show the key.
#[derive(Debug)]
pub struct Identity {
    certificate: SelfSigned,
    expires: SystemTime,
}

impl Identity {
    /// Makes a new ECDSA P-256 key, and a certificate for `localhost` that lasts 13 days.
    ///
    /// # Errors
    ///
    /// If the system has no randomness to give, or its clock is before 1970.
    pub fn generate() -> io::Result<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_err(io::Error::other)?;
        let now = Duration::from_secs(now.as_secs());
        Ok(Self {
            certificate: SelfSigned::generate(Some(
                now.saturating_sub(SLOW_CLOCKS)..now + LIFETIME,
            ))?,
            expires: SystemTime::UNIX_EPOCH + now + LIFETIME,
        })
    }

    /// The certificate's hash, for clients to pin.
    pub fn fingerprint(&self) -> Fingerprint {
        self.certificate.fingerprint()
    }

    /// When browsers stop accepting the certificate. Before then, publish a new one's hash and give
    /// its configuration to [`quinn::Endpoint::set_server_config`]. Open sessions go on.
    pub fn expires(&self) -> SystemTime {
        self.expires
    }

    /// The configuration of a server that shows this certificate.
    ///
    /// # Errors
    ///
    /// If rustls cannot use the key.
    pub fn server_config(&self) -> io::Result<quinn::ServerConfig> {
        self.certificate.server_config(ALPN, transport_config())
    }
}

/// The configuration of a client. Unlike a browser, it checks no dates.
///
/// # Errors
///
/// If rustls lacks what QUIC needs.
pub fn client_config(trust: Trust) -> io::Result<quinn::ClientConfig> {
    tls::client_config(trust, ALPN, transport_config())
}
