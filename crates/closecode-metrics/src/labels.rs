//! The values of the labels. Each is a constant or comes from this node, so a peer cannot make one up.

use closecode::{
    CloseCode, CloseInfo, Code, CodeRange, CodeRegistry, Origin, ResetCode, ResetInfo,
};

// The values of `code` that are not a code's name. Names are in upper case.
const APPLICATION: &str = "application";
const RESERVED: &str = "reserved";
const TRANSPORT: &str = "transport";
const TIMEOUT: &str = "timeout";
const IO_ERROR: &str = "io_error";

pub(crate) const OF_NETWORK: [&str; 2] = [TIMEOUT, IO_ERROR];
/// As a transport, one without codes. As a protocol, none or one that has no series.
pub(crate) const OTHER: &str = "other";

const MAX_PROTOCOL_LEN: usize = 128;

pub(crate) fn side(by: Origin) -> &'static str {
    match by {
        Origin::Local => "local",
        Origin::Remote => "remote",
        Origin::Network => "network",
    }
}

/// prometheus-client writes a value as it is, so a quote or a line break would spoil the page.
pub(crate) fn is_safe(value: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
    (1..=MAX_PROTOCOL_LEN).contains(&value.len()) && value.bytes().all(is_plain)
}

/// A lost connection's code is `NONE`, which a graph would add to the peers that gave no reason.
pub(crate) fn of_close<'a>(codes: &'a CodeRegistry, info: &CloseInfo) -> &'a str {
    let code = info.code();
    match (info.by(), codes.get(code, None)) {
        (Origin::Network, _) if info.is_timeout() => TIMEOUT,
        (Origin::Network, _) => IO_ERROR,
        (_, Some(definition)) => definition.name(),
        (_, None) => code.name().unwrap_or(of_range(code.range())),
    }
}

pub(crate) fn of_reset<'a>(
    codes: &'a CodeRegistry,
    info: &ResetInfo,
    protocol: Option<&str>,
) -> &'a str {
    let (code, wide) = (info.code(), info.wide());
    match (codes.get(wide.map_or(code.into(), Code::Wide), protocol), wide) {
        (Some(definition), _) => definition.name(),
        (None, Some(_)) => APPLICATION,
        (None, None) => code.name().unwrap_or(of_range(code.range())),
    }
}

fn of_range(range: CodeRange) -> &'static str {
    match range {
        CodeRange::Transport => TRANSPORT,
        CodeRange::Libp2p => RESERVED,
        CodeRange::Application => APPLICATION,
    }
}

/// All that [`of_close`] gives for either end.
pub(crate) fn all_closes(codes: &CodeRegistry) -> Vec<&str> {
    let builtin = CloseCode::NAMED.iter().filter_map(|code| code.name());
    let mut all: Vec<&str> = builtin.chain([APPLICATION, RESERVED, TRANSPORT]).collect();
    all.extend(codes.iter().filter(|it| matches!(it.code(), Code::Close(_))).map(|it| it.name()));
    all
}

/// All that [`of_reset`] gives on one protocol, or on any.
pub(crate) fn all_resets<'a>(codes: &'a CodeRegistry, protocol: Option<&str>) -> Vec<&'a str> {
    let builtin = ResetCode::NAMED.iter().filter_map(|code| code.name());
    let mut all: Vec<&str> = builtin.chain([APPLICATION, RESERVED]).collect();
    for definition in codes.iter().filter(|it| !matches!(it.code(), Code::Close(_))) {
        let scope = definition.protocols();
        if scope.is_empty() || protocol.is_none_or(|it| scope.iter().any(|own| own == it)) {
            all.push(definition.name());
        }
    }
    all
}
