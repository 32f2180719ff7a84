//! `quic://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::Error;
use closecode_quic::{
    Config, Connection, Endpoint, Refusal,
    tls::{self, Identity, Trust},
};
use futures::{StreamExt, stream};

use super::{Link, Listener, Transport, any_port_for};
use crate::event::Subject;

const DEFAULT_ALPN: &str = "closecode";

/// The settings of QUIC's handshake, also under WebTransport.
pub(crate) struct Tls {
    pub(crate) alpn: Option<String>,
    /// Which listeners to dial. Without it, none.
    pub(crate) trust: Option<Trust>,
}

impl Tls {
    pub(super) fn trust(&self) -> io::Result<Trust> {
        self.trust.ok_or_else(|| io::Error::other("no certificate is trusted"))
    }

    fn alpn(&self) -> &[u8] {
        self.alpn.as_deref().unwrap_or(DEFAULT_ALPN).as_bytes()
    }
}

pub(super) fn listen(local: SocketAddr, tls: &Tls) -> io::Result<Listener> {
    let identity = Identity::generate()?;
    let endpoint = Endpoint::listen(local, identity.server_config(tls.alpn())?, Config::default())?;
    let bound = endpoint.local_addr()?;
    let endpoint = Arc::new(endpoint);
    let refusals = stream::unfold(endpoint.clone(), |endpoint| async move {
        let Refusal { remote_addr: peer, info, .. } = endpoint.refused().await;
        Some(((Subject { transport: Transport::Quic, peer, peer_id: None }, info), endpoint))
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

pub(super) async fn dial(remote: SocketAddr, name: Option<&str>, tls: &Tls) -> Result<Link, Error> {
    let client = tls::client_config(tls.trust()?, tls.alpn())?;
    let local = any_port_for(remote);
    let name = name.map_or_else(|| remote.ip().to_string(), str::to_owned);
    Endpoint::bind(local, Config::default())?.connect(client, remote, &name).await.map(link)
}

fn link(connection: Connection) -> Link {
    Link::new(Transport::Quic, connection.remote_addr(), connection)
}
