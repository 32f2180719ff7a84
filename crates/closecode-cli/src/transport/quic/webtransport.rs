//! `webtransport://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::Error;
use closecode_webtransport::{
    Config, Connection, Endpoint, Refusal,
    tls::{self, Identity},
};

use super::{Tls, any_port_for};
use crate::{
    event::Subject,
    transport::{Established, Listener, Transport},
};

pub(super) fn listen(local: SocketAddr) -> io::Result<Listener> {
    let identity = Identity::generate()?;
    let endpoint = Endpoint::listen(local, identity.server_config()?, Config::default())?;
    let bound = endpoint.local_addr()?;
    let accept = |endpoint: Arc<Endpoint>| async move { endpoint.accept().await.map(established) };
    let refused = |endpoint: Arc<Endpoint>| async move {
        let Refusal { remote_addr, info, .. } = endpoint.refused().await;
        (Subject::new(Transport::WebTransport, remote_addr), info)
    };
    Ok(Listener::new(endpoint, bound, Some(identity.fingerprint()), accept, refused))
}

pub(super) async fn dial(
    remote: SocketAddr,
    name: Option<&str>,
    path: &str,
    tls: &Tls,
) -> Result<Established, Error> {
    let url = match name {
        Some(name) => format!("https://{name}:{}{path}", remote.port()),
        // A URL has no place for an IPv6 zone.
        None => format!("https://{}{path}", SocketAddr::new(remote.ip(), remote.port())),
    };
    let endpoint = Endpoint::bind(any_port_for(remote), Config::default())?;
    endpoint.connect(tls::client_config(tls.trust()?)?, remote, &url).await.map(established)
}

fn established(connection: Connection) -> Established {
    Established::new(Transport::WebTransport, connection.remote_addr(), Arc::new(connection))
}
