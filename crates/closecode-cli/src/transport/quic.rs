//! `quic://`

use std::{io, net::SocketAddr, sync::Arc};

use closecode::Error;
use closecode_quic::{
    Config, Connection, Endpoint, Refusal,
    tls::{self, Identity, Trust},
};

use super::{Established, Listener, Transport, any_port_for};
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
