//! Knows when the peer has acknowledged what was written.
//!
//! quinn reports that only for a finished stream. But it keeps a written [`Bytes`] until all of it
//! is acknowledged or the stream is reset, so a buffer that notices its own release tells the rest.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use bytes::Bytes;
use quinn::{SendStream, StoppedError};
use smallvec::SmallVec;
use tokio::sync::oneshot;

/// A write of up to this size shares one allocation with its bookkeeping.
const INLINE_COPY: usize = 96;
/// The fewest streams that are finished between two sweeps.
const SWEEP_INTERVAL: usize = 32;

/// Stands for the unacknowledged data of a stream or a connection, and is dropped with the last of it.
#[derive(Debug, Default)]
pub struct Hold {
    _connection: Option<Arc<Self>>,
    watcher: OnceLock<oneshot::Sender<()>>,
}

impl Hold {
    /// One for a stream, which keeps its connection's alive.
    pub fn within(connection: Arc<Self>) -> Arc<Self> {
        Arc::new(Self { _connection: Some(connection), watcher: OnceLock::new() })
    }

    /// Lets go, and waits until all others have. Call it once for a hold.
    pub async fn released(self: Arc<Self>) {
        let (watcher, dropped) = oneshot::channel();
        let _ = self.watcher.set(watcher);
        drop(self);
        let _ = dropped.await;
    }

    /// A copy of `data` that keeps this hold for as long as quinn keeps any part of it.
    pub fn copy(self: Arc<Self>, data: &[u8]) -> Bytes {
        struct Held {
            data: SmallVec<[u8; INLINE_COPY]>,
            _hold: Arc<Hold>,
        }

        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.data
            }
        }

        Bytes::from_owner(Held { data: SmallVec::from_slice(data), _hold: self })
    }
}

/// What a graceful close of one connection has to wait for.
#[derive(Debug)]
pub struct Delivery {
    /// A close takes it, so whatever is entered here is waited for.
    ledger: Mutex<Option<Ledger>>,
    data: Weak<Hold>,
}

/// The entries of a [`Delivery`].
#[derive(Debug, Default)]
pub struct Ledger {
    data: Arc<Hold>,
    /// The streams whose FIN may not have been acknowledged yet.
    finished: Vec<SendStream>,
}

impl Default for Delivery {
    fn default() -> Self {
        let ledger = Ledger::default();
        Self { data: Arc::downgrade(&ledger.data), ledger: Mutex::new(Some(ledger)) }
    }
}

impl Delivery {
    /// Empty once a close has begun to wait. The connection's cause is on record by then.
    pub fn ledger(&self) -> MutexGuard<'_, Option<Ledger>> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a close wait, unless it has begun to.
    pub fn hold(&self) -> Option<Arc<Hold>> {
        self.ledger().as_ref().map(|ledger| ledger.data.clone())
    }

    /// Waits for all data and every FIN. False if the connection ended first.
    pub async fn acknowledged(&self) -> bool {
        let Some(Ledger { data, finished }) = self.ledger().take() else { return false };
        data.released().await;
        for stream in finished {
            if let Err(StoppedError::ConnectionLost(_)) = stream.stopped().await {
                return false;
            }
        }
        true
    }

    /// Stops taking entries, and returns whether data is left unacknowledged.
    pub fn give_up(&self) -> bool {
        drop(self.ledger().take());
        self.data.strong_count() > 0
    }
}

impl Ledger {
    /// Makes a close wait for the FIN of `stream`.
    pub fn add_finished(&mut self, stream: SendStream) {
        let finished = &mut self.finished;
        if finished.len() == finished.capacity() {
            // quinn forgets a stream once its FIN is acknowledged. Unlike `stopped`, asking for the
            // priority allocates nothing. Sweeping only when full costs a constant amount a stream.
            finished.retain(|stream| stream.priority().is_ok());
            finished.reserve(finished.len().max(SWEEP_INTERVAL));
        }
        finished.push(stream);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_copy_is_waited_for_until_its_last_part_is_released() {
        let delivery = Delivery::default();
        let mut tail = Hold::within(delivery.hold().unwrap()).copy(b"head tail");
        let mut acknowledged = pin!(delivery.acknowledged());
        drop(tail.split_to(5));
        assert_eq!((&mut acknowledged).now_or_never(), None);
        assert!(delivery.hold().is_none());
        drop(tail);
        assert_eq!(acknowledged.now_or_never(), Some(true));
    }

    #[cfg(feature = "tls")]
    #[tokio::test]
    async fn only_acknowledged_fins_are_swept() -> Result<(), Box<dyn std::error::Error>> {
        use quinn::Endpoint;

        use crate::{config::transport_config, tls};

        let (any_port, identity) = ("127.0.0.1:0".parse()?, tls::SelfSigned::generate(None)?);
        let server = Endpoint::server(identity.server_config(b"t", transport_config())?, any_port)?;
        let trust = tls::client_config(tls::Trust::AnyCertificate, b"t", transport_config())?;
        let dial = Endpoint::client(any_port)?.connect_with(trust, server.local_addr()?, "a")?;
        let _peer = server.accept().await.ok_or("no caller")?.await?;
        let connection = dial.await?;

        let mut ledger = Ledger::default();
        let (never_acknowledged, _) = connection.open_bi().await?;
        let kept = never_acknowledged.id();
        ledger.add_finished(never_acknowledged);
        // Ten at a time, since each acknowledgement is delayed.
        for _ in 0..20 {
            let mut streams = Vec::new();
            for _ in 0..10 {
                let (mut stream, _) = connection.open_bi().await?;
                stream.finish()?;
                streams.push(stream);
            }
            for stream in streams {
                stream.stopped().await?;
                ledger.add_finished(stream);
            }
        }
        assert!(ledger.finished.len() <= 2 * SWEEP_INTERVAL);
        assert_eq!(ledger.finished[0].id(), kept);
        Ok(())
    }
}
