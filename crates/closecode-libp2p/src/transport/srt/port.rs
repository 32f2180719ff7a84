//! One UDP port, and the task that takes its callers.

use std::{
    future::ready,
    io,
    net::{SocketAddr, UdpSocket},
    sync::{Arc, Mutex, Weak},
};

use closecode_srt::{
    Connection,
    srt_socket::{self, Endpoint, Listener, RejectCode},
};
use futures::FutureExt;
use libp2p_identity::PeerId;

use super::{
    Config,
    handshake::{Handshake, Upgrades},
};
use crate::{
    connection::Muxer,
    lock,
    transport::udp::{self, Backlog},
};

pub(super) struct Port {
    endpoint: Endpoint,
    connections: Connections,
}

impl Port {
    pub(super) fn dialing(socket: UdpSocket) -> io::Result<Self> {
        let endpoint = Endpoint::builder().adopt(socket)?;
        Ok(Self { endpoint, connections: Connections::default() })
    }

    pub(super) fn listening(
        socket: UdpSocket,
        backlog: Backlog,
        upgrades: Upgrades,
        config: &Config,
    ) -> io::Result<Self> {
        let endpoint = Endpoint::builder().with_backlog(config.backlog).adopt(socket)?;
        let (room, settings) = (backlog.clone(), config.socket.clone());
        // Callers that pass here together can still find the last place taken, and are closed instead.
        let listener = endpoint.listen_with(move |caller| {
            ready(match room.has_room_for(caller.remote_addr()) {
                _ if room.is_closed() => Err(RejectCode::DOWN),
                false => Err(RejectCode::OVERLOAD),
                true => Ok(settings.clone()),
            })
        })?;
        let connections = Connections::default();
        tokio::spawn(accept_loop(listener, backlog, upgrades, connections.clone()));
        Ok(Self { endpoint, connections })
    }

    pub(super) async fn dial(
        self: Arc<Self>,
        remote: SocketAddr,
        settings: srt_socket::Config,
        upgrades: Upgrades,
    ) -> io::Result<(PeerId, Muxer)> {
        let srt = self.endpoint.connect(remote, settings).await;
        let handshake = Handshake::dialed(srt.map_err(closecode_srt::connect_error)?);
        self.connections.add(&handshake);
        handshake.run(upgrades).await
    }
}

impl udp::Endpoint for Port {
    fn has_connections(&self) -> bool {
        lock(&self.connections.0).iter().any(|connection| connection.strong_count() > 0)
    }

    fn shut_down(&self) {
        // The first poll does it, and the rest only waits.
        self.endpoint.shutdown().now_or_never();
    }
}

/// The endpoint does not tell whether it has any.
#[derive(Clone, Default)]
struct Connections(Arc<Mutex<Vec<Weak<Connection>>>>);

impl Connections {
    fn add(&self, handshake: &Handshake) {
        let mut all = lock(&self.0);
        if all.len() == all.capacity() {
            all.retain(|connection| connection.strong_count() > 0);
        }
        all.push(Arc::downgrade(handshake.connection()));
    }
}

async fn accept_loop(
    listener: Listener,
    backlog: Backlog,
    upgrades: Upgrades,
    connections: Connections,
) {
    while let Some(srt) = backlog.while_open(listener.accept().map(Result::ok)).await {
        let remote = srt.remote_addr();
        let handshake = Handshake::accepted(srt, backlog.clone());
        connections.add(&handshake);
        backlog.offer(remote, None, handshake.run(upgrades.clone()).boxed());
    }
}
