//! One UDP port, and the task that takes its callers.

use std::{io, net::UdpSocket, sync::Arc};

use closecode::CloseCode;
use closecode_quic::Endpoint;
use closecode_quinn_shared::listener::must_prove_address;
use futures::FutureExt;

use super::{Config, config::Quinn, handshake, hole_punching::HolePunches};
use crate::transport::udp::{self, Backlog};

pub(super) struct Port {
    pub(super) endpoint: Arc<Endpoint>,
    /// Only a port that listens can be called through a punched hole.
    pub(super) hole_punches: Option<Arc<HolePunches>>,
}

impl Port {
    pub(super) fn dialing(socket: UdpSocket, quinn: &Quinn, config: &Config) -> io::Result<Self> {
        let settings = quinn.endpoint(socket.local_addr()?);
        let endpoint = Endpoint::from_socket(socket, settings, None, config.adapter())?;
        Ok(Self { endpoint: Arc::new(endpoint), hole_punches: None })
    }

    /// The adapter's own listener would finish each handshake first. The swarm must hear of a caller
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
    while let Some(call) = backlog.while_open(endpoint.quinn().accept()).await {
        let Some(call) = hole_punches.divert(call) else { continue };
        if must_prove_address(&call, size - backlog.available(), size) {
            // A caller that cannot be asked to prove its address is refused by the drop.
            let _ = call.retry();
            continue;
        }
        let (remote, local_ip) = (call.remote_address(), call.local_ip());
        backlog.offer(remote, local_ip, handshake::answer(endpoint.clone(), call).boxed());
    }
    // Closes that are being repeated keep the socket open, and quinn would go on queueing callers.
    endpoint.quinn().set_server_config(None);
}
