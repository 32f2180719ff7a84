//! The two threads of one direction.

use std::{
    fmt,
    net::{SocketAddr, UdpSocket},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{Counters, Link, STOP_CHECK};

/// The most datagrams that overtake a reordered one.
const MAX_OVERTAKERS: u8 = 4;
/// How long a reordered datagram waits for them, so that the last of a burst is not stranded.
const MAX_HOLD: Duration = Duration::from_millis(5);

type Filter = Box<dyn FnMut(bool, &[u8]) -> bool + Send>;

/// What can change while the relay runs.
pub(super) struct Rules {
    pub(super) loss: f64,
    pub(super) drops: Filter,
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rules").field("loss", &self.loss).finish_non_exhaustive()
    }
}

pub(super) struct Datagram {
    payload: Vec<u8>,
    due: Instant,
    /// How many later datagrams should pass this one.
    overtakers: u8,
}

/// One direction. It sends on its own socket what arrives on the opposite lane's.
#[derive(Debug)]
pub(super) struct Lane {
    socket: UdpSocket,
    /// Set on the lane to the server, whose destination never moves.
    server: Option<SocketAddr>,
    destination: Mutex<Option<SocketAddr>>,
    pub(super) counters: Mutex<Counters>,
    pub(super) stopped: AtomicBool,
}

impl Lane {
    pub(super) fn new(socket: UdpSocket, server: Option<SocketAddr>) -> Arc<Self> {
        Arc::new(Self {
            socket,
            server,
            destination: Mutex::new(server),
            counters: Mutex::default(),
            stopped: AtomicBool::new(false),
        })
    }

    pub(super) fn receive_all(
        &self,
        opposite: &Self,
        link: Link,
        rules: &Mutex<Rules>,
        queue: &SyncSender<Datagram>,
    ) {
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
            let mut rules = rules.lock().unwrap();
            let lost = rng.random_bool(rules.loss) && count > link.spared;
            let picked = (rules.drops)(self.server.is_some(), &buffer[..len]);
            drop(rules);
            let overtakers = match rng.random_bool(link.reorder) {
                true => rng.random_range(1..=MAX_OVERTAKERS),
                false => 0,
            };
            if lost || picked {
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

    pub(super) fn send_all(&self, queue: &Receiver<Datagram>) {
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
