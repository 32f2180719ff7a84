//! From an SRT connection to what the swarm takes: Noise for the peer's identity, then yamux.

use std::{io, sync::Arc, time::Duration};

use closecode::{CloseCode, Connection as _};
use closecode_srt::{Connection, Io, srt_socket};
use closecode_yamux::Role;
use futures::{AsyncRead, AsyncWrite};
use libp2p_core::upgrade::{InboundConnectionUpgrade, OutboundConnectionUpgrade};
use libp2p_identity::PeerId;
use multistream_select::{
    Negotiated, NegotiationError, ProtocolError, Version, dialer_select_proto,
    listener_select_proto,
};

use crate::{
    connection::Muxer,
    transport::{
        udp::{Backlog, code_when_dropped, handshake_error, within},
        yamux,
    },
};

const NOISE: &str = "/noise";

type Channel = Negotiated<libp2p_noise::Output<Negotiated<Io>>>;

/// What a handshake needs of the node.
#[derive(Clone)]
pub(super) struct Upgrades {
    pub(super) noise: libp2p_noise::Config,
    pub(super) yamux: yamux::Config,
    pub(super) timeout: Duration,
}

/// A connection that has no muxer yet. If it never gets one, the peer is told why.
pub(super) struct Handshake {
    srt: Arc<Connection>,
    /// For a connection that we accepted, its listener's backlog.
    backlog: Option<Backlog>,
    has_muxer: bool,
}

impl Handshake {
    pub(super) fn dialed(srt: srt_socket::Connection) -> Self {
        Self { srt: Arc::new(Connection::new(srt)), backlog: None, has_muxer: false }
    }

    pub(super) fn accepted(srt: srt_socket::Connection, backlog: Backlog) -> Self {
        Self { srt: Arc::new(Connection::new(srt)), backlog: Some(backlog), has_muxer: false }
    }

    pub(super) fn connection(&self) -> &Arc<Connection> {
        &self.srt
    }

    pub(super) async fn run(mut self, upgrades: Upgrades) -> io::Result<(PeerId, Muxer)> {
        let remote = self.srt.srt().remote_addr();
        let secured = within(upgrades.timeout, remote, self.secure(upgrades.noise)).await;
        let (peer, channel) = secured.inspect_err(|_| self.abort(CloseCode::NONE))?;
        self.has_muxer = true;
        Ok((peer, upgrades.yamux.over(channel, self.srt.clone(), self.role())?))
    }

    fn role(&self) -> Role {
        if self.backlog.is_some() { Role::Server } else { Role::Client }
    }

    async fn secure(&self, noise: libp2p_noise::Config) -> io::Result<(PeerId, Channel)> {
        let plain = self.agree_on(NOISE, self.srt.io()).await?;
        let secured = match self.role() {
            Role::Client => noise.upgrade_outbound(plain, NOISE).await,
            Role::Server => noise.upgrade_inbound(plain, NOISE).await,
        };
        let (peer, secured) = secured.map_err(|error| {
            self.fail(CloseCode::PROTOCOL_VIOLATION, format!("Noise failed: {error}"))
        })?;
        Ok((peer, self.agree_on(yamux::PROTOCOL, secured).await?))
    }

    async fn agree_on<T>(&self, protocol: &'static str, io: T) -> io::Result<Negotiated<T>>
    where
        T: AsyncRead + AsyncWrite + Unpin,
    {
        let agreed = match self.role() {
            Role::Client => dialer_select_proto(io, [protocol], Version::V1).await,
            Role::Server => listener_select_proto(io, [protocol]).await,
        };
        agreed.map(|(_, io)| io).map_err(|error| {
            let code = match error {
                NegotiationError::Failed
                | NegotiationError::ProtocolError(ProtocolError::TooManyProtocols) => {
                    CloseCode::PROTOCOL_NEGOTIATION_FAILED
                }
                NegotiationError::ProtocolError(_) => CloseCode::PROTOCOL_VIOLATION,
            };
            self.fail(code, format!("no agreement on {protocol}"))
        })
    }

    /// Ends the connection for a fault found here.
    fn fail(&self, code: CloseCode, fault: String) -> io::Error {
        let ended = self.srt.close_info();
        self.abort(code);
        handshake_error(ended, code, fault)
    }

    fn abort(&self, code: CloseCode) {
        // This fails only for a code that cannot be sent.
        let _ = self.srt.abort(code, "");
    }
}

impl Drop for Handshake {
    fn drop(&mut self) {
        if !self.has_muxer {
            self.abort(code_when_dropped(self.backlog.as_ref()));
        }
    }
}
