//! Secrets that are the same whenever the node runs with this identity.

use std::io;

use libp2p_identity::Keypair;
use ring::hmac;

/// `domain` keeps one use's secret apart from another's.
pub(crate) fn derive_secret(identity: &Keypair, domain: &[u8]) -> io::Result<hmac::Key> {
    let secret = match identity.derive_secret(domain) {
        Some(secret) => secret.to_vec(),
        // RSA gives no secret. But its signatures are deterministic, and this one is never sent.
        None => identity.sign(domain).map_err(io::Error::other)?,
    };
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &secret))
}
