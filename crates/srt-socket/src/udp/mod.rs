//! The UDP socket: batched where the system allows it, a datagram at a time where not.

#[cfg(any(target_os = "linux", target_os = "macos"))]
mod fragmentation;
#[cfg(target_os = "linux")]
mod linux;
mod options;
pub(crate) mod steering;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::{
    cell::RefCell,
    io::{self, IoSliceMut},
    net::{IpAddr, SocketAddr},
    task::{Context, Poll, ready},
    time::{Duration, Instant, UNIX_EPOCH},
};

pub use options::UdpOptions;
pub(crate) use quinn_udp::BATCH_SIZE;
use quinn_udp::{RecvMeta, UdpSocketState};
use socket2::{Domain, SockRef, Type};
use srt_proto::{Route, Transmit};
use tokio::{io::Interest, net::UdpSocket};

/// The system grants at most its own limit (`net.core.rmem_max` and `wmem_max` on Linux).
const WANTED_SOCKET_BUFFER: usize = 8 << 20;
/// Holds the largest run of datagrams that the kernel joins.
const RECEIVE_SLOT: usize = 1 << 16;

thread_local! {
    /// Per thread, not per socket, so that a thousand callers do not need a thousand of them.
    static RECEIVE_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; BATCH_SIZE * RECEIVE_SLOT]);
}

#[derive(Debug)]
pub(crate) struct Udp {
    socket: UdpSocket,
    is_ipv6: bool,
    /// Otherwise a send need not name its source address, which costs the kernel a lookup.
    is_wildcard: bool,
    batching: Option<UdpSocketState>,
}

pub(crate) fn bind(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = unbound(address, false)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}

/// A socket to bind to `address`. Unless it is `only_v6`, a wildcard IPv6 socket takes IPv4 too, where
/// the system allows it.
pub(crate) fn unbound(address: SocketAddr, only_v6: bool) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if address.is_ipv6() && only_v6 {
        socket.set_only_v6(true)?;
    } else if address.is_ipv6() {
        ignore_failure("dual-stack mode", socket.set_only_v6(false));
    }
    enlarge_buffers(&socket);
    Ok(socket)
}

fn enlarge_buffers(socket: &socket2::Socket) {
    // Linux caps an oversized request, while the BSDs refuse it.
    let sizes = || (0..6).map(|halvings| WANTED_SOCKET_BUFFER >> halvings);
    sizes().find(|&size| socket.set_recv_buffer_size(size).is_ok());
    sizes().find(|&size| socket.set_send_buffer_size(size).is_ok());
}

fn ignore_failure(what: &str, result: io::Result<()>) {
    if let Err(error) = result {
        tracing::debug!(%error, "going without {what}");
    }
}

impl Udp {
    pub(crate) fn new(socket: std::net::UdpSocket, batched: bool) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let local = socket.local_addr()?;
        let (is_ipv6, is_wildcard) = (local.is_ipv6(), local.ip().to_canonical().is_unspecified());
        let socket = UdpSocket::from_std(socket)?;
        let batching = batched.then(|| UdpSocketState::new((&socket).into())).and_then(|state| {
            state.inspect_err(|error| tracing::debug!(%error, "going without batched UDP")).ok()
        });
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        if batched {
            ignore_failure("fragmentation", fragmentation::allow(&socket, is_ipv6));
        }
        Ok(Self { socket, is_ipv6, is_wildcard, batching })
    }

    /// How many datagrams one send may hold.
    pub(crate) fn max_segments(&self) -> usize {
        self.batching.as_ref().map_or(1, UdpSocketState::max_gso_segments)
    }

    /// Hands `on_datagrams` each run of datagrams that came from one sender, up to one batch, with
    /// when it was read, and how long it had waited by then, or zero if the system does not say.
    pub(crate) fn poll_receive(
        &self,
        cx: &mut Context<'_>,
        mut on_datagrams: impl FnMut(Route, Instant, Duration, std::slice::Chunks<'_, u8>),
    ) -> Poll<()> {
        ready!(self.socket.poll_recv_ready(cx)).ok();
        RECEIVE_BUFFER.with_borrow_mut(|buffer| {
            let mut metas = [RecvMeta::default(); BATCH_SIZE];
            let count = self.receive(buffer, &mut metas);
            let (now, since_epoch) = (crate::now(), UNIX_EPOCH.elapsed().unwrap_or_default());
            for (meta, slot) in metas[..count].iter().zip(buffer.chunks(RECEIVE_SLOT)) {
                let local_ip = meta.dst_ip.filter(|_| self.is_wildcard);
                let route = Route::new(canonical(meta.addr)).with_local_ip(local_ip);
                let waited = meta.timestamp.and_then(|at| since_epoch.checked_sub(at));
                on_datagrams(
                    route,
                    now,
                    waited.unwrap_or_default(),
                    slot[..meta.len].chunks(meta.stride.max(1)),
                );
            }
        });
        // Registers the waker if the socket has run dry.
        self.socket.poll_recv_ready(cx).map(drop)
    }

    fn receive(&self, buffer: &mut [u8], metas: &mut [RecvMeta; BATCH_SIZE]) -> usize {
        let mut count = 0;
        let result = match &self.batching {
            Some(state) => self.socket.try_io(Interest::READABLE, || {
                let mut slots = buffer.chunks_mut(RECEIVE_SLOT);
                let mut slots: [_; BATCH_SIZE] =
                    std::array::from_fn(|_| IoSliceMut::new(slots.next().unwrap_or_default()));
                count = state.recv((&self.socket).into(), &mut slots, metas)?;
                // A short batch has emptied the socket, which saves the call that would find that out.
                if count < BATCH_SIZE { Err(io::ErrorKind::WouldBlock.into()) } else { Ok(()) }
            }),
            None => metas.iter_mut().zip(buffer.chunks_mut(RECEIVE_SLOT)).try_for_each(
                |(meta, slot)| {
                    (meta.len, meta.addr) = self.socket.try_recv_from(slot)?;
                    meta.stride = meta.len;
                    count += 1;
                    Ok(())
                },
            ),
        };
        // Windows reports an ICMP error for an earlier send here. It says nothing about the socket.
        if let Err(error) = result
            && error.kind() != io::ErrorKind::WouldBlock
        {
            tracing::debug!(%error, "receive failed");
        }
        count
    }

    /// Sends without asking the runtime, so it also works while that shuts down. After `WouldBlock`,
    /// `datagrams` is what is left to send. After any other error, some were lost.
    pub(crate) fn try_send(
        &self,
        route: Route,
        datagrams: &mut &[u8],
        segment_size: usize,
    ) -> io::Result<()> {
        match self.send_raw(route, datagrams, segment_size) {
            Err(error) if datagrams.len() > segment_size && !is_full(&error) => {}
            result => return result,
        }
        // This route's network card may lack the offload, or its MTU may need fragments. Either can
        // change, and a refusal costs one call in many, so the next batch is tried all the same.
        let mut outcome = Ok(());
        for datagram in datagrams.chunks(segment_size) {
            match self.send_raw(route, datagram, segment_size) {
                Err(error) if is_full(&error) => return Err(error),
                result => outcome = outcome.and(result),
            }
            *datagrams = &datagrams[datagram.len()..];
        }
        outcome
    }

    /// Sends as many of the first batches as one system call takes, and returns how many. It leaves a
    /// lone one, and any that fails, to [`try_send`](Self::try_send).
    #[cfg(target_os = "linux")]
    pub(crate) fn try_send_many<'a>(
        &self,
        batches: impl Iterator<Item = (Transmit, &'a [u8])> + Clone,
    ) -> usize {
        // The messages of one call share their control messages.
        let control = |(transmit, contents): &(Transmit, &[u8])| {
            (transmit.route.local_ip, gso_size(contents, transmit.segment_size))
        };
        let Some(shared @ (source, segments)) = batches.clone().next().as_ref().map(control) else {
            return 0;
        };
        let alike = batches.take_while(|batch| control(batch) == shared);
        if self.batching.is_none() || alike.clone().nth(1).is_none() {
            return 0;
        }
        let messages =
            alike.map(|(it, contents)| (mapped(it.route.remote_addr, self.is_ipv6), contents));
        linux::send(&self.socket, source, segments, messages).unwrap_or(0)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn try_send_many<'a>(&self, _: impl Iterator<Item = (Transmit, &'a [u8])>) -> usize {
        0
    }

    fn send_raw(&self, route: Route, contents: &[u8], segment_size: usize) -> io::Result<()> {
        let destination = mapped(route.remote_addr, self.is_ipv6);
        match &self.batching {
            None => SockRef::from(&self.socket).send_to(contents, &destination.into()).map(drop),
            #[cfg(target_os = "linux")]
            Some(_) => {
                let (segments, message) =
                    (gso_size(contents, segment_size), (destination, contents));
                linux::send(&self.socket, route.local_ip, segments, [message].into_iter()).map(drop)
            }
            #[cfg(not(target_os = "linux"))]
            Some(state) => {
                let transmit = quinn_udp::Transmit {
                    destination,
                    ecn: None,
                    contents,
                    segment_size: Some(segment_size),
                    src_ip: route.local_ip,
                };
                state.try_send((&self.socket).into(), &transmit)
            }
        }
    }

    /// For after [`try_send`](Self::try_send) would have blocked: calls `retry` whenever there is room,
    /// until it returns true.
    pub(crate) fn poll_retry(
        &self,
        cx: &mut Context<'_>,
        mut retry: impl FnMut() -> bool,
    ) -> Poll<()> {
        // An error means that the runtime is stopping, and will drop the task.
        while let Poll::Ready(Ok(())) = self.socket.poll_send_ready(cx) {
            let retry = || retry().then_some(()).ok_or(io::ErrorKind::WouldBlock.into());
            if self.socket.try_io(Interest::WRITABLE, retry).is_ok() {
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }
}

#[cfg(target_os = "linux")]
fn gso_size(contents: &[u8], segment_size: usize) -> Option<usize> {
    (contents.len() > segment_size).then_some(segment_size)
}

/// Whether a send failed because the socket's buffer is full.
pub(crate) fn is_full(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::WouldBlock
}

/// Gives an IPv4 peer of a dual-stack socket as IPv4.
pub(crate) fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => (ip, address.port()).into(),
        IpAddr::V6(_) => address,
    }
}

/// Gives an IPv4 peer as an IPv6 socket has to address it.
pub fn mapped(address: SocketAddr, is_ipv6_socket: bool) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(ip) if is_ipv6_socket => (ip.to_ipv6_mapped(), address.port()).into(),
        _ => address,
    }
}
