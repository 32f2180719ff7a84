//! Live streams of numbered messages between us and libsrt. Most run until a test has seen enough,
//! because libsrt repairs a loss only if a later packet shows it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use closecode_tests::peer::Peer;
use srt_socket::Connection;
use tokio::{sync::watch, task::JoinSet};

use crate::numbered::{Reading, compose};

const TICK: Duration = Duration::from_millis(20);
const PER_TICK: u32 = 5;
const MAX_MESSAGES: u32 = 15_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    ToLibsrt,
    FromLibsrt,
    Duplex,
}

impl Flow {
    pub(crate) const ALL: [Self; 3] = [Self::ToLibsrt, Self::FromLibsrt, Self::Duplex];

    pub(crate) fn we_send(self) -> bool {
        self != Self::FromLibsrt
    }

    pub(crate) fn libsrt_sends(self) -> bool {
        self != Self::ToLibsrt
    }
}

pub(crate) struct Streams {
    pub(crate) ours: Arc<Connection>,
    pub(crate) peer: Peer,
    largest: u32,
    flow: Option<Flow>,
    sent: Arc<AtomicU32>,
    reading: watch::Receiver<Reading>,
    tasks: JoinSet<()>,
}

impl Streams {
    pub(crate) fn new(ours: Connection, peer: Peer, largest: u32) -> Self {
        let (ours, mut tasks) = (Arc::new(ours), JoinSet::new());
        let (reader, (progress, reading)) = (ours.clone(), watch::channel(Reading::default()));
        tasks.spawn(async move {
            let mut message = Vec::new();
            while let Ok(Some(_)) = reader.recv(&mut message).await {
                progress.send_modify(|reading| reading.check(&message, largest));
            }
        });
        Self { ours, peer, largest, flow: None, sent: Arc::default(), reading, tasks }
    }

    /// Begins to send 250 messages a second.
    pub(crate) async fn start(&mut self, flow: Flow) {
        self.flow = Some(flow);
        if flow.libsrt_sends() {
            self.peer.tell(&format!("send {PER_TICK} {MAX_MESSAGES}")).await;
        }
        if flow.we_send() {
            self.send(PER_TICK, MAX_MESSAGES);
        }
    }

    /// Sends `count` messages each way at `speed` times that rate, and returns the flaws found.
    /// We begin once libsrt has had an ACK: when it has only just connected, it can lose the first
    /// packet that comes, which exact counts would show.
    pub(crate) async fn exchange(&mut self, count: u32, speed: u32) -> [String; 2] {
        self.peer.tell(&format!("send {} {count}", speed * PER_TICK)).await;
        while self.libsrts_count("acks").await == 0 {
            tokio::time::sleep(TICK).await;
        }
        self.send(speed * PER_TICK, count);
        self.flaws_at([count; 2]).await
    }

    fn send(&mut self, per_tick: u32, count: u32) {
        let (ours, sent, largest) = (self.ours.clone(), self.sent.clone(), self.largest);
        self.tasks.spawn(async move {
            for number in 0..count {
                if ours.send(&compose(number, largest)).await.is_err() {
                    return;
                }
                if (sent.fetch_add(1, Relaxed) + 1).is_multiple_of(per_tick) {
                    tokio::time::sleep(TICK).await;
                }
            }
        });
    }

    /// Waits until each sender has sent `more` messages, whatever becomes of them.
    pub(crate) async fn await_sent(&mut self, more: u32) {
        let goal = self.least_sent().await + more;
        while self.least_sent().await < goal {
            tokio::time::sleep(TICK).await;
        }
    }

    async fn least_sent(&mut self) -> u32 {
        self.sent().await.into_iter().flatten().min().expect("started")
    }

    /// By us, and by libsrt.
    async fn sent(&mut self) -> [Option<u32>; 2] {
        let (flow, theirs) = (self.flow.expect("started"), self.libsrts_count("sent").await as u32);
        [flow.we_send().then(|| self.sent.load(Relaxed)), flow.libsrt_sends().then_some(theirs)]
    }

    /// Waits until each reader has got past what was sent so far and `more` messages.
    pub(crate) async fn assert_intact_after(&mut self, more: u32) {
        let goals = self.sent().await.map(|sent| sent.map_or(0, |it| it + more));
        assert_eq!(self.flaws_at(goals).await, ["", ""], "the flaws at libsrt, and here");
    }

    /// Waits until libsrt's reader and ours have got this far, and returns the flaws of each.
    async fn flaws_at(&mut self, [to_libsrt, to_us]: [u32; 2]) -> [String; 2] {
        let theirs = self.ask(&format!("await {to_libsrt}"), "received").await;
        let has_ended = self.reading.wait_for(|it| it.expected >= to_us).await.is_err();
        let Reading { expected, flaws } = &*self.reading.borrow();
        assert!(!has_ended, "ended at {expected}{flaws}: {:?}", self.ours.close_record());
        [theirs, flaws.trim().to_owned()]
    }

    /// One of the counters in `peers/libsrt_orders.c`.
    pub(crate) async fn libsrts_count(&mut self, name: &str) -> u64 {
        let stats = self.ask("stats", "stats").await;
        let value = stats.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        value.unwrap().parse().unwrap()
    }

    pub(crate) async fn ask(&mut self, order: &str, answer: &str) -> String {
        self.peer.tell(order).await;
        self.peer.expect(answer).await
    }
}
