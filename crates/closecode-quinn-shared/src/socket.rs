//! Stands between quinn and its UDP socket.

mod batches;

use std::{
    fmt,
    io::{self, IoSliceMut},
    net::{SocketAddr, UdpSocket},
    pin::Pin,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    task::{Context, Poll, ready},
};

use quinn::{
    AsyncUdpSocket, Runtime, TokioRuntime, UdpPoller,
    udp::{RecvMeta, Transmit},
};

use self::batches::Batches;

/// Sends a transmit on the bare socket, or does not.
pub type TrySend = fn(&Arc<dyn AsyncUdpSocket>, &Transmit<'_>) -> io::Result<()>;

/// Sees each datagram, with its sender, before quinn does.
pub type Observe = Box<dyn Fn(SocketAddr, &[u8]) + Send + Sync>;

/// A place for an observer of a socket that is already in use.
#[derive(Clone, Default)]
pub struct Observer(pub Arc<OnceLock<Observe>>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}

/// Makes a socket that gives quinn one datagram a buffer, and leaves the sending to `send`.
///
/// # Errors
///
/// If the socket cannot be set up.
pub fn wrap(socket: UdpSocket, send: TrySend) -> io::Result<Arc<dyn AsyncUdpSocket>> {
    wrap_observed(socket, send, Observer::default())
}

/// Like [`wrap`], with an observer.
///
/// # Errors
///
/// If the socket cannot be set up.
pub fn wrap_observed(
    socket: UdpSocket,
    send: TrySend,
    observer: Observer,
) -> io::Result<Arc<dyn AsyncUdpSocket>> {
    let bare = TokioRuntime.wrap_udp_socket(socket)?;
    let batches = (bare.max_receive_segments() > 1).then(|| Mutex::new(Batches::new()));
    Ok(Arc::new(Socket { bare, send, observer, batches }))
}

#[derive(Debug)]
struct Socket {
    bare: Arc<dyn AsyncUdpSocket>,
    send: TrySend,
    observer: Observer,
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
        let count = ready!(match &self.batches {
            Some(batches) => {
                let mut batches = batches.lock().unwrap_or_else(PoisonError::into_inner);
                batches.poll_datagrams(bufs, meta, |bufs, meta| self.bare.poll_recv(cx, bufs, meta))
            }
            None => self.bare.poll_recv(cx, bufs, meta),
        })?;
        if let Some(observe) = self.observer.0.get() {
            for (buf, meta) in bufs.iter().zip(meta).take(count) {
                observe(meta.addr, buf.get(..meta.len).unwrap_or(buf));
            }
        }
        Poll::Ready(Ok(count))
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
