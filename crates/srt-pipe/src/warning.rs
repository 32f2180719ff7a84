//! What a pipe's user should change, and telling each thing once.

use std::{
    fmt,
    mem::{self, Discriminant},
    sync::Mutex,
};

use srt_socket::UrlError;

use crate::{DropCause, Side, lock, monitor::Counters, queue::MAX_LAG};

/// A reason to change a setting.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A message or datagram was too long for the sink, and went out in parts.
    #[non_exhaustive]
    MessageSplit {
        /// Its length in bytes.
        len: usize,
        /// The most that the sink takes in one.
        limit: usize,
    },
    /// Packets have begun to be dropped for this cause.
    Dropping(DropCause),
    /// A datagram could not be sent, for this reason. It stands in for [`DropCause::SendFailed`].
    SendFailed(String),
    /// A live SRT source's receive buffer cannot hold the latency's worth of the stream.
    ReceiveBufferFull,
    /// A live SRT sink had to wait for room at its peer.
    PeerWindowFull,
    /// A regular file goes into a live sink without a [rate](crate::PipeBuilder::with_max_bits_per_second).
    Unpaced,
    /// A source that may be [live](crate::PipeBuilder::with_live_source) had to wait for the sink.
    SourceHeldUp,
    /// A listener's address has a `streamid`, which only a caller sends.
    StreamIdIgnored(Side),
    /// A `passphrasefile` could not be read again, so the last passphrase stays in use.
    PassphraseKept(UrlError),
    /// At the end: the file or standard output lacks parts of a live stream.
    #[non_exhaustive]
    Holes {
        /// How many packets are known to be missing.
        packets: u64,
        /// How often the source connected anew, with an unknown part missing before.
        reconnections: u64,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MessageSplit { len, limit } => {
                write!(f, "a message of {len} bytes is split, because the sink takes {limit}")
            }
            Self::Dropping(DropCause::OutputBlocked) => write!(
                f,
                "the output is not being read, or too slowly; live data is dropped when it is {} s \
                 behind, or the queue (a UDP source's fifo_size) is full",
                MAX_LAG.as_secs()
            ),
            Self::Dropping(cause) => f.write_str(advice(*cause)),
            Self::SendFailed(error) => {
                write!(f, "{error}; datagrams are dropped until sending works again")
            }
            Self::ReceiveBufferFull => f.write_str(
                "the receive buffer cannot hold the latency's worth of the stream, so packets may \
                 be dropped; raise rcvbuf and fc in the source's address, or lower latency",
            ),
            Self::PeerWindowFull => f.write_str(
                "the receiver has no room, so packets may be dropped; unless it has stopped \
                 reading, raise its rcvbuf and fc, or lower latency",
            ),
            Self::Unpaced => f.write_str(
                "a file is sent into a live stream as fast as it is read, which loses packets",
            ),
            Self::SourceHeldUp => {
                f.write_str("the input is being held up, and what waits will be sent late")
            }
            Self::StreamIdIgnored(_) => f.write_str("a listener's streamid does nothing"),
            Self::PassphraseKept(error) => write!(f, "{error}; the last passphrase stays in use"),
            Self::Holes { packets, reconnections: 0 } => {
                write!(f, "the recording has holes: {packets} packets are missing")
            }
            Self::Holes { packets, reconnections } => write!(
                f,
                "the recording has holes: {packets} packets are missing, and whatever was sent \
                 between its {} connections",
                reconnections + 1
            ),
        }
    }
}

fn advice(cause: DropCause) -> &'static str {
    match cause {
        DropCause::InputOverflow => {
            "the kernel drops datagrams before they can be read; raise rcvbuf in the source's \
             address, and the system's limit on it (net.core.rmem_max)"
        }
        DropCause::Malformed => "datagrams that are not RTP are dropped; plain ones need udp://",
        DropCause::Lost => {
            "packets are dropped that did not arrive in time; raise latency, or lower the bit rate"
        }
        DropCause::Unconnected => "live data is dropped while there is no connection to send it on",
        DropCause::SendBufferFull => {
            "packets are dropped because the send buffer is full; raise sndbuf and fc at the \
             sender, or lower the bit rate"
        }
        DropCause::Expired => {
            "packets are dropped that could not be delivered in time; unless the receiver has \
             gone, raise latency or maxbw, or lower the bit rate"
        }
        DropCause::Unread
        | DropCause::OutputBlocked
        | DropCause::SendFailed
        | DropCause::Unacknowledged => "packets are dropped",
    }
}

/// The warnings that these counters call for.
pub(crate) fn of_counters(counters: &Counters) -> impl Iterator<Item = Warning> + use<> {
    let Counters { is_receive_buffer_too_small, is_peer_window_too_small, .. } = *counters;
    let dropping = counters.drops.iter().filter(move |&(cause, packets)| {
        let is_told_otherwise = match cause {
            // More latency would make a full buffer worse.
            DropCause::Lost => is_receive_buffer_too_small,
            DropCause::Expired | DropCause::SendBufferFull => is_peer_window_too_small,
            // By an event or a warning of their own.
            DropCause::Unread | DropCause::Unacknowledged | DropCause::SendFailed => true,
            _ => false,
        };
        packets > 0 && !is_told_otherwise
    });
    (is_receive_buffer_too_small.then_some(Warning::ReceiveBufferFull).into_iter())
        .chain(is_peer_window_too_small.then_some(Warning::PeerWindowFull))
        .chain(dropping.map(|(cause, _)| Warning::Dropping(cause)))
}

/// The warning for a recording that ends with these counters, if it has holes.
pub(crate) fn of_recording(counters: &Counters) -> Option<Warning> {
    // What was left at the end shortens it, and is no hole.
    let packets = counters.drops.total() - counters.drops[DropCause::Unread];
    let reconnections = counters.source_connections.saturating_sub(1);
    (packets + reconnections > 0).then_some(Warning::Holes { packets, reconnections })
}

/// The kinds of warning that have been told.
#[derive(Default)]
pub(crate) struct Told(Mutex<Vec<Warning>>);

impl Told {
    /// Returns whether `warning` is the first of its kind.
    pub(crate) fn insert(&self, warning: &Warning) -> bool {
        let mut told = lock(&self.0);
        let is_new = !told.iter().any(|earlier| kind(earlier) == kind(warning));
        if is_new {
            told.push(warning.clone());
        }
        is_new
    }
}

fn kind(warning: &Warning) -> (Discriminant<Warning>, Option<DropCause>, Option<Side>) {
    let variant = mem::discriminant(warning);
    match *warning {
        Warning::Dropping(cause) => (variant, Some(cause), None),
        Warning::StreamIdIgnored(side) => (variant, None, Some(side)),
        _ => (variant, None, None),
    }
}
