//! The options that belong to the UDP socket.

use std::{io, net::SocketAddr};

use socket2::Socket;

/// What is left as `None` keeps the system's default, or for a buffer ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UdpOptions {
    /// `ipttl`.
    pub hops: Option<u8>,
    /// `iptos`.
    pub traffic_class: Option<u8>,
    /// `ipv6only`.
    pub only_v6: bool,
    /// `bindtodevice`.
    pub device: Option<String>,
    /// `SO_SNDBUF`.
    pub send_buffer: Option<usize>,
    /// `SO_RCVBUF`.
    pub receive_buffer: Option<usize>,
}

impl UdpOptions {
    /// Binds a socket with these options.
    pub fn open(&self, local: SocketAddr) -> io::Result<Socket> {
        let socket = super::unbound(local, self.only_v6)?;
        self.set(&socket, local.is_ipv6())?;
        // This comes last, since sockets on different devices may have the same port.
        socket.bind(&local.into())?;
        Ok(socket)
    }

    /// Sets up a socket that is already bound, which `only_v6` is too late for.
    pub fn adopt(&self, socket: &Socket) -> io::Result<()> {
        super::enlarge_buffers(socket);
        self.set(socket, socket.local_addr()?.is_ipv6())
    }

    fn set(&self, socket: &Socket, is_v6: bool) -> io::Result<()> {
        if let Some(hops) = self.hops {
            let (v4, v6) = (Socket::set_ttl_v4, Socket::set_unicast_hops_v6);
            set_per_family(socket, is_v6, v4, v6, hops).map_err(named("ipttl"))?;
        }
        if let Some(class) = self.traffic_class {
            let (v4, v6) = (Socket::set_tos_v4, set_traffic_class_v6);
            set_per_family(socket, is_v6, v4, v6, class).map_err(named("iptos"))?;
        }
        if let Some(device) = &self.device {
            bind_device(socket, device).map_err(named("bindtodevice"))?;
        }
        if let Some(size) = self.send_buffer {
            socket.set_send_buffer_size(size).map_err(named("send_buffer_size"))?;
        }
        if let Some(size) = self.receive_buffer {
            socket.set_recv_buffer_size(size).map_err(named("recv_buffer_size"))?;
        }
        Ok(())
    }
}

type Setter = fn(&Socket, u32) -> io::Result<()>;

fn set_per_family(socket: &Socket, is_v6: bool, v4: Setter, v6: Setter, to: u8) -> io::Result<()> {
    // An IPv6 socket may have IPv4 peers, though not every system lets it set their option.
    let for_v4 = v4(socket, to.into());
    if is_v6 { v6(socket, to.into()) } else { for_v4 }
}

fn named(option: &'static str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("option {option}: {error}"))
}

#[cfg(any(target_os = "linux", target_os = "macos", target_os = "freebsd"))]
fn set_traffic_class_v6(socket: &Socket, class: u32) -> io::Result<()> {
    socket.set_tclass_v6(class)
}

#[cfg(not(any(target_os = "linux", target_os = "macos", target_os = "freebsd")))]
fn set_traffic_class_v6(_: &Socket, _: u32) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn bind_device(socket: &Socket, name: &str) -> io::Result<()> {
    socket.bind_device(Some(name.as_bytes()))
}

#[cfg(not(target_os = "linux"))]
fn bind_device(_: &Socket, _: &str) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
