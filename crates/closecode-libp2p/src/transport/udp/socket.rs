//! Binding a UDP socket, also where one that is closing still has the address.
//!
//! A close is repeated for seconds, and nothing can take the socket from it. But Linux lets a new
//! socket bind beside the old one if both allow that, and gives the datagrams to the newer.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    sync::Mutex,
    time::{Duration, Instant},
};

use socket2::{Domain, Protocol, SockRef, Socket, Type};

use crate::lock;

/// A close that finds the receive buffer full of data is dropped, so ask for a large one.
const SOCKET_BUFFER: usize = 4 << 20;
/// Longer than any close is repeated.
const CLOSING_TIME: Duration = Duration::from_secs(10);
const CAN_SHARE: bool = cfg!(any(target_os = "linux", target_os = "android"));

/// The addresses that were [released](release) lately. Only these are ever shared: any other may be
/// another program's.
static RELEASED: Mutex<Vec<(SocketAddr, Instant)>> = Mutex::new(Vec::new());

pub(super) fn bind(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
    if address.is_ipv6() {
        // So that `/ip4/0.0.0.0` and `/ip6/::` can listen on the same port.
        socket.set_only_v6(true)?;
    }
    // Some systems refuse what is over their limit, and the default size works too.
    let _ = socket.set_recv_buffer_size(SOCKET_BUFFER);
    let _ = socket.set_send_buffer_size(SOCKET_BUFFER);
    socket.set_nonblocking(true)?;
    let is_shared = was_released(address);
    if is_shared {
        socket.set_reuse_address(true)?;
    }
    socket.bind(&address.into())?;
    if is_shared {
        socket.set_reuse_address(false)?;
    }
    Ok(socket.into())
}

/// Lets a new socket have the address of this one, which has only its last packets to send.
pub(super) fn release(socket: &UdpSocket, address: SocketAddr) {
    if !CAN_SHARE || SockRef::from(socket).set_reuse_address(true).is_err() {
        return;
    }
    if !address.ip().is_unspecified() {
        // It would win over a newer socket on the wildcard address. Connected to itself it hears
        // nobody, and can still send.
        let _ = socket.connect(address);
    }
    let mut released = lock(&RELEASED);
    released.retain(|(_, time)| time.elapsed() < CLOSING_TIME);
    released.push((address, Instant::now()));
}

fn was_released(address: SocketAddr) -> bool {
    lock(&RELEASED)
        .iter()
        .any(|&(old, time)| overlap(old, address) && time.elapsed() < CLOSING_TIME)
}

/// Whether sockets on these addresses exclude each other.
pub(super) fn overlap(one: SocketAddr, other: SocketAddr) -> bool {
    let is_wildcard = one.ip().is_unspecified() || other.ip().is_unspecified();
    one.port() == other.port()
        && one.is_ipv4() == other.is_ipv4()
        && (is_wildcard || one.ip() == other.ip())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_released_socket_can_still_send_and_leaves_what_comes_to_the_new_one() {
        let (specific, wildcard) = ([127, 0, 0, 1], [0; 4]);
        for old_ip in [specific, wildcard] {
            for new_ip in [specific, wildcard] {
                let old = bind((old_ip, 0).into()).unwrap();
                let address = old.local_addr().unwrap();
                release(&old, address);
                let new = bind((new_ip, address.port()).into()).unwrap();
                let peer = bind((specific, 0).into()).unwrap();

                old.send_to(b"close", peer.local_addr().unwrap()).unwrap();
                peer.send_to(b"call", SocketAddr::from((specific, address.port()))).unwrap();
                for (socket, length) in [(peer, 5), (new, 4)] {
                    socket.set_nonblocking(false).unwrap();
                    socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
                    assert_eq!(socket.recv(&mut [0; 8]).unwrap(), length);
                }
            }
        }
    }
}
