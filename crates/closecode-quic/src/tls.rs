//! TLS without a certificate authority: the server signs its own certificate, and the client
//! knows its hash.
//!
//! The configurations made here hold [`transport_config`]. They use TLS 1.3 on ring, which has no
//! post-quantum key exchange.

mod fingerprint;
mod verifier;

use std::{io, sync::Arc};

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::{
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
    version::TLS13,
};

pub use self::fingerprint::{Fingerprint, ParseFingerprintError};
use self::verifier::Verifier;
use crate::transport_config;

/// Callers whose first packet the listener has yet to look at.
const MAX_INCOMING: usize = 4096;
/// What each of them may send meanwhile: a long ClientHello, since early data is off.
const INCOMING_BUFFER: u64 = 16 << 10;

/// A server's self-signed certificate and its key. `Debug` does not show the key.
#[derive(Debug)]
pub struct Identity {
    certificate: CertificateDer<'static>,
    key: PrivatePkcs8KeyDer<'static>,
}

impl Identity {
    /// Makes a new ECDSA P-256 key, and a certificate for the name `localhost`.
    ///
    /// # Errors
    ///
    /// If the system has no randomness to give.
    pub fn generate() -> io::Result<Self> {
        let made =
            rcgen::generate_simple_self_signed(["localhost".into()]).map_err(io::Error::other)?;
        Ok(Self { certificate: made.cert.into(), key: made.signing_key.serialize_der().into() })
    }

    /// The certificate's hash, for clients to pin.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.certificate)
    }

    /// The configuration of a server that shows this certificate and speaks the protocol `alpn`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` unless `alpn` is 1 to 255 bytes long.
    pub fn server_config(&self, alpn: &[u8]) -> io::Result<quinn::ServerConfig> {
        let mut tls = rustls::ServerConfig::builder_with_provider(provider().into())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate.clone()], self.key.clone_key().into())
            .map_err(io::Error::other)?;
        tls.alpn_protocols = protocols(alpn)?;

        let crypto = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(crypto));
        config
            .transport_config(Arc::new(transport_config()))
            .max_incoming(MAX_INCOMING)
            .incoming_buffer_size(INCOMING_BUFFER);
        Ok(config)
    }
}

/// Which certificate a client accepts. Its names and dates are not checked, but the server must
/// always prove that it has the certificate's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Only the one with this hash.
    Pinned(Fingerprint),
    /// Any. The connection is encrypted, but anyone on the path can pose as the server.
    AnyCertificate,
}

/// The configuration of a client that speaks the protocol `alpn`.
///
/// # Errors
///
/// `InvalidInput` unless `alpn` is 1 to 255 bytes long.
pub fn client_config(trust: Trust, alpn: &[u8]) -> io::Result<quinn::ClientConfig> {
    let provider = provider();
    let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
    let mut tls = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    tls.alpn_protocols = protocols(alpn)?;

    let crypto = QuicClientConfig::try_from(tls).map_err(io::Error::other)?;
    let mut config = quinn::ClientConfig::new(Arc::new(crypto));
    config.transport_config(Arc::new(transport_config()));
    Ok(config)
}

// rustls deprecates this provider because it has no post-quantum key exchange. It keeps the build
// light, and an endpoint takes configurations made with any other.
#[allow(deprecated)]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

fn protocols(alpn: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    if !(1..=255).contains(&alpn.len()) {
        let text = "an ALPN protocol name is 1 to 255 bytes long";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, text));
    }
    Ok(vec![alpn.to_vec()])
}
