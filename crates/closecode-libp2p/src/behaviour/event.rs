//! What the behaviour reports to the application.

use std::{fmt, time::Duration};

use closecode::{CloseInfo, Error};
use libp2p_identity::PeerId;
use libp2p_swarm::ConnectionId;

use crate::connection::TransportKind;

/// What [`Behaviour`](crate::Behaviour) reports. Each follows the swarm's own event on the matter.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// An established connection has ended.
    ///
    /// This is also how a denial by the peer arrives, since the peer decides after the handshake.
    #[non_exhaustive]
    Closed {
        /// The other end.
        peer_id: PeerId,
        /// The connection.
        connection_id: ConnectionId,
        /// What carried the code. With [`TransportKind::Other`] the code is `NONE`, and an ending
        /// that this node did not ask for is put down to the network.
        transport: TransportKind,
        /// Who ended it and why.
        info: CloseInfo,
    },
    /// A connection was turned down before it was established here: this node denied it, or its
    /// handshake ended with a reason. A dial reports each address that was refused.
    #[non_exhaustive]
    Refused {
        /// The other end, if it was known by then.
        peer_id: Option<PeerId>,
        /// The connection.
        connection_id: ConnectionId,
        /// The transport.
        transport: TransportKind,
        /// Who turned it down and why.
        info: CloseInfo,
    },
    /// The [`RedialPolicy`](crate::RedialPolicy) will dial the peer again.
    #[non_exhaustive]
    RedialScheduled {
        /// The peer.
        peer_id: PeerId,
        /// Which attempt in a row this will be, from 1.
        attempt: u32,
        /// How long until then.
        delay: Duration,
    },
    /// The [`RedialPolicy`](crate::RedialPolicy) will not dial the peer again: it said not to, or
    /// the attempts are used up.
    #[non_exhaustive]
    RedialAbandoned {
        /// The peer.
        peer_id: PeerId,
    },
}

/// One line for a log, which starts with the peer's id if that is known.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Closed { peer_id, info, .. } => write!(f, "{peer_id}: connection {info}"),
            Self::Refused { peer_id, info, .. } => {
                if let Some(peer_id) = peer_id {
                    write!(f, "{peer_id}: ")?;
                }
                write!(f, "{}", Error::Refused(info.clone()))
            }
            Self::RedialScheduled { peer_id, attempt, delay } => {
                write!(f, "{peer_id}: redial {attempt} in {delay:.1?}")
            }
            Self::RedialAbandoned { peer_id } => write!(f, "{peer_id}: no redial"),
        }
    }
}
