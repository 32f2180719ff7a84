//! Finds the close or reset behind one of libp2p's events or errors.

use std::{convert::Infallible, error::Error as StdError, fmt, io, iter};

use closecode::{Advice, CloseInfo, Origin, ResetInfo};
use libp2p_core::{Multiaddr, transport::TransportError};
use libp2p_swarm::{ConnectionId, DialError, ListenError, StreamUpgradeError, SwarmEvent};

use super::denial;
use crate::connection::{circuit, is_relayed};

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
    ///
    /// A denial's error holds only its cause, so it gives that cause's usual code. For the code that a
    /// hook, a gate or an option chose, ask the handle about the `SwarmEvent`.
    pub fn find(error: &(dyn StdError + 'static)) -> Option<Self> {
        iter::successors(Some(error), |&error| cause_of(error)).find_map(|error| {
            if let Some(ListenError::Denied { cause }) = error.downcast_ref() {
                return denial::known_reason(cause).map(Self::Connection);
            }
            let close = error.downcast_ref().cloned().map(Self::Connection);
            let reset = error.downcast_ref().cloned().map(Self::Stream);
            close.or(reset).or_else(|| of_dial(error.downcast_ref()?))
        })
    }

    /// Who ended it.
    pub fn by(&self) -> Origin {
        match self {
            Self::Connection(info) => info.by(),
            Self::Stream(info) => info.by(),
        }
    }

    /// Whether this is the close of a relay, which ended a reservation or a dial through it. It says
    /// nothing about the peer behind the relay.
    pub fn is_from_relay(&self) -> bool {
        matches!(self, Self::Connection(info) if circuit::is_relays_record(info))
    }

    /// What the code advises the end that reads it to do next. A [relay's](Self::is_from_relay) gives
    /// none, since that would be taken for the peer's.
    pub fn advice(&self) -> Advice {
        match self {
            _ if self.is_from_relay() => Advice::NoneGiven,
            Self::Connection(info) => info.advice(),
            Self::Stream(info) => info.advice(),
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

pub(crate) use sealed::{Lookup, Sealed};

mod sealed {
    #[derive(Debug)]
    pub enum Lookup {
        Found(super::Reason),
        Connection(super::ConnectionId),
    }

    pub trait Sealed {
        fn lookup(&self) -> Option<Lookup>;
    }
}

impl<T> HasReason for SwarmEvent<T> {}
impl<T> Sealed for SwarmEvent<T> {
    fn lookup(&self) -> Option<Lookup> {
        match self {
            Self::ConnectionClosed { connection_id, .. }
            | Self::IncomingConnectionError { connection_id, .. }
            | Self::OutgoingConnectionError { connection_id, .. } => connection_id.lookup(),
            // Only a relay's listener has a connection under it.
            Self::ListenerClosed { reason: Err(error), .. } | Self::ListenerError { error, .. } => {
                Reason::find(error).map(of_relay).map(Lookup::Found)
            }
            _ => None,
        }
    }
}

impl HasReason for ConnectionId {}
impl Sealed for ConnectionId {
    fn lookup(&self) -> Option<Lookup> {
        Some(Lookup::Connection(*self))
    }
}

impl HasReason for DialError {}
impl Sealed for DialError {
    fn lookup(&self) -> Option<Lookup> {
        Reason::find(self).map(Lookup::Found)
    }
}

impl HasReason for io::Error {}
impl Sealed for io::Error {
    fn lookup(&self) -> Option<Lookup> {
        Reason::find(self).map(Lookup::Found)
    }
}

impl<E: StdError + 'static> HasReason for StreamUpgradeError<E> {}
impl<E: StdError + 'static> Sealed for StreamUpgradeError<E> {
    fn lookup(&self) -> Option<Lookup> {
        Reason::find(cause_of_upgrade(self)?).map(Lookup::Found)
    }
}

type AnyError = dyn StdError + 'static;

/// Like `source()`, also for the errors that keep their cause out of it.
fn cause_of(error: &AnyError) -> Option<&AnyError> {
    if let Some(error) = error.downcast_ref::<io::Error>() {
        return Some(error.get_ref()?);
    }
    if let Some(error) = error.downcast_ref::<StreamUpgradeError<Infallible>>() {
        return cause_of_upgrade(error);
    }
    if let Some(error) = error.downcast_ref::<StreamUpgradeError<io::Error>>() {
        return cause_of_upgrade(error);
    }
    #[cfg(feature = "request-response")]
    {
        use libp2p_request_response::{InboundFailure, OutboundFailure};
        if let (Some(OutboundFailure::Io(cause)), _) | (_, Some(InboundFailure::Io(cause))) =
            (error.downcast_ref(), error.downcast_ref())
        {
            return Some(cause);
        }
    }
    #[cfg(feature = "quic")]
    if let Some(
        libp2p_tls::UpgradeError::ClientUpgrade(cause)
        | libp2p_tls::UpgradeError::ServerUpgrade(cause),
    ) = error.downcast_ref()
    {
        return Some(cause);
    }
    error.source()
}

fn cause_of_upgrade<E: StdError + 'static>(error: &StreamUpgradeError<E>) -> Option<&AnyError> {
    match error {
        StreamUpgradeError::Io(cause) => Some(cause),
        StreamUpgradeError::Apply(cause) => Some(cause),
        StreamUpgradeError::Timeout | StreamUpgradeError::NegotiationFailed => None,
    }
}

/// `DialError` has no `source()` for its addresses. What the peer said counts for more than what a
/// relay did, and either for more than silence.
fn of_dial(error: &DialError) -> Option<Reason> {
    match error {
        DialError::Transport(errors) => errors
            .iter()
            .filter_map(|(address, error)| {
                Some((is_relayed(address), of_handshake(address, error)?))
            })
            .min_by_key(|(is_relayed, reason)| (reason.by() == Origin::Network, *is_relayed))
            .map(|(_, reason)| reason),
        DialError::Denied { cause } => denial::known_reason(cause).map(Reason::Connection),
        _ => None,
    }
}

pub(crate) fn of_handshake(
    address: &Multiaddr,
    error: &TransportError<io::Error>,
) -> Option<Reason> {
    match Reason::find(error)? {
        reason if !is_relayed(address) => Some(reason),
        // This could not be told from a reset by the peer.
        Reason::Stream(_) => None,
        reason => Some(of_relay(reason)),
    }
}

fn of_relay(reason: Reason) -> Reason {
    match reason {
        Reason::Connection(info) => Reason::Connection(circuit::relays_record(info)),
        reset => reset,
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
