//! A listening socket, and the task that gives each client to QUIC or to WebTransport.
//!
//! Those are separate transports that know nothing of each other, so the second to listen finds the
//! socket by the node's identity.

use std::{
    collections::VecDeque,
    io,
    net::{SocketAddr, UdpSocket},
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use closecode_quic::Endpoint;
use closecode_quinn_shared::listener::needs_address_validation;
use libp2p_identity::PeerId;
use quinn::Incoming;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::{
    Config,
    alpn::{Alpn, ClientHellos},
    config::Quinn,
    hole_punching::HolePunches,
};
use crate::{
    lock,
    transport::udp::{self, Backlog, Upgrade},
};

/// Clients that wait for the rest of their ClientHello. One more replaces the oldest.
const MAX_UNDECIDED: usize = 256;

static ALL: Mutex<Vec<Weak<SharedSocket>>> = Mutex::new(Vec::new());

/// What one transport does with its clients.
pub(super) struct Service {
    pub(super) backlog: Backlog,
    pub(super) hole_punches: Option<Arc<HolePunches>>,
    /// Dropping the future before its first poll must refuse the client.
    pub(super) answer: Box<dyn Fn(Incoming) -> Upgrade + Send + Sync>,
}

pub(super) struct SharedSocket {
    node: PeerId,
    /// The address that was asked for, whose port may be 0, and the one that was bound.
    addresses: [SocketAddr; 2],
    pub(super) socket: UdpSocket,
    pub(super) endpoint: Endpoint,
    handshake_timeout: Duration,
    /// By [`Alpn`].
    services: Mutex<[Option<Arc<Service>>; 2]>,
    service_left: Notify,
    /// From when both have listened.
    hellos: OnceLock<Arc<ClientHellos>>,
}

/// One transport's share of a socket.
pub(super) struct Share {
    pub(super) shared: Arc<SharedSocket>,
    alpn: Alpn,
    pub(super) service: Weak<Service>,
}

impl Share {
    /// Joins the node's other transport if that listens on `local`, and binds it otherwise.
    pub(super) fn listen(
        local: SocketAddr,
        alpn: Alpn,
        (quinn, config): (&Quinn, &Config),
        serve: impl Fn(&SharedSocket) -> io::Result<Service>,
    ) -> io::Result<Self> {
        let all = Vec::from_iter(lock(&ALL).iter().filter_map(Weak::upgrade));
        for shared in all.into_iter().filter(|it| it.node == quinn.node) {
            let mut services = lock(&shared.services);
            let has_listener = services.iter().flatten().any(|it| !it.backlog.is_closed());
            if shared.addresses.contains(&local)
                && has_listener
                && services[alpn as usize].is_none()
            {
                shared.read_client_hellos(quinn);
                // quinn's default is QUIC's, and WebTransport brings its own for each client.
                if alpn == Alpn::Libp2p {
                    shared.endpoint.quinn().set_server_config(Some(quinn.server.clone()));
                }
                let service =
                    Arc::downgrade(services[alpn as usize].insert(serve(&shared)?.into()));
                drop(services);
                return Ok(Self { shared, alpn, service });
            }
        }

        let shared = Arc::new(SharedSocket::bind(local, quinn, config)?);
        let service = Arc::new(serve(&shared)?);
        lock(&shared.services)[alpn as usize] = Some(service.clone());
        let mut all = lock(&ALL);
        all.retain(|shared| shared.strong_count() > 0);
        all.push(Arc::downgrade(&shared));
        let accepting = Accepting(shared.clone());
        tokio::spawn(async move { accepting.0.accept_loop().await });
        Ok(Self { shared, alpn, service: Arc::downgrade(&service) })
    }

    /// Frees this transport's place. Returns whether it was the last on the socket.
    pub(super) fn leave(&self) -> bool {
        let mut services = lock(&self.shared.services);
        // When this is called again, the place may be a later listener's.
        services[self.alpn as usize].take_if(|it| Arc::as_ptr(it) == self.service.as_ptr());
        self.shared.service_left.notify_one();
        services.iter().all(Option::is_none)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.leave();
    }
}

/// The accept loop's hold on the socket. It ends the listening, also if the runtime drops the loop.
struct Accepting(Arc<SharedSocket>);

impl Drop for Accepting {
    fn drop(&mut self) {
        // This tells the listeners, if any is left.
        *lock(&self.0.services) = Default::default();
        // Closes that are being repeated keep the socket open, and quinn would go on queueing clients.
        self.0.endpoint.quinn().set_server_config(None);
    }
}

impl SharedSocket {
    fn bind(local: SocketAddr, quinn: &Quinn, config: &Config) -> io::Result<Self> {
        let socket = udp::bind_to_listen(local)?;
        let endpoint = quinn.endpoint(socket.try_clone()?, config)?;
        // The adapter's own listener would finish each handshake first. The swarm must hear of a client
        // before that, so that its limits on pending connections save the work.
        endpoint.quinn().set_server_config(Some(quinn.server.clone()));
        Ok(Self {
            node: quinn.node,
            addresses: [local, socket.local_addr()?],
            socket,
            endpoint,
            handshake_timeout: config.limits.handshake_timeout.min(Duration::from_secs(60)),
            services: Mutex::default(),
            service_left: Notify::new(),
            hellos: OnceLock::new(),
        })
    }

    fn read_client_hellos(&self, quinn: &Quinn) {
        self.hellos.get_or_init(|| {
            let hellos = Arc::new(ClientHellos::new(quinn.server.crypto.clone()));
            let observer = hellos.clone();
            self.endpoint.observe_datagrams(move |remote, data| observer.observe(remote, data));
            hellos
        });
    }

    async fn accept_loop(&self) {
        let mut undecided = VecDeque::<(Instant, Incoming)>::new();
        while lock(&self.services).iter().any(Option::is_some) {
            let oldest = undecided.front().map(|(deadline, _)| *deadline);
            tokio::select! {
                () = self.service_left.notified() => {}
                incoming = self.endpoint.quinn().accept() => {
                    let Some(incoming) = incoming else { break };
                    let deadline = Instant::now() + self.handshake_timeout;
                    undecided.extend(self.route(incoming).map(|incoming| (deadline, incoming)));
                }
                Some(()) = self.hello_or_deadline(oldest) => {
                    let again = |(deadline, incoming)| Some((deadline, self.route(incoming)?));
                    undecided = undecided.into_iter().filter_map(again).collect();
                }
            }
            while (undecided.len() > MAX_UNDECIDED
                || undecided.front().is_some_and(|(deadline, _)| *deadline <= Instant::now()))
                && let Some((_, incoming)) = undecided.pop_front()
            {
                tracing::debug!(remote = %incoming.remote_address(), "ignored: no whole ClientHello");
                // A real client retransmits, and so comes again.
                incoming.ignore();
            }
        }
    }

    async fn hello_or_deadline(&self, deadline: Option<Instant>) -> Option<()> {
        let (deadline, hellos) = (deadline?, self.hellos.get()?);
        tokio::select! {
            () = hellos.completed.notified() => Some(()),
            () = sleep_until(deadline) => Some(()),
        }
    }

    /// Gives the client back if it is not known yet whose it is.
    fn route(&self, incoming: Incoming) -> Option<Incoming> {
        let services = lock(&self.services).clone();
        let mut present = services.iter().flatten();
        let service = match (present.next()?, present.next()) {
            (only, None) => only,
            _ => match self.hellos.get().and_then(|hellos| hellos.alpn_of(&incoming)) {
                Some(alpn) => services[alpn as usize].as_ref()?,
                None => return Some(incoming),
            },
        };
        service.take(incoming);
        None
    }
}

impl Service {
    fn take(&self, incoming: Incoming) {
        let incoming = match &self.hole_punches {
            Some(hole_punches) => hole_punches.divert(incoming),
            None => Some(incoming),
        };
        let (Some(incoming), backlog) = (incoming, &self.backlog) else { return };
        if needs_address_validation(&incoming, backlog.size() - backlog.available(), backlog.size())
        {
            // A client that cannot be asked to validate its address with a Retry is refused by the drop.
            let _ = incoming.retry();
            return;
        }
        let (remote, local_ip) = (incoming.remote_address(), incoming.local_ip());
        backlog.offer(remote, local_ip, (self.answer)(incoming));
    }
}
