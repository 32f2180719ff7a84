//! Negotiates the connection's parameters from the HSREQ and the HSRSP. Draft sections 4.3.1.2,
//! "The Conclusion Phase", and 4.4, "SRT Buffer Latency".
//!
//! The caller is the initiator and the listener the responder; in a rendezvous the cookie contest
//! decides.

use std::time::Duration;

use tracing::debug;

use super::{RejectCode, VERSION, extensions};
use crate::{
    Config, KeyLength, Mode, SocketId,
    config::MSS_RANGE,
    crypto::{Entropy, Keys},
    fec::Fec,
    packet::handshake::{
        Extensions, GroupMembership, Handshake, HandshakeType, HsExtension, extension_field,
    },
    seal::{Seal, Side},
    seq::SeqNo,
    timing::PeerTime,
};

/// The libsrt release whose wire behaviour we follow.
const SRT_VERSION: u32 = 0x01_05_05;
/// The first release with the version 5 handshake.
pub(crate) const OLDEST_SRT_VERSION: u32 = 0x01_03_00;

/// The negotiated parameters of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Negotiated {
    pub(crate) peer_id: SocketId,
    pub(crate) peer_version: u32,
    pub(crate) send_seq: SeqNo,
    pub(crate) receive_seq: SeqNo,
    pub(crate) mss: usize,
    /// How many packets the peer takes before it has sent any ACK.
    pub(crate) peer_window: u32,
    /// Each is present if that direction has TSBPD.
    pub(crate) send_latency: Option<Duration>,
    pub(crate) receive_latency: Option<Duration>,
    pub(crate) peer_too_late_drop: bool,
    pub(crate) sealed_as: Option<Side>,
    pub(crate) fec: Option<Fec>,
    pub(crate) peer_group: Option<GroupMembership>,
    /// Of the peer's conclusion, from which the TSBPD time base follows.
    pub(crate) time_base: PeerTime,
}

/// What the conclusion phase yields.
pub(crate) type Concluded = (Negotiated, Keys);

/// The fields that all of one end's handshake packets have in common.
pub(super) fn common_fields(
    config: &Config,
    id: SocketId,
    initial_seq: SeqNo,
    cookie: u32,
) -> Handshake {
    Handshake {
        version: VERSION,
        key_length: config.encryption.key_length,
        extension_field: 0,
        initial_seq,
        mss: config.mss as u32,
        flow_window: config.receive_window(config.mss) as u32,
        kind: HandshakeType::Conclusion,
        socket_id: id,
        cookie,
        extensions: Extensions::default(),
    }
}

/// The initiator's conclusion request, with the keys that it proposes.
#[derive(Debug)]
pub(super) struct ConclusionRequest {
    pub(super) request: Handshake,
    keys: Keys,
}

impl ConclusionRequest {
    pub(super) fn new(
        config: &Config,
        ours: &Handshake,
        peers_key_length: Option<KeyLength>,
        entropy: Entropy,
    ) -> Self {
        let (keys, key_material) = Keys::request(&config.encryption, peers_key_length, entropy);
        let timed = |latency| has_tsbpd(config).then_some(latency);
        let hs = hs_extension(
            config,
            false,
            timed(config.live.peer_latency),
            timed(config.live.receive_latency),
        );
        let filter = config.live.filter.as_ref().map(|filter| filter.text.clone());
        let extensions = Extensions { key_material, filter, ..Extensions::default() };
        let request = Handshake {
            // Also the default one: srt-rs panics unless this field matches its own.
            key_length: keys.send.as_ref().map(|keys| keys.length()),
            ..conclusion(ours, config, hs, extensions)
        };
        Self { request, keys }
    }

    pub(super) fn conclude(
        &mut self,
        config: &Config,
        response: &Handshake,
        time: PeerTime,
    ) -> Result<Concluded, RejectCode> {
        let keys = self.conclude_keys(config, response, time);
        let negotiated = negotiate(config, &self.request, response, true, time)?;
        keys?;
        self.keys.finish(time.arrived, &config.encryption, negotiated.peer_version)?;
        Ok((
            Negotiated {
                sealed_as: self.keys.seal.as_ref().map(|_| Side::Initiator),
                ..negotiated
            },
            std::mem::take(&mut self.keys),
        ))
    }

    fn conclude_keys(
        &mut self,
        config: &Config,
        response: &Handshake,
        time: PeerTime,
    ) -> Result<(), RejectCode> {
        let answer = response.extensions.key_material.as_deref();
        let mut keys =
            std::mem::take(&mut self.keys).conclude(time.arrived, &config.encryption, answer)?;
        extensions::conclude_seal(config, &mut keys, &self.request, response)?;
        self.keys = keys;
        Ok(())
    }

    /// After we reject the response: the seal that the responder expects on our SHUTDOWN.
    pub(super) fn take_seal(&mut self) -> Option<Box<Seal>> {
        self.keys.seal.take()
    }
}

/// The responder's side: the result, and the conclusion response that carries it.
pub(super) fn respond(
    config: &Config,
    ours: &Handshake,
    request: &Handshake,
    time: PeerTime,
    mut entropy: Entropy,
) -> Result<(Concluded, Handshake), RejectCode> {
    let negotiated = negotiate(config, ours, request, false, time)?;
    let nonce = entropy.bytes();
    let (mut keys, key_material) = Keys::respond(
        time.arrived,
        &config.encryption,
        request.extensions.key_material.as_deref(),
        entropy,
    )?;
    let filter = negotiated.fec.map(|fec| extensions::filter_response(fec, request));
    let extensions = Extensions { key_material, filter, ..Extensions::default() };
    let hs = hs_extension(config, true, negotiated.send_latency, negotiated.receive_latency);
    let mut response = Handshake {
        mss: negotiated.mss as u32,
        key_length: keys.send.as_ref().map(|keys| keys.length()),
        ..conclusion(ours, config, hs, extensions)
    };
    response.extensions.seal =
        extensions::answer_seal(config, &mut keys, request, &response, nonce);
    let sealed_as = response.extensions.seal.map(|_| Side::Responder);
    response.extension_field |= sealed_as.map_or(0, |_| extension_field::CONFIG);
    keys.finish(time.arrived, &config.encryption, negotiated.peer_version)?;
    Ok(((Negotiated { sealed_as, ..negotiated }, keys), response))
}

fn has_tsbpd(config: &Config) -> bool {
    config.mode == Mode::Live && config.live.tsbpd
}

/// Absent on the wire in live mode.
fn congestion(config: &Config) -> Option<&'static str> {
    (config.mode != Mode::Live).then_some(config.congestion())
}

fn negotiate(
    config: &Config,
    ours: &Handshake,
    peer: &Handshake,
    is_response: bool,
    time_base: PeerTime,
) -> Result<Negotiated, RejectCode> {
    let require = |holds: bool, otherwise: RejectCode| if holds { Ok(()) } else { Err(otherwise) };
    let extensions = &peer.extensions;
    // The stream id is left out, since services put credentials in it.
    debug!(
        peer.version,
        peer.mss,
        peer.flow_window,
        hs = ?extensions.hs,
        congestion = ?extensions.congestion,
        filter = ?extensions.filter,
        group = ?extensions.group,
        has_key_material = extensions.key_material.is_some(),
        "negotiating with the peer's conclusion"
    );

    require(peer.version == VERSION, RejectCode::VERSION)?;
    let hs = extensions.hs.ok_or(RejectCode::ROGUE)?;
    let has = |flag| hs.flags & flag != 0;
    let sane = hs.is_response == is_response
        && peer.mss as usize >= *MSS_RANGE.start()
        && peer.flow_window >= 2
        && peer.socket_id != SocketId::LISTENER;
    require(sane, RejectCode::ROGUE)?;
    require(
        hs.srt_version >= OLDEST_SRT_VERSION.max(config.min_peer_version),
        RejectCode::VERSION,
    )?;
    // A response never repeats the mode; the responder has checked it.
    require(
        is_response || has(HsExtension::STREAM) == (config.mode == Mode::Stream),
        RejectCode::MESSAGEAPI,
    )?;
    require(
        extensions.congestion.as_deref().filter(|&name| name != "live") == congestion(config),
        RejectCode::CONGESTION,
    )?;

    // The responder takes the greater of the two latencies, and the initiator adopts its answer.
    let latency = |timed: bool, theirs: u16, wish: Duration| {
        let theirs = Duration::from_millis(theirs.into());
        timed.then_some(if is_response { theirs } else { theirs.max(wish) })
    };
    let live = config.mode == Mode::Live;
    let send_latency =
        latency(live && has(HsExtension::TSBPDRCV), hs.own_latency, config.live.peer_latency);
    let receive_latency = latency(
        has_tsbpd(config) && has(HsExtension::TSBPDSND),
        hs.peer_latency,
        config.live.receive_latency,
    );
    let has_tsbpd_both_ways = send_latency.and(receive_latency).is_some();
    Ok(Negotiated {
        peer_id: peer.socket_id,
        peer_version: hs.srt_version,
        send_seq: ours.initial_seq,
        receive_seq: peer.initial_seq,
        mss: config.mss.min(peer.mss as usize),
        peer_window: peer.flow_window,
        send_latency,
        receive_latency,
        peer_group: extensions::negotiate_group(config, peer, has_tsbpd_both_ways)?,
        fec: extensions::negotiate_fec(config, peer, hs)?,
        peer_too_late_drop: has(HsExtension::TLPKTDROP),
        sealed_as: None,
        time_base,
    })
}

fn hs_extension(
    config: &Config,
    is_response: bool,
    send_latency: Option<Duration>,
    receive_latency: Option<Duration>,
) -> HsExtension {
    let flags = [
        (send_latency.is_some(), HsExtension::TSBPDSND),
        (receive_latency.is_some(), HsExtension::TSBPDRCV),
        (true, HsExtension::CRYPT | HsExtension::REXMITFLG),
        (receive_latency.is_some() && config.live.too_late_drop, HsExtension::TLPKTDROP),
        (config.periodic_nak, HsExtension::PERIODICNAK),
        (!is_response && config.mode == Mode::Stream, HsExtension::STREAM),
        (config.mode == Mode::Live, HsExtension::PACKET_FILTER),
        (!is_response && extensions::offers_seal(config), HsExtension::SEALS),
    ];
    let millis = |latency: Option<Duration>| latency.unwrap_or_default().as_millis() as u16;
    HsExtension {
        is_response,
        srt_version: SRT_VERSION,
        flags: flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).sum(),
        own_latency: millis(receive_latency),
        peer_latency: millis(send_latency),
    }
}

fn conclusion(
    ours: &Handshake,
    config: &Config,
    hs: HsExtension,
    extensions: Extensions,
) -> Handshake {
    let extensions = Extensions {
        hs: Some(hs),
        stream_id: config
            .stream_id
            .as_ref()
            .filter(|_| !hs.is_response)
            .and_then(|id| id.without_padding()),
        congestion: congestion(config).map(str::to_owned),
        group: config.link,
        ..extensions
    };
    let keys = if extensions.key_material.is_some() { extension_field::KMREQ } else { 0 };
    let more = if extensions.has_config() { extension_field::CONFIG } else { 0 };
    Handshake {
        extension_field: extension_field::HSREQ | keys | more,
        extensions,
        ..ours.without_extensions(HandshakeType::Conclusion)
    }
}
