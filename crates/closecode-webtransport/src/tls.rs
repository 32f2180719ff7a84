//! TLS without a certificate authority, as browsers allow it: the server signs its own short-lived
//! certificate, and the page passes its hash in `serverCertificateHashes`.
//!
//! The configurations made here hold [`transport_config`]. They use TLS 1.3 on ring, which has no
//! post-quantum key exchange.

mod fingerprint;
mod verifier;

use std::{
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::{
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
    version::TLS13,
};

pub use self::fingerprint::{Fingerprint, ParseFingerprintError};
use self::verifier::Verifier;
use crate::transport_config;

/// The ALPN protocol of HTTP/3, and so of WebTransport.
pub const ALPN: &[u8] = b"h3";

// Browsers accept two weeks in all.
const LIFETIME: Duration = Duration::from_secs(13 * 24 * 60 * 60);
const SLOW_CLOCKS: Duration = Duration::from_secs(12 * 60 * 60);

/// Callers that the listener has yet to look at, and the bytes that each may send meanwhile.
const MAX_INCOMING: usize = 4096;
const INCOMING_BUFFER: u64 = 16 << 10;

/// A server's self-signed certificate and its key. `Debug` does not show the key.
#[derive(Debug)]
pub struct Identity {
    certificate: CertificateDer<'static>,
    key: PrivatePkcs8KeyDer<'static>,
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
        let epoch = rcgen::date_time_ymd(1970, 1, 1);
        let mut params = CertificateParams::new(["localhost".into()]).map_err(io::Error::other)?;
        (params.not_before, params.not_after) = (epoch + now - SLOW_CLOCKS, epoch + now + LIFETIME);

        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)?;
        Ok(Self {
            certificate: params.self_signed(&key).map_err(io::Error::other)?.into(),
            key: key.serialize_der().into(),
            expires: SystemTime::UNIX_EPOCH + now + LIFETIME,
        })
    }

    /// The certificate's hash, for clients to pin.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.certificate)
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
        let mut tls = rustls::ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate.clone()], self.key.clone_key().into())
            .map_err(io::Error::other)?;
        tls.alpn_protocols = vec![ALPN.into()];

        let crypto = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(crypto));
        config.transport_config(transport_config().into());
        config.max_incoming(MAX_INCOMING).incoming_buffer_size(INCOMING_BUFFER);
        Ok(config)
    }
}

/// Which certificate a client accepts. Unlike a browser it checks no dates, but the server must
/// always prove that it has the certificate's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Only the one with this hash.
    Pinned(Fingerprint),
    /// Any. The session is encrypted, but anyone on the path can pose as the server.
    AnyCertificate,
}

/// The configuration of a client.
///
/// # Errors
///
/// If rustls lacks what QUIC needs.
pub fn client_config(trust: Trust) -> io::Result<quinn::ClientConfig> {
    let provider = provider();
    let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
    let mut tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    tls.alpn_protocols = vec![ALPN.into()];

    let crypto = QuicClientConfig::try_from(tls).map_err(io::Error::other)?;
    let mut config = quinn::ClientConfig::new(Arc::new(crypto));
    config.transport_config(transport_config().into());
    Ok(config)
}

// rustls deprecates ring for its lack of post-quantum key exchange. It keeps the build light, and an
// endpoint takes configurations made with any other provider.
#[allow(deprecated)]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}
