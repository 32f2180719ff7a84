//! One UDP port, and the task that takes its clients.

use std::{io, net::UdpSocket, sync::Arc};

use closecode::CloseCode;
use closecode_quic::Endpoint;
use closecode_quinn_shared::listener::needs_address_validation;
use futures::FutureExt;

use super::{Config, config::Quinn, handshake, hole_punching::HolePunches};
use crate::transport::udp::{self, Backlog};

pub(super) struct Port {
    pub(super) endpoint: Arc<Endpoint>,
    /// Only a port that listens can be dialed through a punched hole.
    pub(super) hole_punches: Option<Arc<HolePunches>>,
}

impl Port {
    pub(super) fn dialing(socket: UdpSocket, quinn: &Quinn, config: &Config) -> io::Result<Self> {
        let settings = quinn.endpoint(socket.local_addr()?);
        let endpoint = Endpoint::from_socket(socket, settings, None, config.adapter())?;
        Ok(Self { endpoint: Arc::new(endpoint), hole_punches: None })
    }

    /// The adapter's own listener would finish each handshake first. The swarm must hear of a client
    /// before that, so that its limits on pending connections save the work.
    pub(super) fn listening(
        socket: UdpSocket,
        backlog: Backlog,
        quinn: &Quinn,
        config: &Config,
    ) -> io::Result<Self> {
        let hole_punches = Arc::new(HolePunches::new(socket.try_clone()?));
        let endpoint = Self::dialing(socket, quinn, config)?.endpoint;
        endpoint.quinn().set_server_config(Some(quinn.server.clone()));
        tokio::spawn(accept_loop(endpoint.clone(), hole_punches.clone(), backlog, config.backlog));
        Ok(Self { endpoint, hole_punches: Some(hole_punches) })
    }
}

impl udp::Endpoint for Port {
    fn has_connections(&self) -> bool {
        self.endpoint.quinn().open_connections() > 0
    }

    fn shut_down(&self) {
        self.endpoint.quinn().close(CloseCode::SHUTDOWN.value().into(), b"");
    }
}

async fn accept_loop(
    endpoint: Arc<Endpoint>,
    hole_punches: Arc<HolePunches>,
    backlog: Backlog,
    size: usize,
) {
    while let Some(incoming) = backlog.while_open(endpoint.quinn().accept()).await {
        let Some(incoming) = hole_punches.divert(incoming) else { continue };
        if needs_address_validation(&incoming, size - backlog.available(), size) {
            // A client that cannot be asked to validate its address with a Retry is refused by the drop.
            let _ = incoming.retry();
            continue;
        }
        let (remote, local_ip) = (incoming.remote_address(), incoming.local_ip());
        backlog.offer(remote, local_ip, handshake::answer(endpoint.clone(), incoming).boxed());
    }
    // Closes that are being repeated keep the socket open, and quinn would go on queueing clients.
    endpoint.quinn().set_server_config(None);
}
