//! libsrt's option numbers: their C types, when they may be set, and what honours them.

use std::{ffi::c_int, ops::RangeInclusive};

use srt_socket::SocketOption as O;

use crate::{
    abi::{
        SRT_ERRNO::SRT_EINVPARAM,
        SRT_SOCKOPT::{self, *},
    },
    error::Result,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Bool,
    /// With the numbers that libsrt takes. Those beyond the engine's range are held to it.
    Int(RangeInclusive<i64>),
    Int64(RangeInclusive<i64>),
    Text,
    Linger,
}

/// Until when an option may be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Until {
    Never,
    Bound,
    Connected,
    Closed,
}

#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) id: SRT_SOCKOPT,
    pub(crate) kind: Type,
    pub(crate) until: Until,
    /// Without one, this crate honours it, or it is a hint.
    pub(crate) engine: Option<O>,
}

const fn engine(id: SRT_SOCKOPT, option: O, kind: Type, until: Until) -> Row {
    Row { id, kind, until, engine: Some(option) }
}

const fn own(id: SRT_SOCKOPT, kind: Type, until: Until) -> Row {
    Row { id, kind, until, engine: None }
}

const fn read_only(id: SRT_SOCKOPT) -> Row {
    own(id, from(0), Never)
}

const fn from(least: i64) -> Type {
    Int(least..=c_int::MAX as i64)
}

use Type::*;
use Until::*;

pub(crate) static ROWS: &[Row] = &[
    engine(SRTO_TRANSTYPE, O::TransType, Int(0..=1), Bound),
    engine(SRTO_MSS, O::Mss, from(76), Bound),
    engine(SRTO_SNDBUF, O::SndBuf, from(1), Bound),
    engine(SRTO_RCVBUF, O::RcvBuf, from(1), Bound),
    engine(SRTO_MESSAGEAPI, O::MessageApi, Bool, Connected),
    engine(SRTO_CONGESTION, O::Congestion, Text, Connected),
    engine(SRTO_STREAMID, O::StreamId, Text, Connected),
    engine(SRTO_FC, O::Fc, from(32), Connected),
    engine(SRTO_PAYLOADSIZE, O::PayloadSize, Int(0..=1456), Connected),
    engine(SRTO_NAKREPORT, O::NakReport, Bool, Connected),
    engine(SRTO_MINVERSION, O::MinVersion, from(0), Connected),
    engine(SRTO_LATENCY, O::Latency, from(0), Connected),
    engine(SRTO_RCVLATENCY, O::RcvLatency, from(0), Connected),
    engine(SRTO_PEERLATENCY, O::PeerLatency, from(0), Connected),
    engine(SRTO_TSBPDMODE, O::TsbpdMode, Bool, Connected),
    engine(SRTO_TLPKTDROP, O::TlPktDrop, Bool, Connected),
    engine(SRTO_CONNTIMEO, O::ConnTimeo, from(0), Connected),
    engine(SRTO_PEERIDLETIMEO, O::PeerIdleTimeo, from(0), Connected),
    engine(SRTO_PASSPHRASE, O::Passphrase, Text, Connected),
    engine(SRTO_PBKEYLEN, O::PbKeyLen, from(0), Connected),
    engine(SRTO_ENFORCEDENCRYPTION, O::EnforcedEncryption, Bool, Connected),
    engine(SRTO_KMREFRESHRATE, O::KmRefreshRate, from(0), Connected),
    engine(SRTO_KMPREANNOUNCE, O::KmPreAnnounce, from(0), Connected),
    engine(SRTO_CRYPTOMODE, O::CryptoMode, Int(0..=2), Connected),
    engine(SRTO_SEALING, O::Sealing, Int(0..=2), Connected),
    engine(SRTO_CLEARTEXTCONTROL, O::CleartextControl, Bool, Connected),
    engine(SRTO_PACKETFILTER, O::PacketFilter, Text, Connected),
    engine(SRTO_GROUPCONNECT, O::GroupConnect, Int(0..=1), Connected),
    engine(SRTO_LINGER, O::Linger, Linger, Closed),
    engine(SRTO_MAXBW, O::MaxBw, Int64(-1..=i64::MAX), Closed),
    engine(SRTO_INPUTBW, O::InputBw, Int64(0..=i64::MAX), Closed),
    engine(SRTO_MININPUTBW, O::MinInputBw, Int64(0..=i64::MAX), Closed),
    engine(SRTO_OHEADBW, O::OheadBw, Int(5..=100), Closed),
    engine(SRTO_SNDDROPDELAY, O::SndDropDelay, from(-1), Closed),
    engine(SRTO_LOSSMAXTTL, O::LossMaxTtl, from(0), Closed),
    engine(SRTO_DRIFTTRACER, O::DriftTracer, Bool, Closed),
    own(SRTO_UDP_SNDBUF, from(0), Bound),
    own(SRTO_UDP_RCVBUF, from(0), Bound),
    own(SRTO_REUSEADDR, Bool, Bound),
    own(SRTO_IPTTL, Int(-1..=255), Bound),
    own(SRTO_IPTOS, Int(-1..=255), Bound),
    own(SRTO_IPV6ONLY, Int(-1..=1), Bound),
    own(SRTO_BINDTODEVICE, Text, Bound),
    own(SRTO_RENDEZVOUS, Bool, Connected),
    own(SRTO_SNDSYN, Bool, Closed),
    own(SRTO_RCVSYN, Bool, Closed),
    own(SRTO_SNDTIMEO, from(-1), Closed),
    own(SRTO_RCVTIMEO, from(-1), Closed),
    // Hints. The first also picks the direction of `SRTO_KMSTATE`.
    own(SRTO_SENDER, Bool, Connected),
    own(SRTO_RETRANSMITALGO, Int(0..=1), Connected),
    own(SRTO_GROUPMINSTABLETIMEO, Int(60..=5000), Connected),
    // The engine has no limit for retransmissions alone.
    own(SRTO_MAXREXMITBW, Int64(-1..=-1), Closed),
    read_only(SRTO_ISN),
    read_only(SRTO_STATE),
    read_only(SRTO_EVENT),
    read_only(SRTO_SNDDATA),
    read_only(SRTO_RCVDATA),
    read_only(SRTO_KMSTATE),
    read_only(SRTO_SNDKMSTATE),
    read_only(SRTO_RCVKMSTATE),
    read_only(SRTO_VERSION),
    read_only(SRTO_PEERVERSION),
    read_only(SRTO_GROUPTYPE),
];

pub(crate) fn row(number: c_int) -> Result<&'static Row> {
    let row = ROWS.iter().find(|row| row.id as c_int == number);
    row.ok_or_else(|| SRT_EINVPARAM.because(format!("there is no option {number}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_of_the_engine_has_one_number() {
        for &option in O::ALL {
            assert_eq!(
                ROWS.iter().filter(|row| row.engine == Some(option)).count(),
                1,
                "{option:?}"
            );
        }
    }
}
