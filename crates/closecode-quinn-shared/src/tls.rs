//! Self-signed certificates, and quinn's configurations for showing and pinning one.

mod fingerprint;
mod verifier;

use std::{io, ops::Range, sync::Arc, time::Duration};

use quinn::{
    TransportConfig,
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
};
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::{
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
    version::TLS13,
};

pub use self::fingerprint::{Fingerprint, ParseFingerprintError};
use self::verifier::Verifier;

/// Clients whose first packet the listener has yet to look at.
const MAX_INCOMING: usize = 4096;
/// What each of them may send meanwhile: a long ClientHello, since early data is off.
const INCOMING_BUFFER: u64 = 16 << 10;

/// A certificate for `localhost`, and the ECDSA P-256 key that signed it. `Debug` does not show the
/// key.
#[derive(Debug)]
pub struct SelfSigned {
    certificate: CertificateDer<'static>,
    key: PrivatePkcs8KeyDer<'static>,
}

impl SelfSigned {
    /// Makes a new key. `validity` counts from 1970; without it the certificate lasts for centuries.
    ///
    /// # Errors
    ///
    /// If the system has no randomness to give.
    pub fn generate(validity: Option<Range<Duration>>) -> io::Result<Self> {
        let mut params = CertificateParams::new(["localhost".into()]).map_err(io::Error::other)?;
        if let Some(Range { start, end }) = validity {
            let epoch = rcgen::date_time_ymd(1970, 1, 1);
            (params.not_before, params.not_after) = (epoch + start, epoch + end);
        }
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(io::Error::other)?;
        let certificate = params.self_signed(&key).map_err(io::Error::other)?.into();
        Ok(Self { certificate, key: key.serialize_der().into() })
    }

    /// The certificate's hash.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.certificate)
    }

    /// The configuration of a server that shows this certificate and speaks the protocol `alpn`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` unless `alpn` is 1 to 255 bytes long.
    pub fn server_config(
        &self,
        alpn: &[u8],
        transport: TransportConfig,
    ) -> io::Result<quinn::ServerConfig> {
        let mut tls = rustls::ServerConfig::builder_with_provider(default_provider().into())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate.clone()], self.key.clone_key().into())
            .map_err(io::Error::other)?;
        tls.alpn_protocols = protocols(alpn)?;

        let crypto = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
        let mut config = quinn::ServerConfig::with_crypto(Arc::new(crypto));
        config
            .transport_config(Arc::new(transport))
            .max_incoming(MAX_INCOMING)
            .incoming_buffer_size(INCOMING_BUFFER);
        Ok(config)
    }
}

/// Which certificate a client accepts. Its names and dates are not checked, but the server must
/// always prove that it has the certificate's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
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
pub fn client_config(
    trust: Trust,
    alpn: &[u8],
    transport: TransportConfig,
) -> io::Result<quinn::ClientConfig> {
    let provider = default_provider();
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
    config.transport_config(Arc::new(transport));
    Ok(config)
}

fn protocols(alpn: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    if !(1..=255).contains(&alpn.len()) {
        let text = "an ALPN protocol name is 1 to 255 bytes long";
        return Err(io::Error::new(io::ErrorKind::InvalidInput, text));
    }
    Ok(vec![alpn.to_vec()])
}
