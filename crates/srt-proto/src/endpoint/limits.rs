//! How much of a port's limits is in use, by all its workers together. The draft has no limits.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use super::derivations::DerivationLimiter;
use crate::EndpointConfig;

/// Clones count together. Only handshakes and closes take the lock.
#[derive(Clone, Debug)]
pub(super) struct Limits {
    config: EndpointConfig,
    usage: Arc<Mutex<Usage>>,
}

#[derive(Debug)]
pub(super) struct Usage {
    connections: usize,
    pending_handshakes: usize,
    derivations: DerivationLimiter,
    close_records: u64,
}

/// Why a handshake cannot become pending.
pub(super) enum Exceeded {
    PendingHandshakes,
    KeyDerivations,
}

impl Limits {
    pub(super) fn new(config: EndpointConfig) -> Self {
        let derivations = DerivationLimiter::new(config.max_key_derivations);
        let usage = Usage { connections: 0, pending_handshakes: 0, derivations, close_records: 0 };
        Self { config, usage: Arc::new(Mutex::new(usage)) }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn is_full(&self) -> bool {
        self.lock().connections >= self.config.max_connections
    }

    /// Returns false if there is no room.
    pub(super) fn add_connection(&self) -> bool {
        let mut usage = self.lock();
        let has_room = usage.connections < self.config.max_connections;
        usage.connections += usize::from(has_room);
        has_room
    }

    pub(super) fn remove_connection(&self) {
        self.lock().connections -= 1;
    }

    pub(super) fn add_pending(
        &self,
        now: Instant,
        caller: IpAddr,
        needs_key: bool,
    ) -> Result<(), Exceeded> {
        let mut usage = self.lock();
        if usage.pending_handshakes >= self.config.max_pending_handshakes {
            return Err(Exceeded::PendingHandshakes);
        } else if needs_key && !usage.derivations.allow(now, caller) {
            return Err(Exceeded::KeyDerivations);
        }
        usage.pending_handshakes += 1;
        Ok(())
    }

    pub(super) fn remove_pending(&self) {
        self.lock().pending_handshakes -= 1;
    }

    /// Returns the new record's number.
    pub(super) fn add_close_record(&self) -> u64 {
        let mut usage = self.lock();
        usage.close_records += 1;
        usage.close_records - 1
    }

    /// The number of the oldest record that is still in the history.
    pub(super) fn oldest_close_record(&self) -> u64 {
        self.lock().close_records.saturating_sub(self.config.close_history as u64)
    }
}
