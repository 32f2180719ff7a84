//! Sockets and their addresses.

use std::net::SocketAddr;

/// Turns an IPv4-mapped address back into IPv4. An IPv6 address keeps its scope.
pub fn canonical(mut addr: SocketAddr) -> SocketAddr {
    addr.set_ip(addr.ip().to_canonical());
    addr
}

/// Binds a socket for an endpoint. `[::]` also serves IPv4, where the system allows.
///
/// # Errors
///
/// If the address cannot be bound.
#[cfg(feature = "tls")]
pub fn bind(addr: SocketAddr) -> std::io::Result<std::net::UdpSocket> {
    use socket2::{Domain, Protocol, Socket, Type};

    /// Above a stream's window: a close that finds the buffer full of data would be dropped.
    const RECEIVE_BUFFER: usize = 4 << 20;

    let socket = Socket::new(Domain::for_address(addr), Type::DGRAM, Some(Protocol::UDP))?;
    // The endpoint works without either, and some systems refuse them.
    let _ = socket.set_recv_buffer_size(RECEIVE_BUFFER);
    if addr.is_ipv6() {
        let _ = socket.set_only_v6(false);
    }
    socket.bind(&addr.into())?;
    Ok(socket.into())
}
