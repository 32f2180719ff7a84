//! The listener's certificates: an authority's, or self-signed ones that follow one another.
//!
//! A self-signed one depends only on the node's identity and on its period, so nothing is stored.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use libp2p_identity::Keypair;
use p256::{
    ecdsa::{DerSignature, SigningKey, signature::Signer},
    pkcs8::EncodePrivateKey,
};
use quinn::{
    ServerConfig,
    rustls::{
        pki_types::{CertificateDer, PrivatePkcs8KeyDer},
        server::ResolvesServerCert,
        time_provider::TimeProvider,
    },
};
use rcgen::{CertificateParams, DistinguishedName, DnType, PKCS_ECDSA_P256_SHA256};
use ring::hmac;

use super::{
    Config,
    address::{CertHash, hash_of},
    tls,
};
use crate::{lock, transport::quic::derive_secret};

const DOMAIN: &[u8] = b"closecode webtransport certificate";
const HOUR: u64 = 60 * 60;
/// How long one certificate is shown, in seconds.
const PERIOD: u64 = 13 * 24 * HOUR;
/// How much earlier and later it is valid, for clocks that are off. Browsers allow 14 days in all.
const SKEW: u64 = 11 * HOUR;

/// What a listener shows at one time.
pub(super) struct Current {
    period: u64,
    pub(super) server: Arc<ServerConfig>,
    /// Of this certificate and the next.
    pub(super) advertised: Vec<CertHash>,
    /// For Noise, with the last one's too: a browser wants every hash of its address confirmed.
    pub(super) confirmed: Vec<CertHash>,
}

pub(super) struct Certificates {
    /// All but the TLS settings.
    base: ServerConfig,
    of_authority: Option<Arc<dyn ResolvesServerCert>>,
    secret: hmac::Key,
    /// How long before a multiple of [`PERIOD`] this node's begin, so that nodes do not change together.
    offset: u64,
    clock: Arc<dyn TimeProvider>,
    current: Mutex<Option<Arc<Current>>>,
}

impl Certificates {
    pub(super) fn new(key: &Keypair, base: ServerConfig, config: &Config) -> io::Result<Self> {
        let secret = derive_secret(key, DOMAIN)?;
        let offset = hmac::sign(&secret, b"offset");
        let offset = offset.as_ref().first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
        Ok(Self {
            base,
            of_authority: config.certificate.clone(),
            secret,
            offset: offset % PERIOD,
            clock: config.clock.clone(),
            current: Mutex::default(),
        })
    }

    pub(super) fn current(&self) -> io::Result<Arc<Current>> {
        let period = if self.of_authority.is_some() { 0 } else { self.period()? };
        match &mut *lock(&self.current) {
            Some(current) if current.period == period => Ok(current.clone()),
            outdated => Ok(outdated.insert(Arc::new(self.of_period(period)?)).clone()),
        }
    }

    fn period(&self) -> io::Result<u64> {
        let now =
            self.clock.current_time().ok_or_else(|| io::Error::other("the clock has no time"))?;
        Ok(now.as_secs().saturating_add(self.offset) / PERIOD)
    }

    fn of_period(&self, period: u64) -> io::Result<Current> {
        let (resolver, confirmed) = match &self.of_authority {
            Some(resolver) => (resolver.clone(), Vec::new()),
            None => {
                let (last, _) = self.derive(period.saturating_sub(1))?;
                let ((certificate, key), (next, _)) =
                    (self.derive(period)?, self.derive(period + 1)?);
                let hashes = [&last, &certificate, &next].map(|it| hash_of(it));
                (tls::single_certificate(certificate, key)?, hashes.into())
            }
        };
        let mut server = self.base.clone();
        server.crypto = tls::server(resolver)?;
        let advertised = confirmed.iter().skip(1).copied().collect();
        Ok(Current { period, server: Arc::new(server), advertised, confirmed })
    }

    fn derive(
        &self,
        period: u64,
    ) -> io::Result<(CertificateDer<'static>, PrivatePkcs8KeyDer<'static>)> {
        // One seed in 2^32 is not below the curve's order.
        let seed =
            |attempt| hmac::sign(&self.secret, &[&period.to_be_bytes()[..], &[attempt]].concat());
        let key =
            (0..=u8::MAX).find_map(|attempt| SigningKey::from_slice(seed(attempt).as_ref()).ok());
        let key = key.ok_or_else(|| io::Error::other("no key can be derived"))?;

        let date = |period: u64, skew: fn(u64) -> u64| {
            let seconds = period.saturating_mul(PERIOD).saturating_sub(self.offset);
            let since_epoch = Duration::from_secs(skew(seconds)).try_into().ok();
            let date = since_epoch.and_then(|it| rcgen::date_time_ymd(1970, 1, 1).checked_add(it));
            date.ok_or_else(|| io::Error::other("the clock is too far ahead for a certificate"))
        };
        // Each field that rcgen would choose is set, since another byte would be another address.
        let mut params = CertificateParams::new(["localhost".into()]).map_err(io::Error::other)?;
        params.not_before = date(period, |start| start.saturating_sub(SKEW))?;
        params.not_after = date(period + 1, |end| end.saturating_add(SKEW))?;
        params.serial_number = Some((period + 1).into());
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, "libp2p");

        let pkcs8 = key.to_pkcs8_der().map_err(io::Error::other)?.as_bytes().to_vec();
        let public = key.verifying_key().to_sec1_point(false).as_bytes().to_vec();
        let certificate = params.self_signed(&Rfc6979 { key, public }).map_err(io::Error::other)?;
        Ok((certificate.into(), pkcs8.into()))
    }
}

/// Signs the same bytes alike each time, which rcgen's own ECDSA keys do not.
struct Rfc6979 {
    key: SigningKey,
    public: Vec<u8>,
}

impl rcgen::PublicKeyData for Rfc6979 {
    fn der_bytes(&self) -> &[u8] {
        &self.public
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for Rfc6979 {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let signature: DerSignature = self.key.sign(message);
        Ok(signature.as_bytes().to_vec())
    }
}
