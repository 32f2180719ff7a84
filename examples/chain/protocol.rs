//! What the chain's nodes agree on.

use libp2p::{identify, identity::Keypair};

closecode_libp2p::codes! {
    /// The reasons for a goodbye.
    pub(crate) fn chain_codes();
    close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
    close STILL_SYNCING = 0x1_0002, BackOff, "the node cannot serve peers until it has synced";
    close SLOT_EXPIRED = 0x1_0003, RedialWhenNeeded, "the peer has had its turn";
}

pub(crate) const OLD_FORK: &str = "/chain/1";
pub(crate) const NEW_FORK: &str = "/chain/2";

/// Identify stands in for the status message in which a peer names its fork.
pub(crate) fn status(key: &Keypair, fork: &str) -> identify::Behaviour {
    identify::Behaviour::new(identify::Config::new(fork.into(), key.public()))
}
