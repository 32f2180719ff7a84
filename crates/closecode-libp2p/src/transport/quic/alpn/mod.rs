//! Reads a client's ALPN protocol out of its Initial packets (RFC 9001, section 5.2).
//!
//! quinn shows it only after the client is accepted. By then the TLS and transport settings are chosen,
//! and the swarm's limits on pending connections can no longer save the handshake's work.

use std::{
    collections::{HashMap, VecDeque},
    io::Cursor,
    iter,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use bytes::{Buf, BytesMut};
use quinn::{ConnectionId, Incoming, crypto, rustls::server::Acceptor};
use quinn_proto::{FixedLengthConnectionIdParser, ProtectedHeader, VarInt, coding::Codec};
use tokio::sync::Notify;

use super::config::QUIC_VERSION_1;
use crate::lock;

/// The long header form and the type Initial, in a packet's first byte.
const INITIAL: (u8, u8) = (0xb0, 0x80);
/// A server discards a client's Initial packets in a shorter one (RFC 9000, section 14.1).
const MIN_DATAGRAM: usize = 1200;
/// Clients put one Initial packet in a datagram. Each costs a set of keys and a place in the table.
const MAX_PACKETS: usize = 4;
const MAX_PACKET_NUMBER_LEN: usize = 4;
/// Four times one with a post-quantum key share.
const MAX_CLIENT_HELLO: usize = 8 << 10;
const MAX_CLIENTS: usize = 1024;

// The frames of a client's first flight (RFC 9000, section 19).
const PADDING: u8 = 0;
const PING: u8 = 1;
const CRYPTO: u8 = 6;

/// What a client has come for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alpn {
    /// libp2p's QUIC, whose TLS also answers a client that offers neither.
    Libp2p,
    /// HTTP/3, for WebTransport.
    H3,
}

/// The latest clients of one port.
pub(super) struct ClientHellos {
    crypto: Arc<dyn crypto::ServerConfig>,
    table: Mutex<Table>,
    pub(super) completed: Notify,
}

/// With no connection ID, it stands for the last client from that address.
type Key = (SocketAddr, Option<ConnectionId>);

#[derive(Default)]
struct Table {
    hellos: HashMap<Key, Hello>,
    oldest_first: VecDeque<Key>,
}

enum Hello {
    /// Browsers send the bytes in any order.
    Partial(Vec<Option<u8>>),
    Complete(Alpn),
}

impl ClientHellos {
    pub(super) fn new(crypto: Arc<dyn crypto::ServerConfig>) -> Self {
        Self { crypto, table: Mutex::default(), completed: Notify::new() }
    }

    /// `None` until the whole ClientHello is there.
    pub(super) fn alpn_of(&self, incoming: &Incoming) -> Option<Alpn> {
        let (remote, hellos) = (incoming.remote_address(), &lock(&self.table).hellos);
        // After a Retry the ID is that of the first attempt, which a flood may have pushed out.
        let hello = hellos.get(&(remote, Some(incoming.orig_dst_cid())));
        match hello.or_else(|| hellos.get(&(remote, None)).filter(|_| !incoming.may_retry()))? {
            Hello::Complete(alpn) => Some(*alpn),
            Hello::Partial(_) => None,
        }
    }

    /// Takes any datagram that the port receives.
    pub(super) fn observe(&self, remote: SocketAddr, mut datagram: &[u8]) {
        if datagram.len() < MIN_DATAGRAM {
            return;
        }
        for (id, frames) in iter::from_fn(|| self.open(&mut datagram)).take(MAX_PACKETS) {
            if lock(&self.table).add(remote, id, &frames) {
                self.completed.notify_one();
            }
        }
    }

    /// Takes one Initial packet off the front, and returns its destination ID and its frames.
    fn open(&self, datagram: &mut &[u8]) -> Option<(ConnectionId, BytesMut)> {
        datagram.first().filter(|&first| first & INITIAL.0 == INITIAL.1)?;
        let mut cursor = Cursor::new(BytesMut::from(*datagram));
        let ids = FixedLengthConnectionIdParser::new(0);
        let header = ProtectedHeader::decode(&mut cursor, &ids, &[QUIC_VERSION_1], true).ok()?;
        let ProtectedHeader::Initial(header) = header else { return None };
        let (number_at, length) = (cursor.position() as usize, usize::try_from(header.len).ok()?);
        *datagram = datagram.get(number_at..)?.get(length..)?;

        let keys = self.crypto.initial_keys(header.version, &header.dst_cid).ok()?;
        if length < MAX_PACKET_NUMBER_LEN + keys.header.remote.sample_size() {
            return None;
        }
        let mut packet = cursor.into_inner().split_to(number_at + length);
        keys.header.remote.decrypt(number_at, &mut packet);
        let number_len = usize::from(packet[0] & 0x03) + 1;
        let mut frames = packet.split_off(number_at + number_len);
        // Nothing has been acknowledged yet, so the number is whole.
        let number = (&packet[number_at..]).get_uint(number_len);
        keys.packet.remote.decrypt(number, &packet, &mut frames).ok()?;
        Some((header.dst_cid, frames))
    }
}

impl Table {
    /// Returns whether that completed a ClientHello.
    fn add(&mut self, remote: SocketAddr, id: ConnectionId, mut frames: &[u8]) -> bool {
        let hello = self.entry((remote, Some(id)));
        let Hello::Partial(bytes) = hello else { return false };
        while let Some((offset, data)) = next_crypto_frame(&mut frames) {
            let end = offset + data.len();
            bytes.resize(bytes.len().max(end), None);
            bytes[offset..end].iter_mut().zip(data).for_each(|(slot, byte)| *slot = Some(*byte));
        }
        let Some(alpn) = parse(&Vec::from_iter(bytes.iter().map_while(|byte| *byte))) else {
            return false;
        };
        *hello = Hello::Complete(alpn);
        *self.entry((remote, None)) = Hello::Complete(alpn);
        true
    }

    fn entry(&mut self, key: Key) -> &mut Hello {
        if !self.hellos.contains_key(&key) {
            if self.hellos.len() >= MAX_CLIENTS
                && let Some(oldest) = self.oldest_first.pop_front()
            {
                self.hellos.remove(&oldest);
            }
            self.oldest_first.push_back(key);
        }
        self.hellos.entry(key).or_insert(Hello::Partial(Vec::new()))
    }
}

fn next_crypto_frame<'a>(frames: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let start = frames.iter().position(|&kind| kind != PADDING && kind != PING)?;
    *frames = frames[start..].strip_prefix(&[CRYPTO])?;
    let mut number = || usize::try_from(VarInt::decode(frames).ok()?.into_inner()).ok();
    let (offset, length) = (number()?, number()?);
    let data = frames.split_off(..length)?;
    (offset.checked_add(length)? <= MAX_CLIENT_HELLO).then_some((offset, data))
}

/// `None` if more is to come.
fn parse(handshake: &[u8]) -> Option<Alpn> {
    // rustls reads TLS records, which QUIC has none of.
    let [high, low] = u16::try_from(handshake.len()).ok().filter(|&len| len > 0)?.to_be_bytes();
    let record = [&[22, 3, 1, high, low], handshake].concat();
    let (mut acceptor, mut unread) = (Acceptor::default(), &record[..]);
    while acceptor.read_tls(&mut unread).is_ok_and(|count| count > 0) {}
    let Ok(accepted) = acceptor.accept().transpose()? else { return Some(Alpn::Libp2p) };
    let hello = accepted.client_hello();
    let mut known = hello.alpn().into_iter().flatten().filter_map(|name| match name {
        b"libp2p" => Some(Alpn::Libp2p),
        b"h3" => Some(Alpn::H3),
        _ => None,
    });
    Some(known.next().unwrap_or(Alpn::Libp2p))
}

#[cfg(test)]
mod tests;
