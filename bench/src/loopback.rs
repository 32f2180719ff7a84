//! Addresses and sockets. Nothing here leaves the machine.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
};

use socket2::SockRef;

use crate::protocol::Side;

/// What `srt-socket` asks for. The system grants at most its own limit.
pub(crate) const SOCKET_BUFFER: usize = 8 << 20;

pub(crate) fn address(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// A free port at an address that only this caller has. `peers/sockets.c` has the same.
pub(crate) fn caller(index: usize) -> SocketAddr {
    (Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 1).to_bits() + index as u32), 0).into()
}

/// A free port for the listener, or for the first caller.
pub(crate) fn local(side: Side) -> SocketAddr {
    if let Side::Listener = side { address(0) } else { caller(0) }
}

/// A non-blocking socket with large buffers.
pub(crate) fn udp_socket(local: SocketAddr) -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(local)?;
    socket.set_nonblocking(true)?;
    SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER)?;
    SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER)?;
    Ok(socket)
}
