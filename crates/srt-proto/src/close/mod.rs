//! Ending a connection: the record of the first cause, and getting a SHUTDOWN through.
//!
//! SRT's SHUTDOWN is one unacknowledged datagram. Ours is repeated until any SHUTDOWN comes back,
//! and we answer the peer's with one whose code is `PEER`. Stock peers ignore both.

mod notice;
mod reason;
mod record;

use std::time::{Duration, Instant};

pub use notice::CloseNotice;
pub use reason::CloseReason;
pub use record::CloseRecord;

use crate::{packet::Shutdown, seq::SeqNo};

/// When each SHUTDOWN leaves, in milliseconds after the first.
const SCHEDULE_MS: [u64; 11] = [0, 10, 30, 70, 150, 300, 600, 1000, 1500, 2000, 2500];
/// How long a closing connection stays. A caller that lost our handshake response retries as long.
const CLOSING_PERIOD: Duration = Duration::from_secs(3);
/// A program that wants to exit waits for this many, because stock peers never answer.
const COPIES_BEFORE_EXIT: usize = 5;
/// The shortest gap before a SHUTDOWN that the peer's traffic asked for.
const MIN_REPLY_GAP: Duration = Duration::from_millis(10);

/// A reason for the engine to abort the connection, and the text for the SHUTDOWN.
#[derive(Debug)]
pub(crate) struct Fault(pub(crate) CloseReason, pub(crate) &'static str);

/// How far written data has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    Incomplete,
    /// Delivered, but worth a short wait for the peer's reader.
    BeingRead,
    Complete,
}

#[derive(Debug)]
enum Phase {
    Open,
    /// Waiting for written data to be acknowledged and played.
    Lingering {
        deadline: Instant,
    },
    /// Sending our SHUTDOWN on schedule.
    Repeating {
        since: Instant,
        copies: usize,
    },
    /// The peer's SHUTDOWN has come. Its repeats are still answered.
    Answering,
    Silent,
}

#[derive(Debug)]
pub(crate) struct Closer {
    phase: Phase,
    record: Option<CloseRecord>,
    /// What our SHUTDOWN says.
    outgoing: CloseNotice,
    reply_wanted: bool,
    last_sent: Option<Instant>,
    cut_short: bool,
}

impl Closer {
    pub(crate) fn new() -> Self {
        Self {
            phase: Phase::Open,
            record: None,
            outgoing: CloseNotice::plain(),
            reply_wanted: false,
            last_sent: None,
            cut_short: false,
        }
    }

    pub(crate) fn record(&self) -> Option<&CloseRecord> {
        self.record.as_ref()
    }

    /// Whether data and acknowledgements still flow.
    pub(crate) fn is_transferring(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Lingering { .. })
    }

    pub(crate) fn is_repeating(&self) -> bool {
        matches!(self.phase, Phase::Repeating { .. })
    }

    pub(crate) fn is_settled(&self) -> bool {
        match self.phase {
            Phase::Open | Phase::Lingering { .. } => false,
            Phase::Repeating { copies, .. } => copies >= COPIES_BEFORE_EXIT,
            Phase::Answering | Phase::Silent => !self.reply_wanted,
        }
    }

    pub(crate) fn is_drained(&self) -> bool {
        matches!(self.phase, Phase::Answering | Phase::Silent) && !self.reply_wanted
    }

    /// Begins a close that may wait until `deadline`. A later call can only bring that forward.
    pub(crate) fn close(
        &mut self,
        now: Instant,
        notice: CloseNotice,
        deadline: Instant,
        sealed: bool,
    ) {
        match &mut self.phase {
            Phase::Open => {
                self.record = Some(CloseRecord::local(now, &notice, sealed));
                self.outgoing = notice;
                self.phase = Phase::Lingering { deadline };
            }
            Phase::Lingering { deadline: current } => *current = deadline.min(*current),
            _ => {}
        }
    }

    /// Keeps the message off the wire. The record still has it.
    pub(crate) fn withhold_message(&mut self) {
        self.outgoing.message.clear();
    }

    /// Whether our SHUTDOWN went out before everything was delivered.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.cut_short
    }

    pub(crate) fn is_lingering(&self) -> bool {
        matches!(self.phase, Phase::Lingering { .. })
    }

    /// Moves on when lingering or repeating is over.
    pub(crate) fn advance(&mut self, now: Instant, delivery: Delivery) {
        match self.phase {
            Phase::Lingering { deadline } if delivery == Delivery::Complete || deadline <= now => {
                self.cut_short = delivery == Delivery::Incomplete;
                if self.cut_short && self.outgoing.reason.vouches_for_transfer() {
                    self.outgoing.reason = CloseReason::INTERNAL;
                }
                self.phase = Phase::Repeating { since: now, copies: 0 };
            }
            // A stalled driver must not make the connection leave without a word.
            Phase::Repeating { since, copies: 1.. } if since + CLOSING_PERIOD <= now => {
                self.fall_silent()
            }
            _ => {}
        }
    }

    /// No SHUTDOWN goes out: a stock reader would take it for the end of a complete transfer.
    pub(crate) fn on_peer_idle(&mut self, now: Instant) {
        self.end_with(CloseRecord::peer_idle(now));
    }

    pub(crate) fn end_with(&mut self, record: CloseRecord) {
        self.record.get_or_insert(record);
        self.fall_silent();
    }

    /// For a group, whose links do the repeating.
    pub(crate) fn hand_over_notice(&mut self) -> Option<CloseNotice> {
        let notice = self.is_repeating().then(|| self.outgoing.clone());
        self.fall_silent();
        notice
    }

    pub(crate) fn fall_silent(&mut self) {
        self.phase = Phase::Silent;
        self.reply_wanted = false;
    }

    pub(crate) fn on_shutdown(&mut self, now: Instant, shutdown: Shutdown<'_>, sealed: bool) {
        self.record.get_or_insert_with(|| CloseRecord::remote(now, shutdown, sealed));
        // Answering an answer would never end.
        if shutdown.code == CloseReason::PEER.value() {
            return self.fall_silent();
        }
        self.phase = Phase::Answering;
        self.outgoing = CloseNotice::engine(CloseReason::PEER);
        self.reply_wanted = true;
    }

    /// The peer sent something else, so it has not heard yet.
    pub(crate) fn on_peer_traffic(&mut self) {
        self.reply_wanted |= self.is_repeating();
    }

    fn next_copy_at(&self) -> Option<Instant> {
        let Phase::Repeating { since, copies } = self.phase else { return None };
        SCHEDULE_MS.get(copies).map(|&offset| since + Duration::from_millis(offset))
    }

    fn next_reply_at(&self) -> Option<Instant> {
        self.last_sent.filter(|_| self.reply_wanted).map(|last| last + MIN_REPLY_GAP)
    }

    pub(crate) fn poll_shutdown(&mut self, now: Instant, end: SeqNo) -> Option<Shutdown<'_>> {
        let copy_due = self.next_copy_at().is_some_and(|at| at <= now);
        let reply_due = self.reply_wanted && self.next_reply_at().is_none_or(|at| at <= now);
        if !copy_due && !reply_due {
            return None;
        }
        if let (true, Phase::Repeating { copies, .. }) = (copy_due, &mut self.phase) {
            *copies += 1;
        }
        self.reply_wanted = false;
        self.last_sent = Some(now);
        Some(Shutdown {
            code: self.outgoing.reason.value(),
            message: self.outgoing.message.as_bytes(),
            end,
        })
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let phase_end = match self.phase {
            Phase::Lingering { deadline } => Some(deadline),
            Phase::Repeating { since, .. } => Some(since + CLOSING_PERIOD),
            _ => None,
        };
        crate::timing::earliest([phase_end, self.next_copy_at(), self.next_reply_at()])
    }
}
