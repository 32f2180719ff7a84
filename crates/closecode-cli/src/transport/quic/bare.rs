//! `quic://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::Error;
use closecode_quic::{
    Config, Connection, Endpoint, Refusal,
    tls::{self, Identity},
};

use super::{Tls, any_port_for};
use crate::{
    event::Subject,
    transport::{Established, Listener, Transport},
};

pub(super) fn listen(local: SocketAddr, tls: &Tls) -> io::Result<Listener> {
    let identity = Identity::generate()?;
    let endpoint = Endpoint::listen(local, identity.server_config(tls.alpn())?, Config::default())?;
    let bound = endpoint.local_addr()?;
    let accept = |endpoint: Arc<Endpoint>| async move { endpoint.accept().await.map(established) };
    let refused = |endpoint: Arc<Endpoint>| async move {
        let Refusal { remote_addr, info, .. } = endpoint.refused().await;
        (Subject::new(Transport::Quic, remote_addr), info)
    };
    Ok(Listener::new(endpoint, bound, Some(identity.fingerprint()), accept, refused))
}

pub(super) async fn dial(
    remote: SocketAddr,
    name: Option<&str>,
    tls: &Tls,
) -> Result<Established, Error> {
    let client = tls::client_config(tls.trust()?, tls.alpn())?;
    let local = any_port_for(remote);
    let name = name.map_or_else(|| remote.ip().to_string(), str::to_owned);
    Endpoint::bind(local, Config::default())?.connect(client, remote, &name).await.map(established)
}

fn established(connection: Connection) -> Established {
    Established::new(Transport::Quic, connection.remote_addr(), Arc::new(connection))
}
