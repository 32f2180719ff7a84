//! What is printed when a link of a group comes, falters or goes.

use std::{fmt, net::SocketAddr};

use closecode::{CloseInfo, CodeRegistry, Error, Message, Origin};
use closecode_srt::{connect_error, read_shutdown};
use serde::{Serialize, Serializer};
use srt_pipe::{LinkChange, Side};
use srt_socket::{CloseReason, CloseRecord, ConnectError, LinkId, LinkState};

use super::side_name;
use crate::{
    colour::{self, Style},
    output::Line,
    srt_reasons,
};

#[derive(Serialize)]
#[serde(tag = "event", rename = "link")]
pub(super) struct LinkEvent {
    side: &'static str,
    link: u64,
    #[serde(serialize_with = "crate::event::if_known")]
    peer: SocketAddr,
    weight: u16,
    #[serde(serialize_with = "by_name")]
    state: LinkState,
    #[serde(flatten)]
    cause: Cause,
}

/// Why a link is down. For any other state it is all null.
#[derive(Default, Serialize)]
struct Cause {
    by: Option<Origin>,
    code: Option<u32>,
    name: Option<String>,
    raw: Option<u64>,
    transport_reason: Option<String>,
    message: Option<String>,
    authenticated: Option<bool>,
    reason: Option<String>,
}

pub(super) fn state_name(state: LinkState) -> &'static str {
    match state {
        LinkState::Connecting => "connecting",
        LinkState::Standby => "standby",
        LinkState::Active => "active",
        LinkState::Unstable => "unstable",
        LinkState::Down => "down",
        _ => "unknown",
    }
}

fn by_name<S: Serializer>(state: &LinkState, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(state_name(*state))
}

impl LinkEvent {
    pub(super) fn new(
        side: Side,
        id: LinkId,
        peer: SocketAddr,
        weight: u16,
        change: LinkChange,
        codes: &CodeRegistry,
    ) -> Self {
        let (state, cause) = match change {
            LinkChange::Up(state) => (state, Cause::default()),
            LinkChange::Closed(record) => (LinkState::Down, Cause::of_close(&record, codes)),
            LinkChange::Failed(error) => (LinkState::Down, Cause::of_call(error, codes)),
            _ => (LinkState::Down, Cause::default()),
        };
        Self { side: side_name(side), link: id.value(), peer, weight, state, cause }
    }
}

impl Cause {
    fn new(info: &CloseInfo, reason: String) -> Self {
        Self {
            by: Some(info.by()),
            code: Some(info.code().value()),
            name: info.name().map(str::to_owned),
            raw: info.raw(),
            transport_reason: info.transport_reason().map(str::to_owned),
            message: info.message().map(|message| message.as_str().to_owned()),
            authenticated: Some(info.is_authenticated()),
            reason: Some(reason),
        }
    }

    fn of_close(record: &CloseRecord, codes: &CodeRegistry) -> Self {
        let info =
            match (record.code.map(|code| read_shutdown(CloseReason::new(code))), record.peer) {
                (None, _) => CloseInfo::timeout(),
                (Some(read), Some(_)) => read,
                (Some(read), None) => CloseInfo::local(read.code()),
            };
        let message = Message::new(record.message.as_deref().unwrap_or_default());
        let info = info.with_message(message).with_authenticated(record.authenticated);
        let info = codes.name_close(info);
        // SRT's record would give the number.
        let reason =
            if info.definition().is_some() { info.to_string() } else { record.to_string() };
        Self {
            raw: record.code.map(u64::from),
            transport_reason: record.peer.unwrap_or(record.agent).name().map(str::to_owned),
            ..Self::new(&info, reason)
        }
    }

    fn of_call(error: ConnectError, codes: &CodeRegistry) -> Self {
        let (by, reason) = match (error, connect_error(error.into())) {
            (_, Error::Refused(info)) => {
                let info = codes.name_close(info);
                return Self::new(&info, srt_reasons::in_words(&Error::Refused(info.clone())));
            }
            (ConnectError::Closed, _) => (Origin::Local, "the group has ended".to_owned()),
            _ => (Origin::Network, error.to_string()),
        };
        Self { by: Some(by), reason: Some(reason), ..Self::default() }
    }
}

impl Line for LinkEvent {
    fn style(&self) -> Style {
        match self.state {
            LinkState::Unstable | LinkState::Down => colour::NOTABLE,
            _ => colour::PLAIN,
        }
    }
}

impl fmt::Display for LinkEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { side, link, peer, state, cause, .. } = self;
        write!(f, "srt {peer}: {side} link {link} is {}", state_name(*state))?;
        cause.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
