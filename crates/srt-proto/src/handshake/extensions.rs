//! Negotiates the optional handshake extensions: the packet filter (FEC), group membership (draft
//! section 3.2.1.4, "Group Membership Extension"), and our own sealed control.

use super::RejectCode;
use crate::{
    Config, Mode, Sealing,
    crypto::Keys,
    fec::{Fec, Filter},
    packet::handshake::{GroupMembership, Handshake, HsExtension, SealExtension},
    seal::{Side, transcript},
    stream_id::StreamId,
};

/// A filter that only one end has set holds for both, as in libsrt up to 1.5.4.
pub(super) fn negotiate_fec(
    config: &Config,
    peer: &Handshake,
    hs: HsExtension,
) -> Result<Option<Fec>, RejectCode> {
    let theirs = peer.extensions.filter.as_deref().map(str::parse::<Filter>);
    let theirs = theirs.transpose().map_err(|_| RejectCode::FILTER)?;
    let may_impose = !hs.is_response && hs.flags & HsExtension::PACKET_FILTER != 0;
    let fec = match (config.live.filter.as_deref(), theirs.as_ref()) {
        (None, None) => return Ok(None),
        (Some(ours), None) if may_impose => ours.merge(ours),
        (Some(_), None) => None,
        (ours, Some(theirs)) => theirs.merge(ours.unwrap_or(theirs)),
    };
    // A receiver has to hold a staircase, which spans two matrices.
    let window = config.receive_window(config.mss).min(peer.flow_window as usize);
    let is_possible = config.mode == Mode::Live && config.link.is_none();
    fec.filter(|fec| is_possible && 2 * fec.matrix.size() <= window as u64)
        .map(Some)
        .ok_or(RejectCode::FILTER)
}

/// The filter string of the response. It is the request's if that gives the same result, since a
/// libsrt rendezvous compares the strings.
pub(super) fn filter_response(fec: Fec, request: &Handshake) -> String {
    let is_complete =
        |text: &String| text.parse::<Filter>().is_ok_and(|it| it.merge(&it) == Some(fec));
    request.extensions.filter.clone().filter(is_complete).unwrap_or_else(|| fec.to_string())
}

/// Both ends must be links, of the same kind of group.
pub(super) fn negotiate_group(
    config: &Config,
    peer: &Handshake,
    has_tsbpd_both_ways: bool,
) -> Result<Option<GroupMembership>, RejectCode> {
    match (config.link, peer.extensions.group) {
        (None, None) => Ok(None),
        (Some(ours), Some(theirs)) if ours.kind == theirs.kind && has_tsbpd_both_ways => {
            Ok(Some(theirs))
        }
        _ => Err(RejectCode::GROUP),
    }
}

pub(super) fn offers_seal(config: &Config) -> bool {
    config.encryption.passphrase.is_some() && config.encryption.sealing != Sealing::Off
}

/// Seals the responder's keys if both ends want that, and returns the extension that says so.
pub(super) fn answer_seal(
    config: &Config,
    keys: &mut Keys,
    request: &Handshake,
    response: &Handshake,
    nonce: [u8; 16],
) -> Option<SealExtension> {
    request.extensions.hs.filter(|it| it.flags & HsExtension::SEALS != 0 && offers_seal(config))?;
    let proof = keys.seal(Side::Responder, &transcript(nonce, request, response))?;
    Some(SealExtension { nonce, proof })
}

/// Seals the initiator's keys if the responder has sealed its own.
pub(super) fn conclude_seal(
    config: &Config,
    keys: &mut Keys,
    request: &Handshake,
    response: &Handshake,
) -> Result<(), RejectCode> {
    let Some(block) = response.extensions.seal.filter(|_| offers_seal(config)) else {
        return Ok(());
    };
    // The first release decodes a stream id lossily, and seals what comes of that.
    let mut lossy = request.clone();
    lossy.extensions.stream_id =
        lossy.extensions.stream_id.map(|id| StreamId::new(id.text().as_bytes()));
    let [exact, lossy] = [request, &lossy].map(|it| transcript(block.nonce, it, response));

    // The proof is public and is checked once, so the time that this takes tells nothing.
    let proved = [&exact, &lossy].into_iter().find(|it| keys.proof(it) == Some(block.proof));
    let proved = proved.ok_or(RejectCode::BADSECRET)?;
    // Someone on the path could have made the same change.
    if *proved != exact && config.encryption.sealing == Sealing::Required {
        return Err(RejectCode::UNSECURE);
    }
    keys.seal(Side::Initiator, proved);
    Ok(())
}
