//! The settings.

use std::{fmt, sync::Arc};

use quinn::rustls::{
    RootCertStore,
    server::ResolvesServerCert,
    time_provider::{DefaultTimeProvider, TimeProvider},
};

use crate::transport::quic;

/// The settings of a WebTransport [`Transport`](super::Transport).
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(super) quic: quic::Config,
    pub(super) certificate: Option<Arc<dyn ResolvesServerCert>>,
    pub(super) roots: Option<Arc<RootCertStore>>,
    pub(super) clock: Arc<dyn TimeProvider>,
}

impl Config {
    /// The timeouts, limits and windows of this transport's connections, also on a port that it shares.
    /// The handshake timeout runs to the end of Noise.
    pub fn with_quic(mut self, config: quic::Config) -> Self {
        self.quic = config;
        self
    }

    /// Shows a certificate from an authority in place of the self-signed ones, so that the addresses
    /// have no `/certhash` and never change.
    ///
    /// `resolver` is asked at each handshake, so it may renew the certificate. For a fixed one there is
    /// [`SingleCertAndKey`](quinn::rustls::sign::SingleCertAndKey).
    pub fn with_certificate(mut self, resolver: Arc<dyn ResolvesServerCert>) -> Self {
        self.certificate = Some(resolver);
        self
    }

    /// The authorities to trust when an address has no `/certhash`. The default is Mozilla's list.
    ///
    /// The certificate must be for the address's IP, or for the name in `…/quic-v1/sni/NAME/webtransport`.
    pub fn with_root_certificates(mut self, roots: RootCertStore) -> Self {
        self.roots = Some(Arc::new(roots));
        self
    }

    /// The clock by which certificates change and are checked. The default is the system's.
    pub fn with_time_provider(mut self, clock: Arc<dyn TimeProvider>) -> Self {
        self.clock = clock;
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        let (quic, clock) = (quic::Config::default(), Arc::new(DefaultTimeProvider));
        Self { quic, certificate: None, roots: None, clock }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("quic", &self.quic).finish_non_exhaustive()
    }
}
