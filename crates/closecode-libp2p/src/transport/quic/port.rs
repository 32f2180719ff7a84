//! One UDP port, as QUIC or WebTransport has it.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    sync::Arc,
};

use closecode::CloseCode;
use closecode_quic::Endpoint;
use quinn::Incoming;

use super::{
    Config,
    alpn::Alpn,
    config::Quinn,
    hole_punching::HolePunches,
    shared_socket::{Service, Share, SharedSocket},
};
use crate::transport::udp::{self, Backlog, Upgrade};

pub(crate) struct Port {
    pub(crate) endpoint: Arc<Endpoint>,
    /// Missing if it only dials.
    share: Option<Share>,
}

impl Port {
    pub(crate) fn dialing(socket: UdpSocket, quinn: &Quinn, config: &Config) -> io::Result<Self> {
        Ok(Self { endpoint: Arc::new(quinn.endpoint(socket, config)?), share: None })
    }

    /// Offers `backlog` what `answer` makes of each client that has come for `alpn`.
    pub(crate) fn listening(
        local: SocketAddr,
        backlog: Backlog,
        alpn: Alpn,
        (quinn, config): (&Quinn, &Config),
        answer: impl Fn(Arc<Endpoint>, Incoming) -> Upgrade + Clone + Send + Sync + 'static,
    ) -> io::Result<(UdpSocket, Self)> {
        let endpoint =
            |shared: &SharedSocket| Arc::new(shared.endpoint.with_config(config.adapter()));
        let share = Share::listen(local, alpn, (quinn, config), |shared| {
            let (endpoint, answer) = (endpoint(shared), answer.clone());
            let socket = (alpn == Alpn::Libp2p).then(|| shared.socket.try_clone()).transpose()?;
            Ok(Service {
                backlog: backlog.clone(),
                hole_punches: socket.map(|socket| Arc::new(HolePunches::new(socket))),
                answer: Box::new(move |incoming| answer(endpoint.clone(), incoming)),
            })
        })?;
        let (socket, endpoint) = (share.shared.socket.try_clone()?, endpoint(&share.shared));
        Ok((socket, Self { endpoint, share: Some(share) }))
    }

    /// Only a port that listens can be dialed through a punched hole.
    pub(super) fn hole_punches(&self) -> Option<Arc<HolePunches>> {
        self.share.as_ref()?.service.upgrade()?.hole_punches.clone()
    }
}

impl udp::Endpoint for Port {
    fn has_connections(&self) -> bool {
        self.endpoint.quinn().open_connections() > 0
    }

    fn shut_down(&self) {
        self.endpoint.quinn().close(CloseCode::SHUTDOWN.value().into(), b"");
    }

    fn leave(&self) -> bool {
        self.share.as_ref().is_none_or(Share::leave)
    }
}
