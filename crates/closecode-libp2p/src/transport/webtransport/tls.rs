//! TLS for either end, and the dialer's check of a certificate against the address's hashes.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use closecode::{CloseInfo, Origin};
use closecode_webtransport::ALPN;
use quinn::{
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
    rustls::{
        CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, ServerConfig,
        SignatureScheme,
        client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature},
        pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
        server::ResolvesServerCert,
        sign::{CertifiedKey, SingleCertAndKey},
        version::TLS13,
    },
};

use super::{
    Config,
    address::{CertHash, hash_of},
};

// QUIC's error codes for two of TLS's alerts (RFC 9001, section 4.8).
const CERTIFICATE_EXPIRED: u64 = 0x100 + 45;
const UNKNOWN_CA: u64 = 0x100 + 48;

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| aws_lc_rs::default_provider().into());
static WEB_ROOTS: LazyLock<Arc<RootCertStore>> =
    LazyLock::new(|| Arc::new(webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect()));

pub(super) fn single_certificate(
    certificate: CertificateDer<'static>,
    key: PrivatePkcs8KeyDer<'static>,
) -> io::Result<Arc<dyn ResolvesServerCert>> {
    let certified = CertifiedKey::from_der(vec![certificate], key.into(), &PROVIDER);
    Ok(Arc::new(SingleCertAndKey::from(certified.map_err(io::Error::other)?)))
}

pub(super) fn server(
    certificate: Arc<dyn ResolvesServerCert>,
) -> io::Result<Arc<QuicServerConfig>> {
    let mut tls = ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    tls.alpn_protocols = vec![ALPN.into()];
    // A resumed session would show no certificate to check a hash against.
    tls.send_tls13_tickets = 0;
    Ok(Arc::new(tls.try_into().map_err(io::Error::other)?))
}

/// With no `hashes`, the certificate has to be an authority's.
pub(super) fn client(hashes: &[CertHash], config: &Config) -> io::Result<Arc<QuicClientConfig>> {
    let builder = ClientConfig::builder_with_details(PROVIDER.clone(), config.clock.clone())
        .with_protocol_versions(&[&TLS13])
        .map_err(io::Error::other)?;
    let builder = match hashes {
        [] => builder.with_root_certificates(config.roots.as_ref().unwrap_or(&WEB_ROOTS).clone()),
        _ => builder.dangerous().with_custom_certificate_verifier(Arc::new(ByHash(hashes.into()))),
    };
    let mut tls = builder.with_no_client_auth();
    tls.alpn_protocols = vec![ALPN.into()];
    Ok(Arc::new(tls.try_into().map_err(io::Error::other)?))
}

/// Says in the record of a dial why this end did not trust the certificate.
pub(super) fn explain(info: CloseInfo, hashes: &[CertHash]) -> CloseInfo {
    let cause = match (info.by(), info.raw(), hashes) {
        (Origin::Local, Some(CERTIFICATE_EXPIRED), _) => {
            "the certificate has expired or is not valid yet; check both clocks"
        }
        (Origin::Local, Some(UNKNOWN_CA), []) => {
            "the address has no certhash, and the certificate is not from a trusted authority"
        }
        (Origin::Local, Some(UNKNOWN_CA), _) => {
            "the certificate has none of the address's certhashes, which are wrong or have expired"
        }
        _ => return info,
    };
    info.with_transport_reason(cause)
}

#[derive(Debug)]
struct ByHash(Vec<CertHash>);

impl ServerCertVerifier for ByHash {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.0.contains(&hash_of(certificate)) {
            return Err(CertificateError::UnknownIssuer.into());
        }
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate)
            .map_err(|_| CertificateError::BadEncoding)?;
        let valid =
            parsed.validity().not_before.timestamp()..=parsed.validity().not_after.timestamp();
        if !i64::try_from(now.as_secs()).is_ok_and(|now| valid.contains(&now)) {
            return Err(CertificateError::Expired.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
