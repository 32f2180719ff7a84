//! Settings and their defaults.

use std::time::Duration;

const DEFAULT_MAX_STREAMS: usize = 512;
/// Keeps the sum of all windows within what yamux can count.
const MOST_STREAMS: usize = 1 << 24;
const DEFAULT_ACCEPT_BACKLOG: usize = 256;
/// The `yamux` crate's own.
const DEFAULT_WINDOW_GROWTH: usize = 896 << 20;
const DEFAULT_CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// Keeps deadlines within what an `Instant` can hold.
const LONGEST_CLOSE_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Which end of the byte stream this is. The two ends must differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The end that dialed. Its streams have odd numbers.
    Client,
    /// The end that listened. Its streams have even numbers.
    Server,
}

impl Role {
    /// Whether the end with this role is the one that opens stream `id`.
    pub(crate) fn opens(self, id: u32) -> bool {
        id.is_multiple_of(2) == (self == Self::Server)
    }
}

/// The settings of a [`Connection`](crate::Connection). Every value is valid.
///
/// ```
/// use std::time::Duration;
///
/// let config = closecode_yamux::Config::default()
///     .with_secure_channel(true)
///     .with_close_timeout(Duration::from_secs(2));
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) secure_channel: bool,
    pub(crate) lenient: bool,
    pub(crate) protects_unread_data: bool,
    pub(crate) max_streams: usize,
    pub(crate) accept_backlog: usize,
    pub(crate) max_window_growth: usize,
    pub(crate) close_timeout: Duration,
}

impl Config {
    /// Says that the byte stream is protected by keys, as with Noise or TLS, so that reasons count
    /// as authenticated. The default is `false`.
    #[must_use]
    pub fn with_secure_channel(mut self, secure: bool) -> Self {
        self.secure_channel = secure;
        self
    }

    /// Whether a stream that is dropped unfinished is reset. The default is `true`.
    ///
    /// Turn it off for a protocol that ends a stream by dropping it, as the `yamux` crate allows.
    /// Such a stream then reads as end-of-file at a peer that runs that crate or is not strict
    /// either, and the other way round. So a reader cannot tell a whole message from an abandoned
    /// one. Explicit resets, and the end of the connection, stay errors.
    #[must_use]
    pub fn with_strict_streams(mut self, strict: bool) -> Self {
        self.lenient = !strict;
        self
    }

    /// Whether a graceful close keeps its code out of the GoAway while the peer may have unread
    /// data. The default is `false`. Turn it on if the peer may be js-libp2p, which discards such data
    /// on any GoAway but 0.
    ///
    /// The close then waits up to 250 ms for the peer to end the streams that this end has finished.
    /// If data is still at stake, the code goes in a close note alone, which this crate reads and
    /// go-libp2p does not.
    #[must_use]
    pub fn with_unread_data_protection(mut self, protect: bool) -> Self {
        self.protects_unread_data = protect;
        self
    }

    /// The most streams at one time, whoever opened them. The default is 512, and anything over 2^24
    /// counts as that.
    ///
    /// A stream counts until this end drops or resets it, and may hold 256 KiB of unread data, or
    /// [more](Self::with_max_window_growth). The peer's next stream is refused with
    /// `RESOURCE_ALLOCATION_FAILED`, and ours fails with [`closecode::Error::TooManyStreams`].
    #[must_use]
    pub fn with_max_streams(mut self, streams: usize) -> Self {
        self.max_streams = streams.min(MOST_STREAMS);
        self
    }

    /// The most streams that wait to be accepted. The default is 256.
    ///
    /// The peer's next stream is refused with `REJECTED`. With 0, they all are.
    #[must_use]
    pub fn with_accept_backlog(mut self, streams: usize) -> Self {
        self.accept_backlog = streams;
        self
    }

    /// How many bytes all receive windows together may grow by. The default is 896 MiB.
    ///
    /// Each stream starts with a window of 256 KiB, which doubles while it is read faster than the
    /// peer can fill it. At the limit, the peer's writes wait for the reader.
    #[must_use]
    pub fn with_max_window_growth(mut self, bytes: usize) -> Self {
        // yamux adds a stream's window to it.
        self.max_window_growth = bytes.min(usize::MAX / 2);
        self
    }

    /// How long a close may take to deliver what was written, send the code and see the peer hang
    /// up. The default is 5 s, and anything over a year counts as a year.
    ///
    /// If the data uses up this time, the code gets up to 1 s more.
    #[must_use]
    pub fn with_close_timeout(mut self, timeout: Duration) -> Self {
        self.close_timeout = timeout.min(LONGEST_CLOSE_TIMEOUT);
        self
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            secure_channel: false,
            lenient: false,
            protects_unread_data: false,
            max_streams: DEFAULT_MAX_STREAMS,
            accept_backlog: DEFAULT_ACCEPT_BACKLOG,
            max_window_growth: DEFAULT_WINDOW_GROWTH,
            close_timeout: DEFAULT_CLOSE_TIMEOUT,
        }
    }
}
