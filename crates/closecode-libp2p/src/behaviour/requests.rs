//! The reasons behind request-response's failures.

use closecode::{ResetCode, ResetInfo};
use libp2p_request_response::{Event, InboundFailure, OutboundFailure};

use super::reason::{HasReason, Lookup, Reason, Sealed};

/// Pass the whole event: the failure alone does not name its connection.
impl<Request, Response, Sent> HasReason for Event<Request, Response, Sent> {}
impl<Request, Response, Sent> Sealed for Event<Request, Response, Sent> {
    fn lookup(&self) -> Option<Lookup> {
        use {InboundFailure as In, OutboundFailure as Out};
        let unsupported = |info: fn(ResetCode) -> ResetInfo| {
            Some(Lookup::Found(Reason::Stream(info(ResetCode::PROTOCOL_NEGOTIATION_FAILED))))
        };
        match self {
            Self::OutboundFailure { connection_id, error, .. } => match error {
                Out::DialFailure | Out::ConnectionClosed => connection_id.lookup(),
                Out::UnsupportedProtocols => unsupported(ResetInfo::remote),
                Out::Io(error) => error.lookup(),
                Out::Timeout => None,
            },
            Self::InboundFailure { connection_id, error, .. } => match error {
                In::ConnectionClosed => connection_id.lookup(),
                In::UnsupportedProtocols => unsupported(ResetInfo::local),
                In::Io(error) => error.lookup(),
                In::Timeout | In::ResponseOmission => None,
            },
            Self::Message { .. } | Self::ResponseSent { .. } => None,
        }
    }
}
