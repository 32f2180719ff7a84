//! Ending a connection: the record of the first cause, and getting a SHUTDOWN through.
//!
//! In draft-sharabayko-srt, section 3.2.7, "Shutdown", SHUTDOWN is one unacknowledged datagram with
//! no reason. Ours carries one and is retransmitted until any SHUTDOWN comes back, and we answer the
//! peer's with one whose code is `PEER`. Stock peers ignore both. The closing and draining states are
//! named after those of RFC 9000, section 10.2, "Immediate Close".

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
pub(crate) enum SendProgress {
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
    Closing {
        since: Instant,
        copies: usize,
    },
    /// The peer's SHUTDOWN has come. Its retransmissions are still answered.
    Draining,
    Closed,
}

#[derive(Debug)]
pub(crate) struct CloseState {
    phase: Phase,
    record: Option<CloseRecord>,
    /// What our SHUTDOWN says.
    outgoing: CloseNotice,
    reply_wanted: bool,
    last_sent: Option<Instant>,
    cut_short: bool,
}

impl CloseState {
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

    pub(crate) fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closing { .. })
    }

    pub(crate) fn is_settled(&self) -> bool {
        match self.phase {
            Phase::Open | Phase::Lingering { .. } => false,
            Phase::Closing { copies, .. } => copies >= COPIES_BEFORE_EXIT,
            Phase::Draining | Phase::Closed => !self.reply_wanted,
        }
    }

    pub(crate) fn is_drained(&self) -> bool {
        matches!(self.phase, Phase::Draining | Phase::Closed) && !self.reply_wanted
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
                self.set_record(CloseRecord::local(now, &notice, sealed));
                self.outgoing = notice;
                self.phase = Phase::Lingering { deadline };
            }
            _ => self.linger_until(deadline),
        }
    }

    /// Makes a close that is waiting end by `deadline`.
    pub(crate) fn linger_until(&mut self, deadline: Instant) {
        if let Phase::Lingering { deadline: current } = &mut self.phase {
            *current = deadline.min(*current);
        }
    }

    /// The first cause stands.
    fn set_record(&mut self, record: CloseRecord) {
        if self.record.is_none() {
            tracing::debug!(agent = ?record.agent, peer = ?record.peer, text = ?record.message, authenticated = record.authenticated, "closed");
            self.record = Some(record);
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

    /// Moves on when lingering or closing is over.
    pub(crate) fn advance(&mut self, now: Instant, progress: SendProgress) {
        match self.phase {
            Phase::Lingering { deadline }
                if progress == SendProgress::Complete || deadline <= now =>
            {
                self.cut_short = progress == SendProgress::Incomplete;
                if self.cut_short && self.outgoing.reason.vouches_for_transfer() {
                    self.outgoing.reason = CloseReason::INTERNAL;
                }
                tracing::debug!(reason = ?self.outgoing.reason, cut_short = self.cut_short, "sending SHUTDOWN");
                self.phase = Phase::Closing { since: now, copies: 0 };
            }
            // A stalled driver must not make the connection leave without a word.
            Phase::Closing { since, copies: 1.. } if since + CLOSING_PERIOD <= now => {
                self.enter_closed()
            }
            _ => {}
        }
    }

    /// No SHUTDOWN goes out: a stock reader would take it for the end of a complete transfer.
    pub(crate) fn on_peer_idle(&mut self, now: Instant) {
        self.end_with(CloseRecord::peer_idle(now));
    }

    pub(crate) fn end_with(&mut self, record: CloseRecord) {
        self.set_record(record);
        self.enter_closed();
    }

    /// For a group, whose links send the SHUTDOWNs.
    pub(crate) fn take_notice(&mut self) -> Option<CloseNotice> {
        let notice = self.is_closing().then(|| self.outgoing.clone());
        self.enter_closed();
        notice
    }

    pub(crate) fn enter_closed(&mut self) {
        self.phase = Phase::Closed;
        self.reply_wanted = false;
    }

    pub(crate) fn on_shutdown(&mut self, now: Instant, shutdown: Shutdown<'_>, sealed: bool) {
        if self.record.is_none() {
            self.set_record(CloseRecord::remote(now, shutdown, sealed));
        }
        // Draining an answer would never end.
        if shutdown.code == CloseReason::PEER.value() {
            return self.enter_closed();
        }
        self.phase = Phase::Draining;
        self.outgoing = CloseNotice::engine(CloseReason::PEER);
        self.reply_wanted = true;
    }

    /// The peer sent something else, so it has not heard yet.
    pub(crate) fn on_peer_traffic(&mut self) {
        self.reply_wanted |= self.is_closing();
    }

    fn next_copy_at(&self) -> Option<Instant> {
        let Phase::Closing { since, copies } = self.phase else { return None };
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
        if let (true, Phase::Closing { copies, .. }) = (copy_due, &mut self.phase) {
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
            Phase::Closing { since, .. } => Some(since + CLOSING_PERIOD),
            _ => None,
        };
        crate::timing::earliest([phase_end, self.next_copy_at(), self.next_reply_at()])
    }
}
