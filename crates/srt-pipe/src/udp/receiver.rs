//! Receiving datagrams.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use socket2::{Domain, SockRef, Socket, Type};
use tokio::{net::UdpSocket, time::timeout};

use super::{UdpUrl, interfaces, into_tokio, ipv4_only, overflows::Overflows, wildcard};
use crate::lock;

/// Encoders send a frame in one burst.
const RECEIVE_BUFFER: usize = 4 << 20;

/// After so long without a datagram, a group's source looks whether the interfaces have changed.
const SILENCE: Duration = Duration::from_secs(1);

pub(crate) struct UdpReceiver {
    url: UdpUrl,
    local_addr: SocketAddr,
    /// The socket in use, and the overflows of those before it.
    current: Mutex<(Arc<Bound>, u64)>,
    malformed: AtomicU64,
}

struct Bound {
    socket: UdpSocket,
    overflows: Overflows,
    /// As they were at the bind, if the socket is tied to one of them.
    interfaces: Option<Vec<interfaces::Address>>,
}

impl UdpReceiver {
    pub(crate) fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// The next payload that is not empty. Cancel-safe.
    pub(crate) async fn recv<'b>(&self, buffer: &'b mut [u8]) -> io::Result<&'b [u8]> {
        loop {
            let bound = lock(&self.current).0.clone();
            let received = match &bound.interfaces {
                None => bound.socket.recv(buffer).await,
                Some(known) => match timeout(SILENCE, bound.socket.recv(buffer)).await {
                    Ok(received) => received,
                    Err(_) => {
                        self.bind_again_if_changed(known).await;
                        continue;
                    }
                },
            };
            let length = match received {
                Ok(length) => length,
                Err(error) if is_passing(&error) => continue,
                Err(error) => return Err(error),
            };
            match self.url.rtp.map_or(Some(0..length), |header| header.payload(&buffer[..length])) {
                Some(payload) if payload.is_empty() => {}
                Some(payload) => return Ok(&buffer[payload]),
                None => _ = self.malformed.fetch_add(1, Relaxed),
            }
        }
    }

    /// A membership goes with its interface, and one that is made anew, as a USB modem's is, has none.
    async fn bind_again_if_changed(&self, known: &[interfaces::Address]) {
        if interfaces::addresses() != known
            && let Ok(bound) = self.bind_again().await
        {
            let overflows = self.overflows();
            *lock(&self.current) = (Arc::new(bound), overflows);
        }
    }

    async fn bind_again(&self) -> io::Result<Bound> {
        let port = self.local_addr.port();
        if self.url.reuse != Some(false) {
            return self.url.bound(port).await;
        }
        // The old socket stays until the new one works, so the two share the port for a moment.
        let old = lock(&self.current).0.clone();
        SockRef::from(&old.socket).set_reuse_address(true)?;
        let new = UdpUrl { reuse: Some(true), ..self.url.clone() }.bound(port).await;
        SockRef::from(&new.as_ref().unwrap_or(&old).socket).set_reuse_address(false)?;
        new
    }

    /// The datagrams that the kernel has dropped at this socket, or 0 where it does not tell. It takes
    /// several system calls.
    pub(crate) fn overflows(&self) -> u64 {
        let (bound, earlier) = &*lock(&self.current);
        earlier + bound.overflows.count()
    }

    /// The datagrams that an `rtp://` source has dropped for not being RTP.
    pub(crate) fn malformed(&self) -> u64 {
        self.malformed.load(Relaxed)
    }
}

/// Whether it tells of one ICMP message or one moment, and not of the socket.
fn is_passing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Interrupted
            | ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionReset
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
            | ErrorKind::NetworkDown
            | ErrorKind::OutOfMemory
    )
}

impl UdpUrl {
    /// Binds the address, and joins it if it is a group.
    pub(crate) async fn receiver(&self) -> io::Result<UdpReceiver> {
        let bound = self.bound(self.host_port.port()).await?;
        let (url, local_addr) = (self.clone(), bound.socket.local_addr()?);
        let current = Mutex::new((Arc::new(bound), 0));
        Ok(UdpReceiver { url, local_addr, current, malformed: AtomicU64::new(0) })
    }

    async fn bound(&self, port: u16) -> io::Result<Bound> {
        let at_port = |mut local: SocketAddr| {
            local.set_port(port);
            self.bind(local)
        };
        let addresses = interfaces::addresses();
        let socket = into_tokio(self.resolvable()?.bind(at_port).await?)?;
        let interfaces = (self.is_multicast() || self.adapter.is_some()).then_some(addresses);
        Ok(Bound { overflows: Overflows::of(&socket)?, socket, interfaces })
    }

    fn bind(&self, mut local: SocketAddr) -> io::Result<Socket> {
        match self.adapter {
            Some(adapter) if local.ip().is_unspecified() => local.set_ip(adapter.into()),
            Some(_) if local.is_ipv6() => return Err(ipv4_only("adapter")),
            _ => {}
        }
        let is_group = local.ip().is_multicast();
        let is_broadcast =
            matches!(local, SocketAddr::V4(it) if interfaces::is_broadcast(*it.ip()));
        if self.source.is_some() && !(is_group && local.is_ipv4()) {
            return Err(io::Error::other("option source needs an IPv4 multicast group"));
        }
        let socket = Socket::new(Domain::for_address(local), Type::DGRAM, None)?;
        match self.buffer {
            Some(size) => socket.set_recv_buffer_size(size)?,
            None => drop(socket.set_recv_buffer_size(RECEIVE_BUFFER)),
        }
        if local.is_ipv6() {
            // Where the system refuses, IPv6 alone still works.
            let _ = socket.set_only_v6(false);
        }
        // Linux would also deliver from each interface where any other socket has joined the group.
        match (local, self.adapter) {
            #[cfg(target_os = "linux")]
            (SocketAddr::V4(_), _) if is_group => socket.set_multicast_all_v4(false)?,
            // IPv6's option of that name compares groups, but not interfaces.
            (SocketAddr::V6(group), _) if is_group => {
                interfaces::receive_only_on(&socket, group.scope_id());
            }
            (_, Some(adapter)) if is_broadcast && !adapter.is_unspecified() => {
                interfaces::receive_only_on(&socket, interfaces::index_of_adapter(adapter)?);
            }
            _ => {}
        }
        // Other programs may want the same datagrams.
        let is_shared = is_group || is_broadcast;
        socket.set_reuse_address(self.reuse.unwrap_or(is_shared))?;
        // Binding the group keeps out other groups on this port. Windows cannot, and needs no help.
        let bound =
            if is_shared && cfg!(windows) { (wildcard(local), local.port()).into() } else { local };
        socket.bind(&bound.into())?;

        let adapter = self.adapter.unwrap_or(Ipv4Addr::UNSPECIFIED);
        match (local, self.source) {
            _ if !is_group => {}
            (SocketAddr::V4(group), Some(source)) => {
                socket.join_ssm_v4(&source, group.ip(), &adapter)?;
            }
            (SocketAddr::V4(group), None) => socket.join_multicast_v4(group.ip(), &adapter)?,
            (SocketAddr::V6(group), _) => socket.join_multicast_v6(group.ip(), group.scope_id())?,
        }
        Ok(socket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn pair(url: UdpUrl) -> (UdpReceiver, UdpSocket) {
        let receiver = url.receiver().await.unwrap();
        let sender = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        sender.connect(("127.0.0.1", receiver.local_addr().port())).await.unwrap();
        (receiver, sender)
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn every_datagram_is_received_or_counted_though_none_follows_the_drops() {
        for host in ["127.0.0.1", "[::ffff:127.0.0.1]"] {
            let url = UdpUrl::parse(&format!("{host}:0?rcvbuf=8192"), crate::Side::Source).unwrap();
            let ((receiver, sender), (idle, _)) = (pair(url.clone()).await, pair(url).await);
            for _ in 0..100 {
                sender.send(&[1; 1000]).await.unwrap();
            }
            let (mut received, mut buffer) = (0, [0; 1000]);
            let accounted = async {
                while received + receiver.overflows() != 100 {
                    let next = timeout(Duration::from_millis(20), receiver.recv(&mut buffer));
                    received += u64::from(next.await.is_ok());
                }
            };
            timeout(Duration::from_secs(30), accounted).await.unwrap();
            assert!((1..50).contains(&received), "{received}");
            assert_eq!(idle.overflows(), 0);
        }
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_group_with_reuse_off_is_bound_again_and_stays_unshared() {
        let url = "239.1.77.4:0?adapter=127.0.0.1&reuse=0";
        let receiver = UdpUrl::parse(url, crate::Side::Source).unwrap().receiver().await.unwrap();
        let first = lock(&receiver.current).0.clone();
        receiver.bind_again_if_changed(&[]).await;
        let second = lock(&receiver.current).0.clone();
        assert!(!Arc::ptr_eq(&first, &second));
        assert!(!SockRef::from(&second.socket).reuse_address().unwrap());
    }

    #[tokio::test]
    async fn what_is_not_rtp_is_counted_and_an_empty_payload_is_skipped() {
        let (receiver, sender) = pair(UdpUrl::parse_rtp("127.0.0.1:0").unwrap()).await;
        for datagram in [&b"GET / HTTP/1.1"[..], b"\x80!sstimessrc", b"\x80!sstimessrcdata"] {
            sender.send(datagram).await.unwrap();
        }
        let mut buffer = [0; 100];
        let payload = timeout(Duration::from_secs(30), receiver.recv(&mut buffer)).await.unwrap();
        assert_eq!((payload.unwrap(), receiver.malformed()), (&b"data"[..], 1));
    }
}
