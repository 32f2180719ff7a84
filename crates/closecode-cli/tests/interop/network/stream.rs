//! A live stream of numbered, time-stamped packets, and what arrives of it.

use std::{
    io::Read,
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use closecode_tests::netns::Host;
use socket2::SockRef;

use super::clock;

pub(super) const PACKET_SIZE: usize = 1316;
/// 2.6 Mbit/s.
const PERIOD: Duration = Duration::from_millis(4);
/// This many packets in a row show that the stream flows.
pub(super) const RUN: usize = 50;

/// `feed` tells streams apart.
pub(super) fn packet(feed: u64, number: u64) -> Vec<u8> {
    let [sent, wall] = [clock::now(), clock::wall()].map(|time| time.as_micros() as u64);
    let mut packet = [feed, number, sent, wall].map(u64::to_be_bytes).concat();
    packet.resize(PACKET_SIZE, number as u8);
    packet
}

/// Sends until it is dropped.
pub(super) struct Feed {
    sent: Arc<AtomicU64>,
}

impl Feed {
    /// To a port on the host's loopback interface, where nothing is lost on the way.
    pub(super) fn start(host: &Host, port: u16) -> Self {
        Self::through(host.udp("127.0.0.1:0"), &format!("127.0.0.1:{port}"), 0)
    }

    pub(super) fn through(socket: UdpSocket, to: &str, feed: u64) -> Self {
        let to: SocketAddr = to.parse().unwrap();
        let sent = Arc::new(AtomicU64::new(0));
        let count = Arc::downgrade(&sent);
        thread::spawn(move || {
            let mut due = clock::now();
            while let Some(count) = count.upgrade() {
                let sent = socket.send_to(&packet(feed, count.fetch_add(1, SeqCst)), to);
                // A test may take a group's interface away.
                assert!(sent.is_ok() || to.ip().is_multicast(), "{sent:?}");
                due += PERIOD;
                clock::sleep_until(due);
            }
        });
        Self { sent }
    }

    pub(super) fn sent(&self) -> u64 {
        self.sent.load(SeqCst)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub(super) feed: u64,
    pub(super) number: u64,
    pub(super) sent: Duration,
    pub(super) arrived: Duration,
    /// Load can only lengthen this, so it serves for lower bounds.
    pub(super) wall_transit: Duration,
}

impl Arrival {
    fn read(packet: &[u8]) -> Option<Self> {
        let (header, filling) = packet.split_at_checked(32)?;
        let field = |index: usize| u64::from_be_bytes(header[8 * index..][..8].try_into().unwrap());
        let is_intact = filling == [field(1) as u8; PACKET_SIZE - 32];
        is_intact.then(|| Self {
            feed: field(0),
            number: field(1),
            sent: Duration::from_micros(field(2)),
            arrived: clock::now(),
            wall_transit: clock::wall().saturating_sub(Duration::from_micros(field(3))),
        })
    }
}

#[derive(Default)]
struct Record {
    arrivals: Mutex<Vec<Arrival>>,
    damaged: AtomicU64,
    is_paused: AtomicBool,
}

/// Records every packet that arrives.
pub(super) struct Viewer(Arc<Record>);

impl Viewer {
    pub(super) fn bind(host: &Host, address: &str) -> Self {
        let socket = host.udp(address);
        SockRef::from(&socket).set_recv_buffer_size(4 << 20).unwrap();
        Self::start(move |buffer| socket.recv(buffer).ok())
    }

    pub(super) fn read(mut output: impl Read + Send + 'static) -> Self {
        Self::start(move |buffer| {
            output.read_exact(&mut buffer[..PACKET_SIZE]).ok().map(|()| PACKET_SIZE)
        })
    }

    fn start(mut next: impl FnMut(&mut [u8]) -> Option<usize> + Send + 'static) -> Self {
        let viewer = Self(Arc::default());
        let record = viewer.0.clone();
        thread::spawn(move || {
            let mut buffer = [0; 2 * PACKET_SIZE];
            while let Some(len) = next(&mut buffer) {
                match Arrival::read(&buffer[..len]) {
                    Some(arrival) => record.arrivals.lock().unwrap().push(arrival),
                    None => _ = record.damaged.fetch_add(1, SeqCst),
                }
                while record.is_paused.load(SeqCst) {
                    thread::sleep(PERIOD);
                }
            }
        });
        viewer
    }

    pub(super) fn set_paused(&self, is_paused: bool) {
        self.0.is_paused.store(is_paused, SeqCst);
    }

    pub(super) fn arrivals(&self) -> MutexGuard<'_, Vec<Arrival>> {
        assert_eq!(self.0.damaged.load(SeqCst), 0, "packets have arrived damaged");
        self.0.arrivals.lock().unwrap()
    }

    /// Waits for a [`RUN`] of good packets that were sent after `since`, and returns its first.
    pub(super) fn run(
        &self,
        since: Duration,
        limit: Duration,
        is_good: impl Fn(&Arrival) -> bool,
    ) -> Option<Arrival> {
        let counts = |arrival: &Arrival| arrival.sent > since && is_good(arrival);
        clock::find(limit, || {
            let arrivals = self.arrivals();
            arrivals[arrivals.partition_point(|arrival| arrival.arrived < since)..]
                .chunk_by(|a, b| counts(a) && counts(b) && a.number + 1 == b.number)
                .find(|run| run.len() >= RUN)
                .map(|run| run[0])
        })
    }

    /// Whether what is sent from here on gets through.
    pub(super) fn flows(&self, limit: Duration) -> bool {
        self.run(clock::now(), limit, |_| true).is_some()
    }
}

/// A UDP socket as the kernel lists it.
pub(super) struct Port {
    pub(super) queued_bytes: u64,
    pub(super) drops: u64,
}

impl Port {
    pub(super) fn find(host: &Host, port: u16) -> Option<Self> {
        let (table, suffix) = (host.table("udp") + &host.table("udp6"), format!(":{port:04X}"));
        let mut rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        let row = rows.find(|row| row[1].ends_with(&suffix))?;
        let queued_bytes = u64::from_str_radix(row[4].split_once(':')?.1, 16).ok()?;
        Some(Self { queued_bytes, drops: row.last()?.parse().ok()? })
    }
}
