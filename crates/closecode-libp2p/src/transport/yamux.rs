//! A yamux upgrade that carries codes, in place of `libp2p::yamux`.
//!
//! It speaks `/yamux/1.0.0`, so the peer may run any implementation. It goes wherever the stock one
//! does: `with_tcp`, `with_websocket`, `with_relay_client` or `Transport::upgrade`.

use std::{iter, sync::Arc, time::Duration};

use closecode_yamux::{Connection, Role};
use futures::{AsyncRead, AsyncWrite, FutureExt, future::BoxFuture};
use libp2p_core::upgrade::{
    InboundConnectionUpgrade, NegotiationError, OutboundConnectionUpgrade, UpgradeInfo,
};

use crate::{
    connection::{AbortHandle, Abortable, Muxer, PoolConnection, TransportKind},
    runtime,
    workarounds::{lazy::Lazy, tag},
};

pub(crate) const PROTOCOL: &str = "/yamux/1.0.0";

/// The upgrade and its settings. Pass `Config::default` where `libp2p::yamux::Config::default` was.
#[derive(Clone, Debug)]
pub struct Config(closecode_yamux::Config);

impl Config {
    /// The most streams on one connection, whoever opened them. The default is 512.
    ///
    /// One more fails with `RESOURCE_ALLOCATION_FAILED`, and the others carry on.
    #[must_use]
    pub fn with_max_streams(self, streams: usize) -> Self {
        Self(self.0.with_max_streams(streams))
    }

    /// The most streams that wait for the swarm to take them. The default is 256.
    ///
    /// The peer's next stream is refused with `REJECTED`.
    #[must_use]
    pub fn with_accept_backlog(self, streams: usize) -> Self {
        Self(self.0.with_accept_backlog(streams))
    }

    /// How many bytes the receive windows of one connection may grow by together, beyond the
    /// 256 KiB that each stream starts with. The default is 896 MiB.
    #[must_use]
    pub fn with_max_window_growth(self, bytes: usize) -> Self {
        Self(self.0.with_max_window_growth(bytes))
    }

    /// How long a close may take to deliver what was written and see the peer hang up. The default
    /// is 5 s. If the data uses up this time, the code gets up to 1 s more.
    #[must_use]
    pub fn with_close_timeout(self, timeout: Duration) -> Self {
        Self(self.0.with_close_timeout(timeout))
    }

    /// Whether the layer below protects the bytes, so that reasons count as authenticated. The
    /// default is `true`, which is right for Noise and TLS. Turn it off for `libp2p::plaintext`.
    #[must_use]
    pub fn with_secure_channel(self, secure: bool) -> Self {
        Self(self.0.with_secure_channel(secure))
    }

    /// Runs yamux on `io`, the secure channel on top of the SRT connection `carrier`. Like
    /// [`Muxer::new`], it belongs inside the dial or upgrade future.
    #[cfg(feature = "srt")]
    pub(crate) fn over(
        self,
        io: impl AsyncRead + AsyncWrite + Send + 'static,
        carrier: Arc<dyn closecode::Connection>,
        role: Role,
    ) -> std::io::Result<Muxer> {
        let connection = Connection::over(io, carrier, role, self.for_this_task());
        Muxer::new(connection, TransportKind::Srt, None)
    }

    fn upgrade(self, io: impl AsyncRead + AsyncWrite + Send + 'static, role: Role) -> Upgrading {
        let start = move || {
            let abort_handle = Arc::<AbortHandle>::default();
            let io = Abortable { io: Box::pin(io), abort_handle: abort_handle.clone() };
            let connection = Connection::new(io, role, self.for_this_task());
            let flushed = connection.flushed().boxed();
            Ok(Muxer::new(connection, TransportKind::Yamux, Some(abort_handle))?
                .with_flushed(flushed))
        };
        async move { runtime::enter(start) }.boxed()
    }

    fn for_this_task(self) -> closecode_yamux::Config {
        self.0.with_strict_streams(
            tag::current::<PoolConnection>().is_some_and(|connection| connection.shared.is_strict),
        )
    }
}

impl Default for Config {
    fn default() -> Self {
        Self(
            closecode_yamux::Config::default()
                .with_secure_channel(true)
                .with_unread_data_protection(true),
        )
    }
}

type Upgrading = BoxFuture<'static, Result<Muxer, NegotiationError>>;

impl UpgradeInfo for Config {
    type Info = &'static str;
    type InfoIter = iter::Once<Self::Info>;

    fn protocol_info(&self) -> Self::InfoIter {
        iter::once(PROTOCOL)
    }
}

impl<C: AsyncRead + AsyncWrite + Send + 'static> InboundConnectionUpgrade<C> for Config {
    type Output = Muxer;
    type Error = NegotiationError;
    type Future = Upgrading;

    fn upgrade_inbound(self, io: C, _: Self::Info) -> Upgrading {
        self.upgrade(io, Role::Server)
    }
}

impl<C: AsyncRead + AsyncWrite + Send + 'static> OutboundConnectionUpgrade<C> for Config {
    type Output = Muxer;
    type Error = NegotiationError;
    type Future = Upgrading;

    fn upgrade_outbound(self, io: C, _: Self::Info) -> Upgrading {
        self.upgrade(Lazy::new(io), Role::Client)
    }
}
