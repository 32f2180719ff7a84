//! Hole punching in the listener's role: open our NAT towards a peer, and wait for its dial.

use std::{
    collections::{HashMap, hash_map::Entry},
    convert::Infallible,
    io,
    net::{SocketAddr, UdpSocket},
    ops::RangeInclusive,
    sync::{Arc, Mutex},
    time::Duration,
};

use quinn::Incoming;
use tokio::sync::oneshot;

use crate::lock;

/// The pause between two datagrams, as the DCUtR specification gives it.
const PAUSE_MS: RangeInclusive<u64> = 10..=200;

/// The punches that are under way on one listening port.
#[derive(Debug)]
pub(super) struct HolePunches {
    socket: UdpSocket,
    awaited: Mutex<HashMap<SocketAddr, oneshot::Sender<Incoming>>>,
}

impl HolePunches {
    pub(super) fn new(socket: UdpSocket) -> Self {
        Self { socket, awaited: Mutex::default() }
    }

    /// Claims the next incoming connection from `remote`. The future punches until that comes.
    pub(super) fn start(
        self: Arc<Self>,
        remote: SocketAddr,
    ) -> io::Result<impl Future<Output = io::Result<Incoming>>> {
        let incoming = self.claim(remote)?;
        Ok(async move {
            tokio::select! {
                // The sender lives in `self`, and leaves only to send.
                incoming = incoming => incoming.map_err(io::Error::other),
                Err(error) = self.punch(remote) => Err(error),
            }
        })
    }

    /// Hands an incoming connection to the punch that waits for it, or else gives it back.
    pub(super) fn divert(&self, incoming: Incoming) -> Option<Incoming> {
        match lock(&self.awaited).remove(&incoming.remote_address()) {
            Some(punch) => punch.send(incoming).err(),
            None => Some(incoming),
        }
    }

    fn claim(&self, remote: SocketAddr) -> io::Result<oneshot::Receiver<Incoming>> {
        let mut awaited = lock(&self.awaited);
        awaited.retain(|_, punch| !punch.is_closed());
        let Entry::Vacant(entry) = awaited.entry(remote) else {
            let text = format!("a hole punch to {remote} is already under way");
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, text));
        };
        let (sender, incoming) = oneshot::channel();
        entry.insert(sender);
        Ok(incoming)
    }

    async fn punch(&self, remote: SocketAddr) -> io::Result<Infallible> {
        loop {
            match self.socket.send_to(&rand::random::<[u8; 64]>(), remote) {
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => tokio::time::sleep(Duration::from_millis(rand::random_range(PAUSE_MS))).await,
            }
        }
    }
}
