//! From a URL to sockets.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use srt_proto::ConnectError;

use super::{Role, Url};
use crate::{Connection, Endpoint, Error, udp};

/// Cancelling any of these gives up the attempt and frees its port.
impl Url {
    /// Makes one connection in the URL's role. A listener takes its first caller and stops listening.
    /// The other roles try the host's addresses in turn, until one of them answers.
    pub async fn open(&self) -> Result<Connection, Error> {
        if self.role == Role::Listener {
            let listener = self.bind().await?.listen(self.config.clone())?;
            let Some(limit) = self.listen_timeout else { return listener.accept().await };
            let accepted = tokio::time::timeout(limit, listener.accept()).await;
            return accepted.map_err(|_| ConnectError::TimedOut)?;
        }
        let mut outcome = Err(no_address().into());
        for remote in lookup(self.host(), self.port()).await? {
            outcome = self.connect_to(remote).await;
            if !matches!(outcome, Err(Error::Io(_) | Error::Connect(ConnectError::TimedOut))) {
                break;
            }
        }
        outcome
    }

    /// Binds a listener's address with the URL's socket options, for [`Endpoint::listen`] or
    /// [`Endpoint::listen_with`]. An empty host takes IPv4 and IPv6.
    pub async fn bind(&self) -> io::Result<Endpoint> {
        let candidates = match self.local.host.as_deref().unwrap_or(self.host()) {
            "" if self.socket.only_v6 => vec![(Ipv6Addr::UNSPECIFIED, self.port()).into()],
            // The second is for systems without IPv6.
            "" => [IpAddr::from(Ipv6Addr::UNSPECIFIED), Ipv4Addr::UNSPECIFIED.into()]
                .map(|ip| SocketAddr::new(ip, self.port()))
                .into(),
            host => lookup(host, self.port()).await?,
        };
        let mut outcome = Err(no_address());
        for local in candidates {
            outcome = self.socket.bind(local);
            // Going on from a busy port would leave its callers with the other program.
            if !outcome.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::AddrInUse) {
                break;
            }
        }
        outcome
    }

    /// Calls `remote`, or meets it in a rendezvous, with the URL's local end and settings. This is for
    /// a program that resolves the host itself.
    pub async fn connect_to(&self, remote: SocketAddr) -> Result<Connection, Error> {
        let is_rendezvous = self.role == Role::Rendezvous;
        let port = self.local.port.unwrap_or(if is_rendezvous { remote.port() } else { 0 });
        let is_v4 = udp::canonical(remote).is_ipv4();
        let local = match &self.local.host {
            None if is_v4 => (Ipv4Addr::UNSPECIFIED, port).into(),
            None => (Ipv6Addr::UNSPECIFIED, port).into(),
            Some(host) => {
                let found = lookup(host, port).await?.into_iter();
                found.min_by_key(|local| local.is_ipv4() != is_v4).ok_or_else(no_address)?
            }
        };
        let endpoint = self.socket.bind(local)?;
        match is_rendezvous {
            true => endpoint.rendezvous(remote, self.config.clone()).await,
            false => endpoint.connect(remote, self.config.clone()).await,
        }
    }
}

async fn lookup(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let mut found: Vec<_> = tokio::net::lookup_host((host, port)).await?.collect();
    // A wrong guess costs a whole timeout, and listeners on IPv4 alone are common.
    found.sort_by_key(SocketAddr::is_ipv6);
    found.dedup();
    Ok(found)
}

fn no_address() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "the name has no address")
}
