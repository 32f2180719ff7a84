//! Knows when the peer has acknowledged what was written.
//!
//! quinn reports that only for a finished stream. But it keeps a written [`Bytes`] until all of it
//! is acknowledged or the stream is reset, so a buffer that notices its own release tells the rest.
//! quinn does not promise that, so a release that comes too early is looked out for.

mod account;

use std::{
    future::pending,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
};

use bytes::Bytes;
use futures_util::FutureExt;
use quinn::{SendStream, StoppedError};
use tokio::{runtime::Handle, sync::oneshot};

pub(crate) use self::account::Account;
use crate::send_half::StopWatches;

/// The fewest streams that are finished between two sweeps.
const SWEEP_INTERVAL: usize = 32;
/// From this many streams, a sweep does not rely on their priority.
const THOROUGH_SWEEP: usize = 1024;

/// Stands for the unacknowledged data of a stream or a connection, and is dropped with the last of it.
#[derive(Debug, Default)]
pub struct Hold<T = ()> {
    /// First, so that it is dropped before anyone hears of the release.
    pub(crate) state: T,
    _connection: Option<Arc<Hold>>,
    watcher: OnceLock<oneshot::Sender<()>>,
}

impl<T> Hold<T> {
    /// One for a stream, which keeps its connection's alive.
    pub(crate) fn within(connection: Arc<Hold>, state: T) -> Arc<Self> {
        Arc::new(Self { state, _connection: Some(connection), watcher: OnceLock::new() })
    }

    /// Lets go, and waits until all others have. Call it once for a hold.
    pub async fn released(self: Arc<Self>) {
        let (watcher, dropped) = oneshot::channel();
        let _ = self.watcher.set(watcher);
        drop(self);
        let _ = dropped.await;
    }
}

impl Hold {
    /// Makes `data` keep this hold for as long as quinn keeps any part of it.
    pub fn attach(self: Arc<Self>, data: Vec<u8>) -> Bytes {
        struct Held {
            data: Vec<u8>,
            _hold: Arc<Hold>,
        }

        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.data
            }
        }

        Bytes::from_owner(Held { data, _hold: self })
    }
}

/// What a graceful close of one connection has to wait for.
#[derive(Debug)]
pub struct Delivery {
    pub(crate) quinn: quinn::Connection,
    /// Writes can happen on any thread, so the runtime is remembered.
    pub(crate) runtime: Handle,
    pub(crate) account: Arc<Account>,
    pub(crate) stop_watches: StopWatches,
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

impl Delivery {
    /// Must be called on a tokio runtime.
    pub fn new(quinn: quinn::Connection) -> Self {
        let ledger = Ledger::default();
        Self {
            quinn,
            runtime: Handle::current(),
            account: Arc::default(),
            stop_watches: StopWatches::default(),
            data: Arc::downgrade(&ledger.data),
            ledger: Mutex::new(Some(ledger)),
        }
    }

    /// Empty once a close has begun to wait. The connection's cause is on record by then.
    pub fn ledger(&self) -> MutexGuard<'_, Option<Ledger>> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a close wait, unless it has begun to.
    pub fn hold(&self) -> Option<Arc<Hold>> {
        self.ledger().as_ref().map(|ledger| ledger.data.clone())
    }

    /// Waits for all data and every FIN. False if the connection ended first. The caller sets the
    /// deadline: this waits for ever on data whose delivery cannot be known.
    pub async fn acknowledged(&self) -> bool {
        let Some(Ledger { data, finished }) = self.ledger().take() else { return false };
        data.released().await;
        for stream in finished {
            if let Err(StoppedError::ConnectionLost(_)) = stream.stopped().await {
                return false;
            }
        }
        self.checked_acks();
        if self.account.is_in_doubt() {
            return pending().await;
        }
        true
    }

    /// Stops taking entries, and returns whether data is left unacknowledged.
    pub fn give_up(&self) -> bool {
        drop(self.ledger().take());
        self.data.strong_count() > 0 || self.account.is_in_doubt()
    }

    /// How many ACK frames have come. Checks that they can explain the releases so far.
    pub(crate) fn checked_acks(&self) -> u64 {
        // In this order, since both grow.
        let (due, acks) = (self.account.acks_due(), self.quinn.stats().frame_rx.acks);
        if acks < due {
            self.account.note_early_release();
        }
        acks
    }
}

impl Ledger {
    /// Makes a close wait for the FIN of `stream`.
    pub fn add_finished(&mut self, stream: SendStream) {
        let finished = &mut self.finished;
        if finished.len() == finished.capacity() {
            // quinn forgets a stream once its FIN is acknowledged. Unlike `stopped`, asking for the
            // priority allocates nothing, so it picks those that are worth asking. Sweeping only
            // when full costs a constant amount a stream.
            let is_thorough = finished.len() >= THOROUGH_SWEEP;
            finished.retain(|stream| {
                let may_be_gone = is_thorough || stream.priority().is_err();
                !(may_be_gone && stream.stopped().now_or_never() == Some(Ok(None)))
            });
            finished.reserve(finished.len().max(SWEEP_INTERVAL));
        }
        finished.push(stream);
    }
}

#[cfg(all(test, feature = "tls"))]
pub(crate) mod tests {
    use quinn::{Connection, Endpoint};

    use super::*;
    use crate::{config::transport_config, tls};

    pub(crate) async fn connect() -> (Connection, Connection) {
        let any_port = "127.0.0.1:0".parse().unwrap();
        let identity = tls::SelfSigned::generate(None).unwrap();
        let config = identity.server_config(b"t", transport_config()).unwrap();
        let server = Endpoint::server(config, any_port).unwrap();
        let trust = tls::client_config(tls::Trust::AnyCertificate, b"t", transport_config());
        let client = Endpoint::client(any_port).unwrap();
        let dial = client.connect_with(trust.unwrap(), server.local_addr().unwrap(), "a").unwrap();
        let peer = server.accept().await.unwrap().await.unwrap();
        (dial.await.unwrap(), peer)
    }

    #[tokio::test]
    async fn only_acknowledged_fins_are_swept() -> Result<(), Box<dyn std::error::Error>> {
        let (connection, _peer) = connect().await;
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
