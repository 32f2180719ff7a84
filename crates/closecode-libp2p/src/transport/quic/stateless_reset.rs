//! What lets a restarted node end the connections that it has forgotten (RFC 9000, section 10.3).

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use libp2p_identity::Keypair;
use quinn::{ConnectionId, ConnectionIdGenerator, EndpointConfig};
use ring::hmac;

use super::secret::derive_secret;

const DOMAIN: &[u8] = b"closecode quic stateless reset";
const CONNECTION_ID_LENGTH: usize = 8;
/// After a restart every peer needs a reset, and quinn's default allows only 50 a second. A reset is
/// shorter than the packet that it answers.
const RESET_INTERVAL: Duration = Duration::from_millis(1);

/// A secret that is the same whenever the node runs with this identity.
#[derive(Debug)]
pub(super) struct ResetSecret(hmac::Key);

impl ResetSecret {
    pub(super) fn of(identity: &Keypair) -> io::Result<Self> {
        derive_secret(identity, DOMAIN).map(Self)
    }

    /// Each address gets a key of its own. Otherwise one port would hand anyone the tokens that end
    /// the connections of another (RFC 9000, section 21.11).
    pub(super) fn configure(&self, endpoint: &mut EndpointConfig, local: SocketAddr) {
        let key = hmac::sign(&self.0, local.to_string().as_bytes());
        endpoint
            .reset_key(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, key.as_ref())))
            .cid_generator(|| Box::new(RandomIds))
            .min_reset_interval(RESET_INTERVAL);
    }
}

/// quinn's own generator ignores the IDs of an earlier run. With a lasting key it would have only
/// 2^24 IDs for all runs, few enough to collect the token of each (RFC 9000, section 10.3.2).
struct RandomIds;

impl ConnectionIdGenerator for RandomIds {
    fn generate_cid(&mut self) -> ConnectionId {
        ConnectionId::new(&rand::random::<[u8; CONNECTION_ID_LENGTH]>())
    }

    fn cid_len(&self) -> usize {
        CONNECTION_ID_LENGTH
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}
