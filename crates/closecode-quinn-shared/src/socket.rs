//! Stands between quinn and its UDP socket.

mod batches;

use std::{
    io::{self, IoSliceMut},
    net::{SocketAddr, UdpSocket},
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
};

use quinn::{
    AsyncUdpSocket, Runtime, TokioRuntime, UdpPoller,
    udp::{RecvMeta, Transmit},
};

use self::batches::Batches;

/// Sends a transmit on the bare socket, or does not.
pub type TrySend = fn(&Arc<dyn AsyncUdpSocket>, &Transmit<'_>) -> io::Result<()>;

/// Makes a socket that gives quinn one datagram a buffer, and leaves the sending to `send`.
///
/// # Errors
///
/// If the socket cannot be set up.
pub fn wrap(socket: UdpSocket, send: TrySend) -> io::Result<Arc<dyn AsyncUdpSocket>> {
    let bare = TokioRuntime.wrap_udp_socket(socket)?;
    let batches = (bare.max_receive_segments() > 1).then(|| Mutex::new(Batches::new()));
    Ok(Arc::new(Socket { bare, send, batches }))
}

#[derive(Debug)]
struct Socket {
    bare: Arc<dyn AsyncUdpSocket>,
    send: TrySend,
    /// Absent on a system without GRO.
    batches: Option<Mutex<Batches>>,
}

impl AsyncUdpSocket for Socket {
    fn try_send(&self, transmit: &Transmit<'_>) -> io::Result<()> {
        (self.send)(&self.bare, transmit)
    }

    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        self.bare.clone().create_io_poller()
    }

    fn poll_recv(
        &self,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let Some(batches) = &self.batches else { return self.bare.poll_recv(cx, bufs, meta) };
        let mut batches = batches.lock().unwrap_or_else(PoisonError::into_inner);
        batches.poll_datagrams(bufs, meta, |bufs, meta| self.bare.poll_recv(cx, bufs, meta))
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.bare.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        self.bare.max_transmit_segments()
    }

    fn max_receive_segments(&self) -> usize {
        self.bare.max_receive_segments()
    }

    fn may_fragment(&self) -> bool {
        self.bare.may_fragment()
    }
}
