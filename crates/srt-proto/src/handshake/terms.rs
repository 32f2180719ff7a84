//! What each end offers in its conclusion, and what the two offers amount to.

use super::{RejectCode, VERSION};
use crate::{
    Config, SocketId,
    config::MSS_RANGE,
    packet::handshake::{Blocks, Handshake, Kind, Options, extension_field},
    seq::SeqNo,
};

/// The libsrt release whose wire behaviour we follow.
const SRT_VERSION: u32 = 0x01_05_05;
/// The first release with the version 5 handshake.
const OLDEST_SRT_VERSION: u32 = 0x01_03_00;
const STREAM_CONGESTION: &str = "file";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Caller,
    Listener,
}

/// What a finished handshake has settled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// The caller's choice, used in both directions.
    pub(crate) initial_seq: SeqNo,
    pub(crate) mss: usize,
    /// How many packets the peer takes before it has sent any ACK.
    pub(crate) peer_window: u32,
}

impl Terms {
    /// Checks the peer's conclusion against our settings. `role` is ours.
    pub(super) fn agree(role: Role, config: &Config, peer: &Handshake) -> Result<Self, RejectCode> {
        let require =
            |holds: bool, otherwise: RejectCode| if holds { Ok(()) } else { Err(otherwise) };
        let blocks = &peer.blocks;

        require(peer.version == VERSION, RejectCode::VERSION)?;
        let options = blocks.options.ok_or(RejectCode::ROGUE)?;
        let sane = options.is_response == (role == Role::Caller)
            && peer.mss as usize >= *MSS_RANGE.start()
            && peer.flow_window >= 2
            && peer.socket_id != SocketId::LISTENER;
        require(sane, RejectCode::ROGUE)?;
        require(options.srt_version >= OLDEST_SRT_VERSION, RejectCode::VERSION)?;
        // A response never repeats the mode; the listener has checked it.
        require(
            options.is_response || options.flags & Options::STREAM_MODE != 0,
            RejectCode::MESSAGEAPI,
        )?;
        require(!blocks.has_key_material, RejectCode::UNSECURE)?;
        require(blocks.congestion.as_deref() == Some(STREAM_CONGESTION), RejectCode::CONGESTION)?;
        require(!blocks.has_filter, RejectCode::FILTER)?;
        require(!blocks.has_group, RejectCode::GROUP)?;

        Ok(Self {
            initial_seq: peer.initial_seq,
            mss: config.mss.min(peer.mss as usize),
            peer_window: peer.flow_window,
        })
    }
}

/// Our conclusion, still without a cookie.
pub(super) fn offer(
    role: Role,
    config: &Config,
    id: SocketId,
    initial_seq: SeqNo,
    mss: usize,
) -> Handshake {
    let is_response = role == Role::Listener;
    let mode = if is_response { 0 } else { Options::STREAM_MODE };
    let flags =
        mode | Options::KNOWS_KEY_BITS | Options::REPEATS_NAKS | Options::MARKS_RETRANSMISSIONS;
    Handshake {
        version: VERSION,
        extension_field: extension_field::HAS_OPTIONS | extension_field::HAS_CONFIG,
        initial_seq,
        mss: mss as u32,
        flow_window: config.receive_window(mss) as u32,
        kind: Kind::Conclusion,
        socket_id: id,
        cookie: 0,
        blocks: Blocks {
            options: Some(Options { is_response, srt_version: SRT_VERSION, flags, latencies: 0 }),
            stream_id: config.stream_id.clone().filter(|_| !is_response),
            congestion: Some(STREAM_CONGESTION.to_owned()),
            ..Blocks::default()
        },
    }
}
