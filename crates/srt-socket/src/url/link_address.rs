//! The two ends and the socket of a connection, or of one link of a group.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use srt_proto::GroupKind;

use super::{
    HostPort, Role, UrlError,
    authority::{self, LocalEnd},
    group,
    host_port::no_address,
    query::Query,
};
use crate::{
    Endpoint, EndpointBuilder,
    udp::{self, UdpOptions},
};

#[derive(Clone, Debug)]
pub(super) struct LinkAddress {
    pub(super) host_port: HostPort,
    local: LocalEnd,
    pub(super) socket: UdpOptions,
    pub(super) weight: u16,
}

impl LinkAddress {
    pub(super) fn new(
        host_port: HostPort,
        query: &Query,
        role: Role,
        kind: Option<GroupKind>,
    ) -> Result<Self, UrlError> {
        let local = LocalEnd::from_query(query)?;
        authority::check(&host_port, role, &local)?;
        let (socket, weight) = (UdpOptions::from_query(query)?, group::weight(query, kind)?);
        Ok(Self { host_port, local, socket, weight })
    }

    pub(super) async fn bind_to_listen(&self, builder: EndpointBuilder) -> io::Result<Endpoint> {
        let host = match self.local.host.as_deref().unwrap_or(&self.host_port.host) {
            "" if self.socket.only_v6 => "::",
            host => host,
        };
        let local = HostPort { host: host.to_owned(), port: self.host_port.port };
        local.bind(|local| self.socket.bind(local, builder.clone())).await
    }

    pub(super) async fn bind_to_call(
        &self,
        remote: SocketAddr,
        default_port: u16,
    ) -> io::Result<Endpoint> {
        self.socket.bind(self.local_to_call(remote, default_port).await?, Endpoint::builder())
    }

    pub(super) async fn local_to_call(
        &self,
        remote: SocketAddr,
        default_port: u16,
    ) -> io::Result<SocketAddr> {
        self.local_for(remote, self.local.port.unwrap_or(default_port)).await
    }

    /// Fails unless the system has a route from the local end to `remote`. It sends nothing.
    pub(super) async fn check_route(&self, remote: SocketAddr) -> io::Result<()> {
        let (local, remote) = (self.local_for(remote, 0).await?, udp::canonical(remote));
        self.socket.open(local)?.connect(&udp::mapped(remote, local.is_ipv6()).into())
    }

    async fn local_for(&self, remote: SocketAddr, port: u16) -> io::Result<SocketAddr> {
        let is_v4 = udp::canonical(remote).is_ipv4();
        Ok(match &self.local.host {
            None if is_v4 => (Ipv4Addr::UNSPECIFIED, port).into(),
            None => (Ipv6Addr::UNSPECIFIED, port).into(),
            Some(host) => {
                let found = HostPort { host: host.clone(), port }.resolve().await?.into_iter();
                found.min_by_key(|local| local.is_ipv4() != is_v4).ok_or_else(no_address)?
            }
        })
    }

    /// Says which of several links `error` is about.
    pub(super) fn blame(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("link srt://{}: {error}", self.host_port))
    }
}
