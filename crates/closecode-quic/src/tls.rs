//! TLS without a certificate authority: the server signs its own certificate, and the client
//! knows its hash.
//!
//! The configurations made here hold [`transport_config`]. They use TLS 1.3 on aws-lc-rs, and prefer
//! a post-quantum key exchange.

use std::io;

use closecode_quinn_shared::tls::{self, SelfSigned};
pub use closecode_quinn_shared::tls::{Fingerprint, ParseFingerprintError, Trust};

use crate::transport_config;

/// A server's self-signed certificate and its key. `Debug` does not show the key.
#[derive(Debug)]
pub struct Identity(SelfSigned);

impl Identity {
    /// Makes a new ECDSA P-256 key, and a certificate for the name `localhost`.
    ///
    /// # Errors
    ///
    /// If the system has no randomness to give.
    pub fn generate() -> io::Result<Self> {
        SelfSigned::generate(None).map(Self)
    }

    /// The certificate's hash, for clients to pin.
    pub fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint()
    }

    /// The configuration of a server that shows this certificate and speaks the protocol `alpn`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` unless `alpn` is 1 to 255 bytes long.
    pub fn server_config(&self, alpn: &[u8]) -> io::Result<quinn::ServerConfig> {
        self.0.server_config(alpn, transport_config())
    }
}

/// The configuration of a client that speaks the protocol `alpn`.
///
/// # Errors
///
/// `InvalidInput` unless `alpn` is 1 to 255 bytes long.
pub fn client_config(trust: Trust, alpn: &[u8]) -> io::Result<quinn::ClientConfig> {
    tls::client_config(trust, alpn, transport_config())
}
