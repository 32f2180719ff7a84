//! `webtransport://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::Error;
use closecode_webtransport::{
    Config, Connection, Endpoint, Refusal,
    tls::{self, Identity},
};
use futures::{StreamExt, stream};

use super::{Link, Listener, Tls, Transport, any_port_for};
use crate::event::Subject;

pub(super) fn listen(local: SocketAddr) -> io::Result<Listener> {
    let identity = Identity::generate()?;
    let endpoint = Endpoint::listen(local, identity.server_config()?, Config::default())?;
    let bound = endpoint.local_addr()?;
    let endpoint = Arc::new(endpoint);
    let refusals = stream::unfold(endpoint.clone(), |endpoint| async move {
        let Refusal { remote_addr: peer, info, .. } = endpoint.refused().await;
        Some((
            (Subject { transport: Transport::WebTransport, peer, peer_id: None }, info),
            endpoint,
        ))
    });
    let incoming = stream::unfold(endpoint, |endpoint| async move {
        Some((endpoint.accept().await.map(link), endpoint))
    });
    let certificate = Some(identity.fingerprint());
    Ok(Listener {
        bound,
        certificate,
        incoming: incoming.boxed(),
        refusals: Some(refusals.boxed()),
    })
}

pub(super) async fn dial(
    remote: SocketAddr,
    name: Option<&str>,
    path: &str,
    tls: &Tls,
) -> Result<Link, Error> {
    let url = match name {
        Some(name) => format!("https://{name}:{}{path}", remote.port()),
        // A URL has no place for an IPv6 zone.
        None => format!("https://{}{path}", SocketAddr::new(remote.ip(), remote.port())),
    };
    let endpoint = Endpoint::bind(any_port_for(remote), Config::default())?;
    endpoint.connect(tls::client_config(tls.trust()?)?, remote, &url).await.map(link)
}

fn link(connection: Connection) -> Link {
    Link::new(Transport::WebTransport, connection.remote_addr(), connection)
}
