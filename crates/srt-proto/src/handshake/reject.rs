//! Rejection reason codes. Draft section 4.3, "Handshake Messages", lists the engine's own, with
//! the 1000 that the wire adds. Those for access control are libsrt's.

use crate::named::named_values;

/// Why a handshake was turned down.
///
/// Below 1000 are the engine's own. 1000 to 1999 are for access control, modelled on HTTP's status
/// codes. From 2000 on they are the application's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RejectCode(u32);

impl RejectCode {
    /// The wire adds 1000 to the code, in a signed 32-bit field.
    const LARGEST: u32 = i32::MAX as u32 - 1000;

    /// The code with this number, or `FALLBACK` for one above 2,147,482,647, which the wire cannot
    /// hold.
    pub const fn new(value: u32) -> Self {
        if value <= Self::LARGEST { Self(value) } else { Self::FALLBACK }
    }
}

const fn describe_unnamed(value: u32) -> &'static str {
    match value {
        ..2000 => "A rejection code of SRT that this version does not know.",
        _ => "A rejection code that the application defines.",
    }
}

named_values!(RejectCode, unnamed: describe_unnamed, {
    UNKNOWN = 0, "No reason was given.";
    SYSTEM = 1, "A system call failed.";
    PEER = 2, "The peer turned the connection down.";
    RESOURCE = 3, "Memory or another resource ran out.";
    ROGUE = 4, "The handshake held invalid values.";
    BACKLOG = 5, "Too many connections are waiting to be accepted.";
    IPE = 6, "The SRT implementation met a fault of its own.";
    CLOSE = 7, "The socket is closing.";
    VERSION = 8, "One end's SRT version is too old for the other; handshake version 4 (before SRT 1.3) always is.";
    RDVCOOKIE = 9, "Both ends of a rendezvous drew the same cookie.";
    BADSECRET = 10, "The passphrases differ.";
    UNSECURE = 11, "Only one end has a passphrase, or one requires sealed control or AES-GCM and the other lacks it.";
    MESSAGEAPI = 12, "One end is in stream (file) mode and the other in live or message mode.";
    CONGESTION = 13, "The two ends use different congestion control types.";
    FILTER = 14, "The packet filter settings conflict or are too large, or one end has no FEC.";
    GROUP = 15, "The connection group settings do not fit together, or one end takes no groups.";
    TIMEOUT = 16, "The peer did not answer in time.";
    CRYPTO = 17, "The ends want different ciphers, or one has the AES-GCM of SRT before 1.5.4, which reuses nonces.";
    CONFIG = 18, "The socket's settings are unusable.";
    FALLBACK = 1000, "The application turned the caller down without saying why.";
    KEY_NOTSUP = 1001, "The stream id has a key that the service does not support.";
    FILEPATH = 1002, "The file path in the stream id is invalid.";
    HOSTNOTFOUND = 1003, "The host in the stream id is unknown.";
    BAD_REQUEST = 1400, "The stream id is malformed.";
    UNAUTHORIZED = 1401, "The caller could not be authenticated.";
    OVERLOAD = 1402, "The service is too busy, or the caller is over its quota.";
    FORBIDDEN = 1403, "The caller may not have this resource.";
    NOTFOUND = 1404, "There is no such resource.";
    BAD_MODE = 1405, "The resource does not support the mode that was asked for.";
    UNACCEPTABLE = 1406, "The resource cannot be had with these parameters.";
    CONFLICT = 1409, "Someone else is changing the resource.";
    NOTSUP_MEDIA = 1415, "The service does not support this media type.";
    LOCKED = 1423, "The resource is locked.";
    FAILED_DEPEND = 1424, "A session that this one depends on has ended.";
    ISE = 1500, "The service met a fault of its own.";
    UNIMPLEMENTED = 1501, "The service does not implement the request.";
    GW = 1502, "The service is a gateway, and the next hop refused.";
    DOWN = 1503, "The service is down, or going down.";
    VERSION_UNSUPPORTED = 1505, "The service does not support the caller's SRT version.";
    NOROOM = 1507, "The service has no room to store the stream.";
});
