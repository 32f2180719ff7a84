//! A path that can be cut.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tokio::net::UdpSocket;

use crate::loopback;

/// Passes datagrams between one caller and a listener, until the test's runtime stops.
pub(super) struct Forwarder {
    pub(super) address: SocketAddr,
    is_cut: Arc<AtomicBool>,
}

impl Forwarder {
    pub(super) async fn to(listener: SocketAddr) -> Self {
        let socket = UdpSocket::bind(loopback()).await.unwrap();
        let forwarder = Self { address: socket.local_addr().unwrap(), is_cut: Arc::default() };
        let is_cut = forwarder.is_cut.clone();
        tokio::spawn(async move {
            let (mut datagram, mut caller) = ([0; 1500], None);
            while let Ok((length, from)) = socket.recv_from(&mut datagram).await {
                let to = if from == listener { caller } else { Some(listener) };
                caller = Some(from).filter(|&from| from != listener).or(caller);
                if let Some(to) = to.filter(|_| !is_cut.load(Ordering::Relaxed)) {
                    socket.send_to(&datagram[..length], to).await.unwrap();
                }
            }
        });
        forwarder
    }

    pub(super) fn set_cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, Ordering::Relaxed);
    }
}
