use std::{error::Error as StdError, fmt, io, iter};

use closecode::{Advice, CloseInfo, Origin, ResetInfo};
use libp2p_core::{Multiaddr, transport::TransportError};
use libp2p_swarm::{ConnectionId, DialError, ListenError, SwarmEvent};

use crate::{denial, transport_kind::is_relayed};

/// Why something failed: its whole connection ended, or only its stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The connection was closed, refused or lost.
    Connection(CloseInfo),
    /// The stream was reset.
    Stream(ResetInfo),
}

impl Reason {
    /// Finds the reason in an error or any of its sources. This is for code that has no
    /// [`Handle`](crate::Handle), such as a connection handler.
    pub fn find(error: &(dyn StdError + 'static)) -> Option<Self> {
        let mut sources = iter::successors(Some(error), |&error| cause_of(error));
        if let Some(error) = sources.find_map(|error| error.downcast_ref::<DialError>()) {
            return of_dial(error).map(Self::Connection);
        }
        let reset = || ResetInfo::find(error).cloned().map(Self::Stream);
        CloseInfo::find(error).cloned().map(Self::Connection).or_else(reset)
    }

    /// Who ended it.
    pub fn by(&self) -> Origin {
        match self {
            Self::Connection(info) => info.by(),
            Self::Stream(info) => info.by(),
        }
    }

    /// What the code advises the end that reads it to do next.
    pub fn advice(&self) -> Advice {
        match self {
            Self::Connection(info) => info.code().advice(),
            Self::Stream(info) => info.code().advice(),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Connection(info) => write!(f, "connection {info}"),
            Self::Stream(info) => write!(f, "stream {info}"),
        }
    }
}

/// The events and errors that [`Handle::reason`](crate::Handle::reason) takes. It is sealed.
pub trait HasReason: Sealed {}

pub(crate) use sealed::{Clue, Sealed};

mod sealed {
    #[derive(Debug)]
    pub enum Clue {
        Found(super::Reason),
        Connection(super::ConnectionId),
    }

    pub trait Sealed {
        fn clue(&self) -> Option<Clue>;
    }
}

impl<T> HasReason for SwarmEvent<T> {}
impl<T> Sealed for SwarmEvent<T> {
    fn clue(&self) -> Option<Clue> {
        match self {
            Self::ConnectionClosed { connection_id, .. }
            | Self::IncomingConnectionError { connection_id, .. }
            | Self::OutgoingConnectionError { connection_id, .. } => connection_id.clue(),
            _ => None,
        }
    }
}

impl HasReason for ConnectionId {}
impl Sealed for ConnectionId {
    fn clue(&self) -> Option<Clue> {
        Some(Clue::Connection(*self))
    }
}

impl HasReason for DialError {}
impl Sealed for DialError {
    fn clue(&self) -> Option<Clue> {
        Reason::find(self).map(Clue::Found)
    }
}

impl HasReason for io::Error {}
impl Sealed for io::Error {
    fn clue(&self) -> Option<Clue> {
        Reason::find(self).map(Clue::Found)
    }
}

/// `io::Error::source` would step over the payload.
fn cause_of<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => error.source(),
    }
}

fn of_dial(error: &DialError) -> Option<CloseInfo> {
    match error {
        DialError::Transport(errors) => refusals(errors).next().map(|(_, info)| info.clone()),
        DialError::Denied { cause } => denial::known_reason(cause),
        _ => None,
    }
}

/// The addresses of a dial whose handshake ended with a reason. `DialError` has no `source()` for
/// them.
pub(crate) fn refusals(
    errors: &[(Multiaddr, TransportError<io::Error>)],
) -> impl Iterator<Item = (&Multiaddr, &CloseInfo)> {
    errors.iter().filter_map(|(address, error)| Some((address, of_handshake(address, error)?)))
}

pub(crate) fn of_listen<'a>(address: &Multiaddr, error: &'a ListenError) -> Option<&'a CloseInfo> {
    match error {
        ListenError::Transport(error) => of_handshake(address, error),
        _ => None,
    }
}

fn of_handshake<'a>(
    address: &Multiaddr,
    error: &'a TransportError<io::Error>,
) -> Option<&'a CloseInfo> {
    match error {
        // On a circuit, it would be the relay's reason and not the peer's.
        TransportError::Other(error) if !is_relayed(address) => CloseInfo::find(error),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use closecode::CloseCode;

    use super::*;

    #[test]
    fn a_refused_dial_is_found_inside_an_applications_error() {
        #[derive(Debug, thiserror::Error)]
        #[error("cannot join the network")]
        struct CannotJoin(#[source] DialError);

        let refusal = CloseInfo::remote(CloseCode::REJECTED);
        let failure = (Multiaddr::empty(), TransportError::Other(refusal.clone().into()));
        let error = CannotJoin(DialError::Transport(vec![failure]));
        assert_eq!(Reason::find(&error), Some(Reason::Connection(refusal.clone())));
        assert_eq!(Reason::find(&io::Error::other(error.0)), Some(Reason::Connection(refusal)));
    }
}
