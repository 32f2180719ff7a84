//! Addresses and sockets. Nothing here leaves the machine.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, UdpSocket},
};

use socket2::SockRef;

/// What `srt-socket` asks for. The system grants at most its own limit.
pub(crate) const SOCKET_BUFFER: usize = 8 << 20;

pub(crate) fn address(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// A non-blocking socket with large buffers, on a free port.
pub(crate) fn udp_socket() -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind(address(0))?;
    socket.set_nonblocking(true)?;
    SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER)?;
    SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER)?;
    Ok(socket)
}
