//! The options that belong to the UDP socket.

use std::{io, net::SocketAddr};

use socket2::Socket;

use super::{UrlError, query::Query, units};
use crate::{Endpoint, EndpointBuilder, udp};

#[derive(Clone, Debug)]
pub(super) struct SocketOptions {
    hops: Option<u8>,
    traffic_class: Option<u8>,
    pub(super) only_v6: bool,
    pub(super) device: Option<String>,
    send_buffer: Option<usize>,
    receive_buffer: Option<usize>,
}

impl SocketOptions {
    pub(super) fn from_query(query: &Query) -> Result<Self, UrlError> {
        let hops = |text: &str| match units::whole(text) {
            Ok(hops @ 1..) => Ok(hops),
            _ => Err("it must be from 1 to 255".to_owned()),
        };
        let only_v6 = |text: &str| if text == "-1" { Ok(false) } else { units::switch(text) };
        Ok(Self {
            hops: query.get("ipttl", hops)?,
            traffic_class: query.get("iptos", units::whole)?,
            only_v6: query.get("ipv6only", only_v6)?.unwrap_or(false),
            device: query.get("bindtodevice", |name| Ok(name.to_owned()))?,
            send_buffer: query.get("send_buffer_size", units::bytes)?,
            receive_buffer: query.get("recv_buffer_size", units::bytes)?,
        })
    }

    pub(super) fn bind(&self, local: SocketAddr, builder: EndpointBuilder) -> io::Result<Endpoint> {
        // Elsewhere a batched send names a traffic class of its own, which replaces the socket's.
        let batched = cfg!(target_os = "linux") || self.traffic_class.is_none();
        builder.with_batching(batched).adopt(self.open(local)?.into())
    }

    pub(super) fn open(&self, local: SocketAddr) -> io::Result<Socket> {
        let is_v6 = local.is_ipv6();
        let socket = udp::unbound(local, self.only_v6)?;
        if let Some(hops) = self.hops {
            let (v4, v6) = (Socket::set_ttl_v4, Socket::set_unicast_hops_v6);
            set_per_family(&socket, is_v6, v4, v6, hops).map_err(named("ipttl"))?;
        }
        if let Some(class) = self.traffic_class {
            let (v4, v6) = (Socket::set_tos_v4, set_traffic_class_v6);
            set_per_family(&socket, is_v6, v4, v6, class).map_err(named("iptos"))?;
        }
        if let Some(device) = &self.device {
            bind_device(&socket, device).map_err(named("bindtodevice"))?;
        }
        if let Some(size) = self.send_buffer {
            socket.set_send_buffer_size(size).map_err(named("send_buffer_size"))?;
        }
        if let Some(size) = self.receive_buffer {
            socket.set_recv_buffer_size(size).map_err(named("recv_buffer_size"))?;
        }
        // This comes last, since sockets on different devices may have the same port.
        socket.bind(&local.into())?;
        Ok(socket)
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
