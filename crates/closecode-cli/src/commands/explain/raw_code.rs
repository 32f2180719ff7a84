//! How a raw number that was seen on a transport reads.

use std::fmt;

use closecode::{CloseCode, Code, CodeRange, CodeRegistry, Origin, ResetCode, ResetInfo};
use closecode_srt::{read_rejection, read_shutdown};
use serde::Serialize;
use srt_socket::{CloseReason, RejectCode};

use super::card::{Card, number};
use crate::{
    codes::resets_named,
    failure::Failure,
    transport::{
        Transport,
        quic::http::{read_refusal, read_reset},
    },
};

/// The largest variable-length integer.
const QUIC_MAX: u64 = (1 << 62) - 1;

/// A number, where it was seen, and what it means to that transport itself.
#[derive(Clone, Copy, Serialize)]
pub(super) struct RawCode {
    transport: Transport,
    carrier: &'static str,
    raw: u64,
    name: Option<&'static str>,
    note: Option<&'static str>,
}

impl RawCode {
    pub(super) fn note(&self) -> Option<&'static str> {
        self.note
    }
}

impl fmt::Display for RawCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.transport, self.carrier, number(self.raw))?;
        self.name.iter().try_for_each(|name| write!(f, " ({name})"))
    }
}

pub(super) fn reset<'a>(
    text: &str,
    transport: Transport,
    codes: &'a CodeRegistry,
) -> Result<Vec<Card<'a>>, Failure> {
    let raw = raw_number(text, transport, codes)?;
    let (carrier, info) = match transport {
        Transport::Quic => ("RESET_STREAM", ResetInfo::from_wire(Origin::Remote, raw)),
        Transport::Yamux | Transport::Srt => ("RST", ResetInfo::from_wire(Origin::Remote, raw)),
        // A packet capture shows the first, and a page or an event the second.
        Transport::WebTransport if raw > u32::MAX.into() => ("HTTP/3 error", read_reset(raw)?),
        Transport::WebTransport => {
            let code = u8::try_from(raw).map_or(ResetCode::CODE_OUT_OF_RANGE, ResetCode::new);
            ("stream error code", ResetInfo::remote(code).with_raw(raw))
        }
    };
    let (code, note) = match info.wide().map(Code::Wide) {
        Some(wide) if codes.iter().any(|definition| definition.code() == wide) => (wide, None),
        Some(_) => (info.code().into(), Some("A wide code: the stream's own protocol defines it.")),
        None => (info.code().into(), None),
    };
    let raw_code = RawCode { transport, carrier, raw, name: None, note };
    Ok(Card::read_from(Card::all(code, codes), raw_code))
}

pub(super) fn close<'a>(
    text: &str,
    transport: Transport,
    codes: &'a CodeRegistry,
) -> Result<Vec<Card<'a>>, Failure> {
    let carrier = match transport {
        Transport::Quic => "application CONNECTION_CLOSE",
        Transport::Yamux => "GoAway",
        Transport::Srt => return srt_close(text, codes),
        Transport::WebTransport => "CLOSE_WEBTRANSPORT_SESSION",
    };
    let raw = raw_number(text, transport, codes)?;
    let code = match (transport, raw) {
        (Transport::Yamux, 1) => CloseCode::PROTOCOL_VIOLATION,
        _ => u32::try_from(raw).map_or(CloseCode::CODE_OUT_OF_RANGE, CloseCode::new),
    };
    let note = own_meaning(transport, raw);
    let card = |code: CloseCode, carrier| {
        Card::read_from(
            Card::all(code, codes),
            RawCode { transport, carrier, raw, name: None, note },
        )
    };
    let is_status = transport == Transport::WebTransport && (300..600).contains(&raw);
    let refusal = is_status.then(|| read_refusal(raw as u16)).transpose()?;
    let refusal = refusal.map(|code| card(code, "HTTP status"));
    Ok(refusal.into_iter().chain([card(code, carrier)]).flatten().collect())
}

/// What a transport, or a node from before the shared codes, means by a number.
fn own_meaning(transport: Transport, raw: u64) -> Option<&'static str> {
    Some(match (transport, raw) {
        (Transport::Quic, 0) => "Stock rust-libp2p sends it for every close, whatever the cause.",
        (Transport::Quic, 1) => "go-libp2p sends it, undefined, for a failed dial or a full queue.",
        (Transport::Quic, 2) => "As a transport error it is CONNECTION_REFUSED, read as REJECTED.",
        (Transport::Quic, 0x100..=0x1ff) => "As a transport error it is 256 plus a TLS alert.",
        (Transport::Quic, 0x4741_5445) => {
            "\"GATE\" in ASCII: go-libp2p's WebTransport sends it to a peer that it has gated."
        }
        (Transport::Yamux, 0) => "yamux's normal end. A close note just before it can hold a code.",
        (Transport::Yamux, 1) => "yamux's own protocol error.",
        (Transport::Yamux, 2) => "yamux's own internal error.",
        _ => return None,
    })
}

/// SRT has two sets of numbers, and a log line seldom says which one it quotes.
fn srt_close<'a>(text: &str, codes: &'a CodeRegistry) -> Result<Vec<Card<'a>>, Failure> {
    let (reason, rejection) = if looks_numeric(text) {
        let raw = raw_number(text, Transport::Srt, codes)? as u32;
        let fitting = Some(RejectCode::new(raw)).filter(|code| code.value() == raw);
        (Some(CloseReason::new(raw)), fitting)
    } else if is_srt_name(text) {
        srt_named(text)
    } else {
        return Err(Failure::usage(format!(
            "{text:?} is neither a number nor SRT's name for a close reason or rejection{}",
            hint_for_shared_name(text, codes)
        )));
    };

    let card = |code: CloseCode, carrier, raw: u32, name, description| {
        // Above the transports' range the number is a shared code, which SRT knows nothing about.
        let note = (CloseCode::new(raw).range() == CodeRange::Transport).then_some(description);
        let raw_code = RawCode { transport: Transport::Srt, carrier, raw: raw.into(), name, note };
        Card::read_from(Card::all(code, codes), raw_code)
    };
    let in_shutdown = reason.map(|own| {
        card(read_shutdown(own).code(), "SHUTDOWN", own.value(), own.name(), shutdown_note(own))
    });
    let in_handshake = rejection.map(|own| {
        let code = read_rejection(own).code();
        card(code, "handshake rejection", own.value(), own.name(), own.description())
    });
    Ok(in_shutdown.into_iter().chain(in_handshake).flatten().collect())
}

fn shutdown_note(reason: CloseReason) -> &'static str {
    match reason.value() {
        srt_pipe::TRANSMISSION_INTERRUPTED => {
            "User code 0: \"transmission interrupted\" in libsrt's srt-test-live and in `closecode pipe`."
        }
        srt_pipe::CONFIGURATION_ERROR => {
            "User code 1: \"configuration error\" in libsrt's srt-test-live and in `closecode pipe`."
        }
        _ => reason.description(),
    }
}

pub(super) fn is_srt_name(text: &str) -> bool {
    srt_named(text) != (None, None)
}

/// Looks in both of SRT's sets, unless libsrt's prefix says which one is meant.
fn srt_named(text: &str) -> (Option<CloseReason>, Option<RejectCode>) {
    let typed = text.to_ascii_uppercase().replace('-', "_");
    let typed = typed.strip_prefix("SRT_").unwrap_or(&typed);
    let is_typed = |prefix, name| name == Some(typed.strip_prefix(prefix).unwrap_or(typed));

    let reason = CloseReason::NAMED.iter().find(|reason| is_typed("CLS_", reason.name()));
    let rejection = RejectCode::NAMED.iter().find(|&&code| {
        is_typed(if code < RejectCode::FALLBACK { "REJ_" } else { "REJX_" }, code.name())
    });
    (reason.copied(), rejection.copied())
}

fn looks_numeric(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
}

fn raw_number(text: &str, transport: Transport, codes: &CodeRegistry) -> Result<u64, Failure> {
    let max = match transport {
        Transport::Quic | Transport::WebTransport => QUIC_MAX,
        Transport::Yamux | Transport::Srt => u32::MAX.into(),
    };
    let parsed = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.ok().filter(|&raw| raw <= max).ok_or_else(|| {
        let hint = hint_for_shared_name(text, codes);
        Failure::usage(format!(
            "{text:?} is not a number that {transport} carries, from 0 to {max:#x}{hint}"
        ))
    })
}

fn hint_for_shared_name(text: &str, codes: &CodeRegistry) -> &'static str {
    let is_shared = !looks_numeric(text)
        && (codes.parse_close(text).is_ok() || !resets_named(codes, text).is_empty());
    if is_shared { "; for a shared name, leave out --from" } else { "" }
}
