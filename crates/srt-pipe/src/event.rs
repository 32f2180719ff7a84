//! What a running pipe tells its user.

use std::{net::SocketAddr, time::Duration};

use closecode::{CloseInfo, Error};
use srt_socket::{CloseRecord, ConnectError, LinkId, LinkState};

use crate::{ConnectionInfo, Warning};

/// One end of a pipe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Where the data comes from.
    Source,
    /// Where it goes.
    Sink,
}

/// Something that happened in a running pipe.
///
/// An SRT connection has one `Connected`, then any `Link` events, then one `Closed`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// An SRT listener or a UDP source has bound a port. A group has one event for each.
    #[non_exhaustive]
    Listening {
        /// The end that listens.
        side: Side,
        /// The address as it was bound.
        local_addr: SocketAddr,
        /// That of its URL: `srt`, `udp` or `rtp`.
        scheme: &'static str,
    },
    /// An SRT handshake was rejected, by the peer or by this end, or it left the receiver without a
    /// key.
    #[non_exhaustive]
    Refused {
        /// The end that called or was called.
        side: Side,
        /// The peer. Its IP is unspecified if a group's first name did not resolve.
        remote_addr: SocketAddr,
        /// Who rejected it, and why.
        info: CloseInfo,
    },
    /// An SRT connection was made.
    #[non_exhaustive]
    Connected {
        /// The connection at its start.
        connection: Box<ConnectionInfo>,
    },
    /// A link of a group has changed. A call that fails again in the same way is no change.
    #[non_exhaustive]
    Link {
        /// The end that is a group.
        side: Side,
        /// Which of its links.
        id: LinkId,
        /// The link's peer. Its IP is unspecified while a name has not been resolved.
        remote_addr: SocketAddr,
        /// The weight that the caller gave the link.
        weight: u16,
        /// What became of it.
        change: LinkChange,
    },
    /// An SRT connection has ended.
    #[non_exhaustive]
    Closed {
        /// The connection with its final counters.
        connection: Box<ConnectionInfo>,
        /// Who ended it, and why.
        info: CloseInfo,
    },
    /// A caller or a rendezvous will try again.
    #[non_exhaustive]
    Reconnecting {
        /// The end that has no connection.
        side: Side,
        /// How long it waits first.
        pause: Duration,
        /// How the last connection or attempt ended.
        cause: Error,
    },
    /// The program that read the sink has left, so the pipe is about to close its source. Unlike
    /// the [`Ending`](crate::Ending::ReaderLeft), it comes before the events of that close.
    ReaderLeft,
    /// Something is being lost, or a setting should be changed. Each kind is told once.
    Warning(Warning),
}

/// What became of a group's link.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum LinkChange {
    /// It is connected, and has entered this state.
    Up(LinkState),
    /// Its connection has ended.
    Closed(CloseRecord),
    /// It could not be connected.
    Failed(ConnectError),
}
