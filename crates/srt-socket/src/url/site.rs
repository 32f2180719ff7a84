//! What one link has for itself: its two ends and its socket.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use srt_proto::GroupKind;

use super::{
    Role, UrlError, group,
    place::{LocalEnd, Place},
    query::Query,
    socket::SocketOptions,
};
use crate::{Endpoint, EndpointBuilder, LinkConfig, group::Plan, udp};

#[derive(Clone, Debug)]
pub(super) struct Site {
    pub(super) place: Place,
    local: LocalEnd,
    socket: SocketOptions,
    weight: u16,
}

impl Site {
    pub(super) fn new(
        place: Place,
        query: &Query,
        role: Role,
        kind: Option<GroupKind>,
    ) -> Result<Self, UrlError> {
        let local = LocalEnd::from_query(query)?;
        place.check(role, &local)?;
        let (socket, weight) = (SocketOptions::from_query(query)?, group::weight(query, kind)?);
        Ok(Self { place, local, socket, weight })
    }

    pub(super) async fn bind_to_listen(&self, builder: EndpointBuilder) -> io::Result<Endpoint> {
        let port = self.place.port;
        let candidates = match self.local.host.as_deref().unwrap_or(&self.place.host) {
            "" if self.socket.only_v6 => vec![(Ipv6Addr::UNSPECIFIED, port).into()],
            // The second is for systems without IPv6.
            "" => [IpAddr::from(Ipv6Addr::UNSPECIFIED), Ipv4Addr::UNSPECIFIED.into()]
                .map(|ip| SocketAddr::new(ip, port))
                .into(),
            host => lookup(host, port).await?,
        };
        let mut outcome = Err(no_address());
        for local in candidates {
            outcome = self.socket.bind(local, builder.clone());
            // Going on from a busy port would leave its callers with the other program.
            if !outcome.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::AddrInUse) {
                break;
            }
        }
        outcome
    }

    pub(super) async fn bind_to_call(
        &self,
        remote: SocketAddr,
        default_port: u16,
    ) -> io::Result<Endpoint> {
        let port = self.local.port.unwrap_or(default_port);
        let is_v4 = udp::canonical(remote).is_ipv4();
        let local = match &self.local.host {
            None if is_v4 => (Ipv4Addr::UNSPECIFIED, port).into(),
            None => (Ipv6Addr::UNSPECIFIED, port).into(),
            Some(host) => {
                let found = lookup(host, port).await?.into_iter();
                found.min_by_key(|local| local.is_ipv4() != is_v4).ok_or_else(no_address)?
            }
        };
        self.socket.bind(local, Endpoint::builder())
    }

    pub(super) async fn remotes(&self) -> io::Result<Vec<SocketAddr>> {
        lookup(&self.place.host, self.place.port).await
    }

    /// Says which of several links `error` is about.
    pub(super) fn blame(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("link srt://{}: {error}", self.place))
    }
}

/// A link of a caller's group. Without `remote`, it goes to its host's first address.
pub(super) struct SiteLink {
    pub(super) site: Site,
    pub(super) remote: Option<SocketAddr>,
}

impl Plan for SiteLink {
    async fn locate(&self) -> io::Result<LinkConfig> {
        let Self { site, remote } = self;
        let located = async {
            let remote = match remote {
                Some(remote) => *remote,
                None => *site.remotes().await?.first().ok_or_else(no_address)?,
            };
            let endpoint = site.bind_to_call(remote, 0).await?;
            Ok(LinkConfig::new(remote).with_weight(site.weight).with_endpoint(endpoint))
        };
        located.await.map_err(|error| site.blame(&error))
    }

    fn outline(&self) -> (SocketAddr, u16) {
        let Place { host, port } = &self.site.place;
        let stated = SocketAddr::new(host.parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into()), *port);
        (self.remote.unwrap_or(stated), self.site.weight)
    }
}

async fn lookup(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let mut found: Vec<_> = tokio::net::lookup_host((host, port)).await?.collect();
    // A wrong guess costs a whole timeout, and listeners on IPv4 alone are common.
    found.sort_by_key(SocketAddr::is_ipv6);
    found.dedup();
    Ok(found)
}

pub(super) fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the name has no address")
}
