//! The transports that need TLS, which the feature `quic` brings.

mod bare;
pub(crate) mod http;
mod tls;
mod webtransport;

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use closecode::Error;
pub(crate) use closecode_quic::tls::Fingerprint;

pub(crate) use self::tls::{DialOptions, ListenOptions, Tls};
use super::{Established, Listener};
use crate::address::{Address, Stack};

pub(super) async fn listen(address: &Address, tls: &Tls) -> io::Result<Listener> {
    match address.stack {
        Stack::WebTransport(_) => address.host_port.bind(webtransport::listen).await,
        _ => address.host_port.bind(|local| bare::listen(local, tls)).await,
    }
}

pub(super) async fn dial(
    address: &Address,
    remote: SocketAddr,
    tls: &Tls,
) -> Result<Established, Error> {
    let name = host_name(address);
    match &address.stack {
        Stack::WebTransport(path) => webtransport::dial(remote, name, path, tls).await,
        _ => bare::dial(remote, name, tls).await,
    }
}

/// The host, unless it is an IP address.
fn host_name(address: &Address) -> Option<&str> {
    let host = address.host_port.host();
    (!host.contains(':') && host.parse::<Ipv4Addr>().is_err()).then_some(host)
}

/// The address to bind for dialing `remote`.
fn any_port_for(remote: SocketAddr) -> SocketAddr {
    match remote {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    }
}
