//! The settings of TLS, and the options that make them.

use std::io;

use closecode_quic::tls::{Fingerprint, Trust};

use crate::{
    address::{Address, Stack},
    failure::Failure,
};

const DEFAULT_ALPN: &str = "closecode";

/// The settings of QUIC's handshake, also under WebTransport.
pub(crate) struct Tls {
    alpn: Option<String>,
    /// Which listeners to dial. Without it, none.
    trust: Option<Trust>,
}

impl Tls {
    /// Trusts that certificate, and no other.
    pub(crate) fn pinning(certificate: Option<Fingerprint>) -> Self {
        Self { alpn: None, trust: certificate.map(Trust::Pinned) }
    }

    pub(super) fn trust(&self) -> io::Result<Trust> {
        self.trust.ok_or_else(|| io::Error::other("no certificate is trusted"))
    }

    pub(super) fn alpn(&self) -> &[u8] {
        self.alpn.as_deref().unwrap_or(DEFAULT_ALPN).as_bytes()
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct ListenOptions {
    /// The application protocol to accept [default: closecode]
    #[arg(long, value_name = "NAME", value_parser = alpn, help_heading = "QUIC")]
    alpn: Option<String>,
}

impl ListenOptions {
    pub(crate) fn check_possible_on(&self, addresses: &[Address]) -> Result<(), Failure> {
        if self.alpn.is_some() && !addresses.iter().any(|each| matches!(each.stack, Stack::Quic)) {
            return Err(Failure::usage("--alpn needs a quic:// address"));
        }
        Ok(())
    }

    pub(crate) fn tls(&self) -> Tls {
        Tls { alpn: self.alpn.clone(), trust: None }
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct DialOptions {
    /// Accept only the certificate with this hash, which `listen` prints
    #[arg(long, value_name = "SHA256", help_heading = "QUIC and WebTransport")]
    pin: Option<Fingerprint>,

    /// Accept any certificate
    #[arg(long, conflicts_with = "pin", help_heading = "QUIC and WebTransport")]
    insecure: bool,

    /// The application protocol to ask for on quic:// [default: closecode]
    #[arg(long, value_name = "NAME", value_parser = alpn, help_heading = "QUIC and WebTransport")]
    alpn: Option<String>,
}

impl DialOptions {
    /// A multiaddr has no `stack`.
    pub(crate) fn tls(&self, stack: Option<&Stack>) -> Result<Tls, Failure> {
        let trust = self.pin.map(Trust::Pinned).or(self.insecure.then_some(Trust::AnyCertificate));
        if self.alpn.is_some() && !matches!(stack, Some(Stack::Quic)) {
            return Err(Failure::usage("--alpn needs a quic:// address"));
        }
        match stack.filter(|stack| matches!(stack, Stack::Quic | Stack::WebTransport(_))) {
            Some(stack) if trust.is_none() => Err(Failure::usage(format!(
                "{}:// needs --pin SHA256, with the hash that the listener prints, or --insecure \
                 to accept any certificate",
                stack.scheme()
            ))),
            // Ignoring a pin would let the user believe that the peer was checked.
            None if self.pin.is_some() => {
                Err(Failure::usage("--pin needs a quic:// or webtransport:// address"))
            }
            _ => Ok(Tls { alpn: self.alpn.clone(), trust }),
        }
    }
}

fn alpn(text: &str) -> Result<String, &'static str> {
    if !(1..=255).contains(&text.len()) {
        return Err("an ALPN protocol name is 1 to 255 bytes long");
    }
    Ok(text.to_owned())
}
