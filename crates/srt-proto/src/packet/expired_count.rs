//! Our trailer that counts the live messages which the sender dropped unsent; see SPEC.md.
//!
//! They have no sequence numbers, so nothing else tells the receiver that it has missed them. The
//! count is a total, which makes a lost or repeated one harmless.

use super::{HEADER_LEN, Packet, put_words, words};

/// It begins with two zero bytes, which a SHUTDOWN without a message reads as the length of one.
const TAG: u32 = 0x434C;

/// Where the trailer begins, in the packets that can have one.
fn offset(packet: &Packet<'_>) -> Option<usize> {
    let message = match packet {
        Packet::Keepalive | Packet::AckAck(_) => 0,
        Packet::Shutdown(shutdown) if shutdown.message.is_empty() => 0,
        Packet::Shutdown(shutdown) => (2 + shutdown.message.len()).next_multiple_of(4),
        _ => return None,
    };
    Some(HEADER_LEN + 4 + message)
}

/// The count in `datagram`, which is `packet`.
pub(crate) fn parse(packet: &Packet<'_>, datagram: &[u8]) -> Option<u32> {
    let [tag, count] = words(datagram.get(offset(packet)?..)?)?;
    (tag == TAG).then_some(count)
}

/// Adds it to the packet in `buf`, if that can have one.
pub(crate) fn append(count: u32, buf: &mut Vec<u8>) {
    if Packet::parse(buf).is_ok_and(|packet| offset(&packet).is_some()) {
        put_words(&[TAG, count], buf);
    }
}
