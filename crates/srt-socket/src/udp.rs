//! The UDP socket: batched where the system allows it, a datagram at a time where not.

use std::{
    cell::RefCell,
    io::{self, IoSliceMut},
    net::{IpAddr, SocketAddr},
    task::{Context, Poll, ready},
    time::{Duration, UNIX_EPOCH},
};

use quinn_udp::{BATCH_SIZE, RecvMeta, UdpSocketState};
use socket2::{Domain, SockRef, Type};
use srt_proto::Route;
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
    batching: Option<UdpSocketState>,
    /// Set once the system has refused a batch and then taken its datagrams singly.
    segmentation_failed: bool,
}

/// Unless it is `only_v6`, a wildcard IPv6 socket takes IPv4 too, where the system allows it.
pub(crate) fn bind(address: SocketAddr, only_v6: bool) -> io::Result<std::net::UdpSocket> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    if address.is_ipv6() && only_v6 {
        socket.set_only_v6(true)?;
    } else if address.is_ipv6() {
        ignore_failure("dual-stack mode", socket.set_only_v6(false));
    }
    // Linux caps an oversized request, while the BSDs refuse it.
    let sizes = || (0..6).map(|halvings| WANTED_SOCKET_BUFFER >> halvings);
    sizes().find(|&size| socket.set_recv_buffer_size(size).is_ok());
    sizes().find(|&size| socket.set_send_buffer_size(size).is_ok());
    socket.bind(&address.into())?;
    Ok(socket.into())
}

fn ignore_failure(what: &str, result: io::Result<()>) {
    if let Err(error) = result {
        tracing::debug!(%error, "going without {what}");
    }
}

/// quinn-udp forbids fragmentation, as QUIC must. SRT does not probe the path's MTU, so it would
/// lose every full packet on a tunnel.
#[cfg(target_os = "linux")]
fn allow_fragmentation(socket: &UdpSocket, is_ipv6: bool) -> io::Result<()> {
    use rustix::net::sockopt::{self, Ipv4PathMtuDiscovery, Ipv6PathMtuDiscovery};
    if is_ipv6 {
        sockopt::set_ipv6_mtu_discover(socket, Ipv6PathMtuDiscovery::WANT)?;
    }
    Ok(sockopt::set_ip_mtu_discover(socket, Ipv4PathMtuDiscovery::WANT)?)
}

impl Udp {
    pub(crate) fn new(socket: std::net::UdpSocket, batched: bool) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let is_ipv6 = socket.local_addr()?.is_ipv6();
        let socket = UdpSocket::from_std(socket)?;
        let batching = batched.then(|| UdpSocketState::new((&socket).into())).and_then(|state| {
            state.inspect_err(|error| tracing::debug!(%error, "going without batched UDP")).ok()
        });
        #[cfg(target_os = "linux")]
        ignore_failure("fragmentation", allow_fragmentation(&socket, is_ipv6));
        Ok(Self { socket, is_ipv6, batching, segmentation_failed: false })
    }

    /// How many datagrams one send may hold.
    pub(crate) fn max_segments(&self) -> usize {
        match &self.batching {
            Some(state) if !self.segmentation_failed => state.max_gso_segments(),
            _ => 1,
        }
    }

    /// Hands `on_datagrams` each run of datagrams that came from one sender, up to one batch,
    /// with how long it has waited to be read, or zero if the system does not say.
    pub(crate) fn poll_receive(
        &self,
        cx: &mut Context<'_>,
        mut on_datagrams: impl FnMut(Route, Duration, std::slice::Chunks<'_, u8>),
    ) -> Poll<()> {
        ready!(self.socket.poll_recv_ready(cx)).ok();
        RECEIVE_BUFFER.with_borrow_mut(|buffer| {
            let mut metas = [RecvMeta::default(); BATCH_SIZE];
            let count = self.receive(buffer, &mut metas);
            for (meta, slot) in metas[..count].iter().zip(buffer.chunks(RECEIVE_SLOT)) {
                let route = Route::new(canonical(meta.addr)).with_local_ip(meta.dst_ip);
                let waited = meta.timestamp.and_then(|at| (UNIX_EPOCH + at).elapsed().ok());
                on_datagrams(
                    route,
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

    /// Sends without asking the runtime, so it also works while that shuts down.
    pub(crate) fn try_send(
        &mut self,
        route: Route,
        datagrams: &[u8],
        segment_size: usize,
    ) -> io::Result<()> {
        match self.send_raw(route, datagrams, segment_size) {
            Err(error)
                if datagrams.len() > segment_size && error.kind() != io::ErrorKind::WouldBlock =>
            {
                // The network card may lack the offload, or the path's MTU may need fragments.
                datagrams
                    .chunks(segment_size)
                    .try_for_each(|one| self.send_raw(route, one, segment_size))?;
                tracing::debug!(%error, "going without segmented sends");
                self.segmentation_failed = true;
                Ok(())
            }
            result => result,
        }
    }

    fn send_raw(&self, route: Route, contents: &[u8], segment_size: usize) -> io::Result<()> {
        let destination = match route.remote_addr.ip() {
            IpAddr::V4(ip) if self.is_ipv6 => {
                (ip.to_ipv6_mapped(), route.remote_addr.port()).into()
            }
            _ => route.remote_addr,
        };
        let Some(state) = &self.batching else {
            return SockRef::from(&self.socket).send_to(contents, &destination.into()).map(drop);
        };
        let transmit = quinn_udp::Transmit {
            destination,
            ecn: None,
            contents,
            segment_size: Some(segment_size),
            src_ip: route.local_ip,
        };
        state.try_send((&self.socket).into(), &transmit)
    }

    /// For after [`try_send`](Self::try_send) would have blocked: retries once there is room.
    pub(crate) fn poll_send(
        &self,
        cx: &mut Context<'_>,
        route: Route,
        datagrams: &[u8],
        segment_size: usize,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.socket.poll_send_ready(cx))?;
            match self
                .socket
                .try_io(Interest::WRITABLE, || self.send_raw(route, datagrams, segment_size))
            {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return Poll::Ready(result),
            }
        }
    }
}

/// Gives an IPv4 peer of a dual-stack socket as IPv4.
pub(crate) fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        IpAddr::V4(ip) => (ip, address.port()).into(),
        IpAddr::V6(_) => address,
    }
}
