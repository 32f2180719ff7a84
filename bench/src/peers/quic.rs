//! `closecode-quic` and bare quinn, with the same socket, TLS and transport settings.

use std::sync::Arc;

use anyhow::{Context, Result};
use closecode_quic::tls::{self, Identity, Trust};
use quinn::{
    ClientConfig, EndpointConfig, RecvStream, SendStream, ServerConfig, TokioRuntime,
    congestion::CubicConfig,
};
use tokio::io::{Join, join};

use super::adapter::Adapter;
use crate::{
    loopback,
    protocol::Side,
    workloads::multiplexed::{Connection, Transport},
};

const ALPN: &[u8] = b"bench";
const SERVER_NAME: &str = "localhost";

fn configs(side: Side) -> Result<(ClientConfig, Option<ServerConfig>)> {
    let server = match side {
        Side::Caller { .. } => None,
        Side::Listener => Some(Identity::generate()?.server_config(ALPN)?),
    };
    Ok((tls::client_config(Trust::AnyCertificate, ALPN)?, server))
}

pub(super) struct Adapted {
    endpoint: closecode_quic::Endpoint,
    client: ClientConfig,
}

impl Adapted {
    pub(super) fn new(side: Side) -> Result<Self> {
        let (client, server) = configs(side)?;
        let endpoint = closecode_quic::Endpoint::from_socket(
            loopback::udp_socket(loopback::address(0))?,
            EndpointConfig::default(),
            server,
            closecode_quic::Config::default(),
        )?;
        Ok(Self { endpoint, client })
    }
}

impl Transport for Adapted {
    type Connection = Adapter<closecode_quic::Connection>;

    fn port(&self) -> Result<u16> {
        Ok(self.endpoint.local_addr()?.port())
    }

    async fn connect(&self, port: u16) -> Result<Self::Connection> {
        let address = loopback::address(port);
        Ok(Adapter(self.endpoint.connect(self.client.clone(), address, SERVER_NAME).await?))
    }

    async fn accept(&self) -> Result<Self::Connection> {
        Ok(Adapter(self.endpoint.accept().await?))
    }
}

pub(super) struct Bare(quinn::Endpoint);

impl Bare {
    pub(super) fn new(side: Side) -> Result<Self> {
        // The wrapper around the congestion controller is part of the adapter's cost.
        let mut transport = closecode_quic::transport_config();
        transport.congestion_controller_factory(Arc::new(CubicConfig::default()));
        let transport = Arc::new(transport);

        let (mut client, mut server) = configs(side)?;
        client.transport_config(transport.clone());
        if let Some(server) = &mut server {
            server.transport_config(transport);
        }
        let (socket, runtime) =
            (loopback::udp_socket(loopback::address(0))?, Arc::new(TokioRuntime));
        let mut endpoint =
            quinn::Endpoint::new(EndpointConfig::default(), server, socket, runtime)?;
        endpoint.set_default_client_config(client);
        Ok(Self(endpoint))
    }
}

impl Transport for Bare {
    type Connection = quinn::Connection;

    fn port(&self) -> Result<u16> {
        Ok(self.0.local_addr()?.port())
    }

    async fn connect(&self, port: u16) -> Result<Self::Connection> {
        Ok(self.0.connect(loopback::address(port), SERVER_NAME)?.await?)
    }

    async fn accept(&self) -> Result<Self::Connection> {
        Ok(self.0.accept().await.context("the endpoint has closed")?.await?)
    }
}

impl Connection for quinn::Connection {
    type Stream = Join<RecvStream, SendStream>;

    async fn open(&self) -> Result<Self::Stream> {
        let (send, receive) = self.open_bi().await?;
        Ok(join(receive, send))
    }

    async fn accept(&self) -> Option<Self::Stream> {
        let (send, receive) = self.accept_bi().await.ok()?;
        Some(join(receive, send))
    }
}
