//! The wire format: parsing borrows from the datagram, and encoding appends to a buffer.

mod ack;
mod data;
pub(crate) mod handshake;
pub(crate) mod nak;
mod shutdown;

pub(crate) use ack::{Ack, AckDetails, ArrivalRates};
pub(crate) use data::Data;
pub(crate) use shutdown::Shutdown;

use crate::SocketId;

pub(crate) const HEADER_LEN: usize = 16;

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
    /// A control type that has no meaning in the negotiated mode.
    Ignored,
}

impl<'a> Packet<'a> {
    pub(crate) fn parse(datagram: &'a [u8]) -> Result<Self, Malformed> {
        let (header, body) = datagram.split_at_checked(HEADER_LEN).ok_or(Malformed)?;
        let [first, info] = words(header).ok_or(Malformed)?;
        if first & CONTROL_BIT == 0 {
            return Data::parse(first, info, body).map(Self::Data);
        }
        Ok(match ((first & !CONTROL_BIT) >> 16) as u16 {
            control_type::HANDSHAKE => Self::Handshake(body),
            control_type::KEEPALIVE => Self::Keepalive,
            control_type::ACK => Self::Ack(Ack::parse(info, body)?),
            control_type::NAK => Self::Nak(nak::LossReport::parse(body)?),
            control_type::SHUTDOWN => Self::Shutdown(Shutdown::parse(body)?),
            control_type::ACKACK => Self::AckAck(info),
            _ => Self::Ignored,
        })
    }
}

/// Reads only what routing needs.
pub(crate) fn destination(datagram: &[u8]) -> Result<SocketId, Malformed> {
    let [_, _, _, id] = words(datagram).ok_or(Malformed)?;
    Ok(SocketId(id))
}

/// The half of the header that every packet has in common.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope {
    /// Microseconds since the sender's connection began, wrapping.
    pub(crate) timestamp: u32,
    pub(crate) destination: SocketId,
}

impl Envelope {
    fn put_header(self, first: u32, info: u32, buf: &mut Vec<u8>) {
        let header = [first, info, self.timestamp, self.destination.0].map(u32::to_be_bytes);
        buf.extend_from_slice(header.as_flattened());
    }

    fn put_control_header(self, control_type: u16, info: u32, buf: &mut Vec<u8>) {
        self.put_header(CONTROL_BIT | u32::from(control_type) << 16, info, buf);
    }
}

pub(crate) fn encode_keepalive(envelope: Envelope, buf: &mut Vec<u8>) {
    envelope.put_control_header(control_type::KEEPALIVE, 0, buf);
    put_words(&[0], buf);
}

pub(crate) fn encode_ackack(envelope: Envelope, ack_number: u32, buf: &mut Vec<u8>) {
    envelope.put_control_header(control_type::ACKACK, ack_number, buf);
    put_words(&[0], buf);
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
