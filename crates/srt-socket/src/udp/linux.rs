//! Sending on Linux. quinn-udp gives each datagram a traffic class, which replaces the socket's, and
//! stops all GSO after one refused batch.

use std::{
    cell::RefCell,
    io::{self, IoSlice},
    net::{IpAddr, SocketAddr},
    os::fd::AsRawFd,
    thread::LocalKey,
};

use nix::{
    libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo},
    sys::socket::{
        ControlMessage, MsgFlags, MultiHeaders, SockaddrIn, SockaddrIn6, SockaddrLike, cmsg_space,
        sendmmsg,
    },
};
use smallvec::SmallVec;
use tokio::net::UdpSocket;

/// The most messages of one `sendmmsg`.
const MAX_MESSAGES: usize = 32;

/// A header's control buffer must be just as long as its messages.
struct Header<A> {
    control_len: usize,
    inner: MultiHeaders<A>,
}

/// One for each of the six sets of control messages. `sendmsg` would allocate at every call.
type Headers<A> = RefCell<Vec<Header<A>>>;

// Not one of `SockaddrStorage`: to count what was sent, nix would look at the family of addresses that
// only `recvmmsg` initializes.
thread_local! {
    static HEADERS_V4: Headers<SockaddrIn> = const { RefCell::new(Vec::new()) };
    static HEADERS_V6: Headers<SockaddrIn6> = const { RefCell::new(Vec::new()) };
}

/// Sends up to [`MAX_MESSAGES`], which GSO cuts at `segment_size` if that is given. Returns how many the
/// system took, and an error only if it took none.
pub(super) fn send<'a>(
    socket: &UdpSocket,
    source: Option<IpAddr>,
    segment_size: Option<usize>,
    messages: impl Iterator<Item = (SocketAddr, &'a [u8])>,
) -> io::Result<usize> {
    let mut messages = messages.peekable();
    if let Some((SocketAddr::V4(_), _)) = messages.peek() {
        let messages = messages.map_while(|(to, contents)| match to {
            SocketAddr::V4(to) => Some((to.into(), contents)),
            SocketAddr::V6(_) => None,
        });
        send_with(&HEADERS_V4, socket, source, segment_size, messages)
    } else {
        let messages = messages.map_while(|(to, contents)| match to {
            SocketAddr::V4(_) => None,
            SocketAddr::V6(to) => Some((to.into(), contents)),
        });
        send_with(&HEADERS_V6, socket, source, segment_size, messages)
    }
}

fn send_with<'a, A: SockaddrLike + Copy>(
    headers: &'static LocalKey<Headers<A>>,
    socket: &UdpSocket,
    source: Option<IpAddr>,
    segment_size: Option<usize>,
    messages: impl Iterator<Item = (A, &'a [u8])>,
) -> io::Result<usize> {
    let (to, slices): (SmallVec<[_; MAX_MESSAGES]>, SmallVec<[_; MAX_MESSAGES]>) = messages
        .take(MAX_MESSAGES)
        .map(|(to, contents)| (Some(to), [IoSlice::new(contents)]))
        .unzip();
    let (v4, v6, segment);
    let (mut control, mut control_len) = (SmallVec::<[_; 2]>::new(), 0);
    if let Some(segment_size) = segment_size {
        segment = u16::try_from(segment_size).map_err(|_| io::ErrorKind::InvalidInput)?;
        control.push(ControlMessage::UdpGsoSegments(&segment));
        control_len += cmsg_space::<u16>();
    }
    match source {
        Some(IpAddr::V4(ip)) => {
            let ipi_spec_dst = in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
            v4 = in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr: in_addr { s_addr: 0 } };
            control.push(ControlMessage::Ipv4PacketInfo(&v4));
            control_len += cmsg_space::<in_pktinfo>();
        }
        Some(IpAddr::V6(ip)) => {
            v6 = in6_pktinfo { ipi6_ifindex: 0, ipi6_addr: in6_addr { s6_addr: ip.octets() } };
            control.push(ControlMessage::Ipv6PacketInfo(&v6));
            control_len += cmsg_space::<in6_pktinfo>();
        }
        None => {}
    }

    let send = |headers: &mut Vec<Header<A>>| {
        let at = headers.iter().position(|it| it.control_len == control_len).unwrap_or_else(|| {
            let buffer = (control_len > 0).then(|| vec![0; control_len]);
            headers.push(Header {
                control_len,
                inner: MultiHeaders::preallocate(MAX_MESSAGES, buffer),
            });
            headers.len() - 1
        });
        let (header, flags) = (&mut headers[at].inner, MsgFlags::empty());
        sendmmsg(socket.as_raw_fd(), header, &slices[..], &to[..], &control[..], flags)
            .map(Iterator::count)
    };
    // A runtime that is dropped with its thread still sends SHUTDOWNs.
    let sent = headers.try_with(|headers| send(&mut headers.borrow_mut()));
    Ok(sent.unwrap_or_else(|_| send(&mut Vec::new()))?)
}
