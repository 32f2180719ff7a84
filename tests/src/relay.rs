//! A loopback UDP relay that loses, reorders and delays datagrams.
//!
//! It runs on threads of its own, so sync and async tests can both use it.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use socket2::SockRef;

/// Datagrams that may wait in each direction. More are counted as overflowed.
const QUEUE_LEN: usize = 16 * 1024;
/// What each socket buffer is asked to hold. The system may grant less.
const SOCKET_BUFFER: usize = 8 << 20;
/// The most datagrams that overtake a reordered one.
const MAX_OVERTAKERS: u8 = 4;
/// How long a reordered datagram waits for them, so that the last of a burst is not stranded.
const MAX_HOLD: Duration = Duration::from_millis(5);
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
    /// Dropped on purpose: by [`Link::loss`] or after [`Relay::cut`].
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
        self.to_server.cut.store(true, Ordering::Relaxed);
        self.to_client.cut.store(true, Ordering::Relaxed);
    }

    fn spawn(&mut self, lane: Arc<Lane>, opposite: Arc<Lane>, link: Link) -> io::Result<()> {
        let (queue, queued) = mpsc::sync_channel(QUEUE_LEN);
        let named = |name: &str| thread::Builder::new().name(name.into());
        let sender = lane.clone();
        self.threads.push(named("relay-send").spawn(move || sender.send_all(&queued))?);
        self.threads
            .push(named("relay-recv").spawn(move || lane.receive_all(&opposite, link, &queue))?);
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

struct Datagram {
    payload: Vec<u8>,
    due: Instant,
    /// How many later datagrams should pass this one.
    overtakers: u8,
}

/// One direction. It sends on its own socket what arrives on the opposite lane's.
#[derive(Debug)]
struct Lane {
    socket: UdpSocket,
    /// Set on the lane to the server, whose destination never moves.
    server: Option<SocketAddr>,
    destination: Mutex<Option<SocketAddr>>,
    counters: Mutex<Counters>,
    cut: AtomicBool,
    stopped: AtomicBool,
}

impl Lane {
    fn new(socket: UdpSocket, server: Option<SocketAddr>) -> Arc<Self> {
        Arc::new(Self {
            socket,
            server,
            destination: Mutex::new(server),
            counters: Mutex::default(),
            cut: AtomicBool::new(false),
            stopped: AtomicBool::new(false),
        })
    }

    fn receive_all(&self, opposite: &Self, link: Link, queue: &SyncSender<Datagram>) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(link.seed);
        let mut buffer = vec![0; usize::from(u16::MAX)];
        let mut count = 0;
        while !self.stopped.load(Ordering::Relaxed) {
            let Ok((len, from)) = opposite.socket.recv_from(&mut buffer) else { continue };
            match opposite.server {
                Some(server) if from != server => continue,
                Some(_) => {}
                None => *opposite.destination.lock().unwrap() = Some(from),
            }

            count += 1;
            let lost = rng.random_bool(link.loss) && count > link.spared;
            let overtakers = match rng.random_bool(link.reorder) {
                true => rng.random_range(1..=MAX_OVERTAKERS),
                false => 0,
            };
            if lost || self.cut.load(Ordering::Relaxed) {
                self.counters.lock().unwrap().dropped += 1;
                continue;
            }
            let due = Instant::now() + link.delay;
            if queue.try_send(Datagram { payload: buffer[..len].into(), due, overtakers }).is_err()
            {
                self.counters.lock().unwrap().overflowed += 1;
            }
        }
    }

    fn send_all(&self, queue: &Receiver<Datagram>) {
        let mut next = None;
        while let Some(datagram) = next.take().or_else(|| queue.recv().ok()) {
            let release = datagram.due + MAX_HOLD;
            let mut overtaken = false;
            for _ in 0..datagram.overtakers {
                match queue.recv_timeout(release.saturating_duration_since(Instant::now())) {
                    Ok(later) if later.due <= release => {
                        self.send(&later, false);
                        overtaken = true;
                    }
                    Ok(too_late) => {
                        next = Some(too_late);
                        break;
                    }
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
            self.send(&datagram, overtaken);
        }
    }

    fn send(&self, datagram: &Datagram, overtaken: bool) {
        loop {
            if self.stopped.load(Ordering::Relaxed) {
                return;
            }
            match datagram.due.checked_duration_since(Instant::now()) {
                Some(wait) => thread::sleep(wait.min(STOP_CHECK)),
                None => break,
            }
        }
        let destination = *self.destination.lock().unwrap();
        // Held across the send, so that whoever has received a datagram finds it counted.
        let mut counters = self.counters.lock().unwrap();
        if destination.is_some_and(|to| self.socket.send_to(&datagram.payload, to).is_ok()) {
            counters.forwarded += 1;
            counters.reordered += u64::from(overtaken);
        } else {
            counters.overflowed += 1;
        }
    }
}
