//! A loopback UDP relay that loses, reorders and delays datagrams.
//!
//! It runs on threads of its own, so sync and async tests can both use it.

mod lane;

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::{Arc, Mutex, atomic::Ordering, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use socket2::SockRef;

use self::lane::{Lane, Rules};

/// Datagrams that may wait in each direction. More are counted as overflowed.
const QUEUE_LEN: usize = 16 * 1024;
/// What each socket buffer is asked to hold. The system may grant less.
const SOCKET_BUFFER: usize = 8 << 20;
/// How often a waiting thread checks whether the relay was dropped.
const STOP_CHECK: Duration = Duration::from_millis(10);

/// What the relay does to datagrams, in each direction alike. The default is a perfect link.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    /// The chance, from 0 to 1, that a datagram is dropped.
    pub loss: f64,
    /// The chance, from 0 to 1, that a datagram is held back for up to four later ones to pass.
    pub reorder: f64,
    /// The one-way delay.
    pub delay: Duration,
    /// How many datagrams pass in each direction before any is dropped.
    pub spared: u64,
    /// With the same seed, the n-th datagram in a direction draws the same lot in every run.
    pub seed: u64,
}

/// What has happened to the datagrams of one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Sent on, in order or not.
    pub forwarded: u64,
    /// Dropped on purpose: by [`Link::loss`], [`Relay::drop_if`] or [`Relay::cut`].
    pub dropped: u64,
    /// Sent on after a later one.
    pub reordered: u64,
    /// Dropped because the relay's queue was full or the send failed.
    pub overflowed: u64,
}

/// A relay between one client and one server. Dropping it stops its threads and frees its ports.
///
/// The client sends to [`addr`](Self::addr). The server's answers go to whoever did so last.
#[derive(Debug)]
pub struct Relay {
    addr: SocketAddr,
    server_facing_addr: SocketAddr,
    to_server: Arc<Lane>,
    to_client: Arc<Lane>,
    rules: Arc<Mutex<Rules>>,
    threads: Vec<JoinHandle<()>>,
}

impl Relay {
    /// Starts a relay in front of `server`, which must be a loopback address.
    pub fn start(server: SocketAddr, link: Link) -> io::Result<Self> {
        let invalid = |text| Err(io::Error::new(io::ErrorKind::InvalidInput, text));
        if !server.ip().is_loopback() {
            return invalid("the relay only serves loopback addresses");
        }
        if ![link.loss, link.reorder].iter().all(|chance| (0.0..=1.0).contains(chance)) {
            return invalid("loss and reorder are chances from 0 to 1");
        }

        let (front, back) = (bind_like(server)?, bind_like(server)?);
        let mut relay = Self {
            addr: front.local_addr()?,
            server_facing_addr: back.local_addr()?,
            to_server: Lane::new(back, Some(server)),
            to_client: Lane::new(front, None),
            rules: Arc::new(Mutex::new(Rules { loss: link.loss, drops: Box::new(|_, _| false) })),
            threads: Vec::new(),
        };
        relay.spawn(relay.to_server.clone(), relay.to_client.clone(), link)?;
        let link = Link { seed: !link.seed, ..link };
        relay.spawn(relay.to_client.clone(), relay.to_server.clone(), link)?;
        Ok(relay)
    }

    /// The address that the client sends to.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// The address that the server sees the client at.
    pub fn server_facing_addr(&self) -> SocketAddr {
        self.server_facing_addr
    }

    /// The counters from client to server.
    pub fn to_server(&self) -> Counters {
        *self.to_server.counters.lock().unwrap()
    }

    /// The counters from server to client.
    pub fn to_client(&self) -> Counters {
        *self.to_client.counters.lock().unwrap()
    }

    /// Drops everything that arrives from now on, in both directions.
    pub fn cut(&self) {
        self.drop_if(|_, _| true);
    }

    /// From now on, also drops what `drops` picks. It is told whether a datagram is on its way to
    /// the server, and takes the place of any earlier one.
    pub fn drop_if(&self, drops: impl FnMut(bool, &[u8]) -> bool + Send + 'static) {
        self.rules.lock().unwrap().drops = Box::new(drops);
    }

    /// Changes [`Link::loss`], for example once the handshakes are over.
    pub fn set_loss(&self, loss: f64) {
        assert!((0.0..=1.0).contains(&loss), "loss is a chance from 0 to 1");
        self.rules.lock().unwrap().loss = loss;
    }

    fn spawn(&mut self, lane: Arc<Lane>, opposite: Arc<Lane>, link: Link) -> io::Result<()> {
        let (queue, queued) = mpsc::sync_channel(QUEUE_LEN);
        let named = |name: &str| thread::Builder::new().name(name.into());
        let (sender, rules) = (lane.clone(), self.rules.clone());
        self.threads.push(named("relay-send").spawn(move || sender.send_all(&queued))?);
        self.threads.push(
            named("relay-recv").spawn(move || lane.receive_all(&opposite, link, &rules, &queue))?,
        );
        Ok(())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.to_server.stopped.store(true, Ordering::Relaxed);
        self.to_client.stopped.store(true, Ordering::Relaxed);
        for thread in self.threads.drain(..) {
            // A thread that panicked has printed why, and a second panic here would abort.
            let _ = thread.join();
        }
    }
}

fn bind_like(server: SocketAddr) -> io::Result<UdpSocket> {
    let ip: IpAddr = match server {
        SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    let socket = UdpSocket::bind((ip, 0))?;
    socket.set_read_timeout(Some(STOP_CHECK))?;
    // Some systems refuse a size above their limit instead of capping it.
    let _ = SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
    let _ = SockRef::from(&socket).set_send_buffer_size(SOCKET_BUFFER);
    Ok(socket)
}
