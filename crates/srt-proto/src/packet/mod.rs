//! The wire format. Draft section 3, "Packet Structure". Parsing borrows from the datagram, and
//! encoding appends to a buffer.
//!
//! The control packets too small for a file are here: sections 3.2.3, "Keep-Alive", 3.2.8, "ACKACK
//! (Acknowledgement of Acknowledgement)", 3.2.9, "Message Drop Request", and 3.2.10, "Peer Error".
//! We ignore that of 3.2.6, "Congestion Warning".

mod ack;
mod data;
pub(crate) mod expired_count;
mod extension;
pub(crate) mod handshake;
mod handshake_extensions;
pub(crate) mod nak;
mod shutdown;

pub(crate) use ack::{Ack, AckDetails, ArrivalRates};
pub(crate) use data::{Data, DataHeader, KeyParity};
pub(crate) use extension::{Extension, user_data_from_wire};
pub(crate) use shutdown::Shutdown;

use crate::{SocketId, seq::SeqNo};

pub(crate) const HEADER_LEN: usize = 16;
pub(crate) type HeaderBytes = [u8; HEADER_LEN];

/// IPv4, UDP and SRT headers together.
pub(crate) const IPV4_OVERHEAD: usize = 20 + 8 + HEADER_LEN;
/// IPv6, UDP and SRT headers together.
pub(crate) const IPV6_OVERHEAD: usize = 40 + 8 + HEADER_LEN;

const CONTROL_BIT: u32 = 1 << 31;

mod control_type {
    pub(super) const HANDSHAKE: u16 = 0;
    pub(super) const KEEPALIVE: u16 = 1;
    pub(super) const ACK: u16 = 2;
    pub(super) const NAK: u16 = 3;
    pub(super) const SHUTDOWN: u16 = 5;
    pub(super) const ACKACK: u16 = 6;
    pub(super) const DROP_REQUEST: u16 = 7;
    pub(super) const PEER_ERROR: u16 = 8;
    pub(super) const EXTENSION: u16 = 0x7FFF;
}

/// A datagram that is not the packet it claims to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Packet<'a> {
    Data(Data<'a>),
    /// The body, which [`handshake::Handshake::parse`] reads when someone wants it.
    Handshake(&'a [u8]),
    Keepalive,
    Ack(Ack),
    Nak(nak::LossReport<'a>),
    Shutdown(Shutdown<'a>),
    /// Confirms the full ACK with this number.
    AckAck(u32),
    /// The sender has given up on these packets.
    DropRequest {
        first: SeqNo,
        last: SeqNo,
    },
    /// The receiver cannot process the data, for the cause with this code.
    PeerError(u32),
    Extension(Extension<'a>),
    /// A control type that we have no use for.
    Ignored,
}

impl<'a> Packet<'a> {
    pub(crate) fn parse(datagram: &'a [u8]) -> Result<Self, Malformed> {
        let (header, body) = datagram.split_at_checked(HEADER_LEN).ok_or(Malformed)?;
        let [first, info, timestamp] = words(header).ok_or(Malformed)?;
        if first & CONTROL_BIT == 0 {
            return Data::parse([first, info, timestamp], body).map(Self::Data);
        }
        Ok(match ((first & !CONTROL_BIT) >> 16) as u16 {
            control_type::HANDSHAKE => Self::Handshake(body),
            control_type::KEEPALIVE => Self::Keepalive,
            control_type::ACK => Self::Ack(Ack::parse(info, body)?),
            control_type::NAK => Self::Nak(nak::LossReport::parse(body)?),
            control_type::SHUTDOWN => Self::Shutdown(Shutdown::parse(info, body)?),
            control_type::ACKACK => Self::AckAck(info),
            control_type::DROP_REQUEST => {
                match words(body).map(|range| range.map(SeqNo::checked)) {
                    Some([Some(first), Some(last)]) => Self::DropRequest { first, last },
                    _ => return Err(Malformed),
                }
            }
            control_type::PEER_ERROR => Self::PeerError(info),
            control_type::EXTENSION => {
                Extension::parse(first as u16, info, body).map_or(Self::Ignored, Self::Extension)
            }
            _ => Self::Ignored,
        })
    }
}

/// The half of the header that every packet has in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PacketHeader {
    /// Microseconds since the sender's connection began, wrapping.
    pub(crate) timestamp: u32,
    pub(crate) destination: SocketId,
}

impl PacketHeader {
    pub(crate) fn parse(datagram: &[u8]) -> Result<Self, Malformed> {
        let [_, _, timestamp, destination] = words(datagram).ok_or(Malformed)?;
        Ok(Self { timestamp, destination: SocketId(destination) })
    }

    fn to_bytes(self, first: u32, info: u32) -> HeaderBytes {
        let words = [first, info, self.timestamp, self.destination.0];
        words.into_iter().fold(0, |header, word| header << 32 | u128::from(word)).to_be_bytes()
    }

    fn put_header(self, first: u32, info: u32, buf: &mut Vec<u8>) {
        buf.extend_from_slice(&self.to_bytes(first, info));
    }

    fn put_control_header(self, control_type: u16, info: u32, buf: &mut Vec<u8>) {
        self.put_header(CONTROL_BIT | u32::from(control_type) << 16, info, buf);
    }
}

pub(crate) fn encode_keepalive(header: PacketHeader, buf: &mut Vec<u8>) {
    header.put_control_header(control_type::KEEPALIVE, 0, buf);
    put_words(&[0], buf);
}

pub(crate) fn encode_ackack(header: PacketHeader, ack_number: u32, buf: &mut Vec<u8>) {
    header.put_control_header(control_type::ACKACK, ack_number, buf);
    put_words(&[0], buf);
}

pub(crate) fn encode_peer_error(header: PacketHeader, code: u32, buf: &mut Vec<u8>) {
    header.put_control_header(control_type::PEER_ERROR, code, buf);
    put_words(&[0], buf);
}

/// Names no message: given a number, libsrt 1.5.1 drops only packets that it already has.
pub(crate) fn encode_drop_request(
    header: PacketHeader,
    first: SeqNo,
    last: SeqNo,
    buf: &mut Vec<u8>,
) {
    header.put_control_header(control_type::DROP_REQUEST, 0, buf);
    put_words(&[first.value(), last.value()], buf);
}

/// libsrt swaps every whole word of a control body as if it were an integer, so bytes travel in
/// reversed groups of four.
fn reverse_words(bytes: &mut [u8]) {
    bytes.chunks_exact_mut(4).for_each(<[u8]>::reverse);
}

/// The first `N` big-endian words, if there are that many.
fn words<const N: usize>(bytes: &[u8]) -> Option<[u32; N]> {
    let (chunks, _) = bytes.as_chunks();
    chunks.first_chunk().map(|chunks| chunks.map(u32::from_be_bytes))
}

fn put_words(words: &[u32], buf: &mut Vec<u8>) {
    buf.extend(words.iter().flat_map(|word| word.to_be_bytes()));
}

/// Zero-pads what was appended since `start` to whole words.
fn pad_to_words(start: usize, buf: &mut Vec<u8>) {
    buf.resize(start + (buf.len() - start).next_multiple_of(4), 0);
}

#[cfg(test)]
mod tests;
