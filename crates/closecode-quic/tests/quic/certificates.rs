//! Pinning, and the protocol name.

use std::{io, sync::Arc};

use closecode::{CloseCode, Origin};
use closecode_quic::{
    Config, Endpoint,
    quinn::{ServerConfig, crypto::rustls::QuicServerConfig},
    tls::{self, Fingerprint, Identity, Trust},
};
use quinn::rustls::{
    self,
    crypto::aws_lc_rs::sign::any_ecdsa_type,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::support::{ALPN, ANY_PORT, bounded, dial_with, listen, refusal};

#[tokio::test]
async fn a_pin_admits_its_certificate_and_no_other() {
    bounded(async {
        let identity = Identity::generate().unwrap();
        let pinned = tls::client_config(Trust::Pinned(identity.fingerprint()), ALPN).unwrap();

        let config = identity.server_config(ALPN).unwrap();
        let server = Endpoint::listen(ANY_PORT, config, Config::default()).unwrap();
        let connection = dial_with(pinned.clone(), &server).await.unwrap();
        let chain = connection.quinn().peer_identity().unwrap();
        let chain = chain.downcast::<Vec<CertificateDer>>().unwrap();
        assert_eq!(Fingerprint::of(&chain[0]), identity.fingerprint());

        let info = refusal(dial_with(pinned, &listen(Config::default())).await);
        assert_eq!(info.by(), Origin::Local);
        assert_eq!(info.transport_reason(), Some("TLS alert 48: certificate not trusted"));
    })
    .await;
}

#[tokio::test]
async fn a_server_without_the_certificates_key_is_refused() {
    bounded(async {
        let certificate = rcgen::generate_simple_self_signed([]).unwrap().cert.der().clone();
        let pin = Fingerprint::of(&certificate);
        let other_key =
            PrivatePkcs8KeyDer::from(rcgen::KeyPair::generate().unwrap().serialize_der());
        let mismatched =
            CertifiedKey::new(vec![certificate], any_ecdsa_type(&other_key.into()).unwrap());

        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let mut crypto = rustls::ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(mismatched)));
        crypto.alpn_protocols = vec![ALPN.into()];
        let config =
            ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(crypto).unwrap()));
        let server = Endpoint::listen(ANY_PORT, config, Config::default()).unwrap();

        for trust in [Trust::Pinned(pin), Trust::AnyCertificate] {
            let info = refusal(dial_with(tls::client_config(trust, ALPN).unwrap(), &server).await);
            assert_eq!(info.transport_reason(), Some("TLS alert 51: bad handshake signature"));
        }
    })
    .await;
}

#[tokio::test]
async fn another_alpn_reads_as_a_failed_negotiation() {
    bounded(async {
        let client = tls::client_config(Trust::AnyCertificate, b"other").unwrap();
        let info = refusal(dial_with(client, &listen(Config::default())).await);
        assert_eq!(info.by(), Origin::Remote);
        assert_eq!(info.code(), CloseCode::PROTOCOL_NEGOTIATION_FAILED);
        assert_eq!(info.transport_reason(), Some("TLS alert 120: no common ALPN protocol"));
    })
    .await;
}

#[test]
fn an_alpn_that_tls_cannot_carry_is_an_error() {
    let identity = Identity::generate().unwrap();
    for alpn in [&[][..], &[b'x'; 256]] {
        let client = tls::client_config(Trust::AnyCertificate, alpn);
        assert_eq!(client.unwrap_err().kind(), io::ErrorKind::InvalidInput);
        assert_eq!(identity.server_config(alpn).unwrap_err().kind(), io::ErrorKind::InvalidInput);
    }
}

#[test]
fn debug_output_leaves_out_the_key() {
    assert!(format!("{:?}", Identity::generate().unwrap()).contains("secret key elided"));
}
