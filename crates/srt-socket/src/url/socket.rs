//! A URL's options for the UDP socket.

use std::{io, net::SocketAddr};

use super::{UrlError, query::Query, units};
use crate::{Endpoint, EndpointBuilder, udp::UdpOptions};

impl UdpOptions {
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
}
