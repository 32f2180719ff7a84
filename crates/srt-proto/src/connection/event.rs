//! What a connection tells its driver.

use crate::ConnectError;

/// A change that the application may be waiting for; see
/// [`Connection::poll_event`](crate::Connection::poll_event).
///
/// A connection ends with either `ConnectFailed` or `Closed`, so whoever waits for another event must
/// also watch for those two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The handshake has succeeded.
    Connected,
    /// The handshake has failed. There is no close record, so `Closed` does not follow.
    ConnectFailed(ConnectError),
    /// A read would give data, or tell how the connection ended.
    Readable,
    /// A blocked writer should try again.
    Writable,
    /// User data is waiting. Unlike `Readable`, it does not come at the end of the connection.
    UserDataReadable,
    /// A blocked sender of user data should try again.
    UserDataWritable,
    /// No written data is unacknowledged any more. On a slow live stream this follows most ACKs.
    /// It never comes after a close that left data [unacknowledged](crate::Connection::unacknowledged_bytes).
    Acknowledged,
    /// The connection has a [close record](crate::Connection::close_record).
    Closed,
    /// The program [may exit](crate::Connection::is_settled).
    Settled,
    /// The connection [may be removed](crate::Connection::is_drained) from its endpoint. A group is
    /// on no endpoint, and its `Settled` may come later.
    Drained,
}

impl Event {
    /// Those that can follow the handshake, in the order in which they are reported.
    pub(super) const AFTER_HANDSHAKE: [Self; 8] = [
        Self::Readable,
        Self::Writable,
        Self::UserDataReadable,
        Self::UserDataWritable,
        Self::Acknowledged,
        Self::Closed,
        Self::Settled,
        Self::Drained,
    ];

    fn bit(&self) -> u16 {
        1 << match self {
            Self::Connected | Self::ConnectFailed(_) => 0,
            Self::Readable => 1,
            Self::Writable => 2,
            Self::UserDataReadable => 3,
            Self::UserDataWritable => 4,
            Self::Acknowledged => 5,
            Self::Closed => 6,
            Self::Settled => 7,
            Self::Drained => 8,
        }
    }
}

/// The events that were reported and still hold. Unlike a queue, it cannot grow or go stale.
#[derive(Debug)]
pub(super) struct Reported(u16);

impl Reported {
    /// That nothing is unacknowledged before the first write is no news.
    pub(super) fn new() -> Self {
        Self(Event::Acknowledged.bit())
    }

    /// Returns whether it had not been reported.
    pub(super) fn insert(&mut self, event: &Event) -> bool {
        let is_new = self.0 & event.bit() == 0;
        self.0 |= event.bit();
        is_new
    }

    pub(super) fn remove(&mut self, event: &Event) {
        self.0 &= !event.bit();
    }
}
