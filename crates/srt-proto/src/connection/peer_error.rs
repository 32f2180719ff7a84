//! Peer Error: a receiver says that it cannot store the data. Draft section 3.2.10, "Peer Error".
//!
//! As in libsrt, the connection stays open, since only a SHUTDOWN shows that the peer has ended it.
//! libsrt fails one write. We fail every later one too, because some of the data is lost for good.

use std::time::{Duration, Instant};

use crate::packet::{self, PacketHeader};

/// The only code that the draft defines.
pub(super) const FILE_SYSTEM_ERROR: u32 = 4000;
/// A peer of ours closes next, and says why. A writer that failed at once would close first and hide
/// that reason, so it is held up while the SHUTDOWN's first five copies may come.
const REASON_WAIT: Duration = Duration::from_millis(250);

/// The Peer Errors of both directions.
#[derive(Debug, Default)]
pub(crate) struct PeerErrors {
    /// Ours is yet to be sent.
    pub(crate) is_due: bool,
    /// The code of the peer's first.
    received: Option<u32>,
    reason_wait_ends: Option<Instant>,
}

impl PeerErrors {
    pub(crate) fn on_received(&mut self, now: Instant, code: u32) {
        if self.received.is_none() {
            tracing::debug!(code, "peer error");
            (self.received, self.reason_wait_ends) = (Some(code), Some(now + REASON_WAIT));
        }
    }

    pub(crate) fn received(&self) -> Option<u32> {
        self.received
    }

    /// Present while writers are held up.
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.reason_wait_ends
    }

    pub(super) fn on_timeout(&mut self, now: Instant) {
        self.reason_wait_ends.take_if(|at| *at <= now);
    }

    pub(super) fn poll_packet(&mut self, header: PacketHeader, buf: &mut Vec<u8>) -> bool {
        let is_due = std::mem::take(&mut self.is_due);
        if is_due {
            packet::encode_peer_error(header, FILE_SYSTEM_ERROR, buf);
        }
        is_due
    }
}
