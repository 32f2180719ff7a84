use super::Input;
use crate::{
    SocketId,
    packet::{Extension, PacketHeader},
    seal::{Schedule, Side},
};

/// A seal opens only what the other side sealed, unaltered, and that once.
pub fn seal(input: &[u8]) {
    let input = &mut Input(input);
    let (schedule, responder) = (Schedule::new(&[4; 16], b"a handshake"), SocketId::new(2));
    let mut scratch = [0; _];
    let [mut sender, mut receiver] = [Side::Initiator, Side::Responder].map(|it| schedule.seal(it));

    // The packet, its sealed form, and whether that was opened.
    let mut sent: Vec<(Vec<u8>, Vec<u8>, bool)> = Vec::new();
    while !input.0.is_empty() && sent.len() < 1000 {
        let order = input.byte();
        if order % 4 == 0 || sent.is_empty() {
            let (body, mut packet) = (input.chunk(), Vec::new());
            let header = PacketHeader { timestamp: order.into(), destination: responder };
            Extension::UserData { kind: 7, body }.encode(header, &mut packet);
            for _ in 0..if order > 240 { 70 } else { 1 } {
                let mut sealed = packet.clone();
                sender.seal(&mut sealed);
                sent.push((packet.clone(), sealed, false));
            }
            continue;
        }
        let (count, position) = (sent.len(), usize::from(input.byte()) % sent.len());
        let (packet, sealed, was_opened) = &mut sent[position];
        let mut datagram = sealed.clone();
        if order % 4 == 1 {
            input.mangle(&mut datagram);
        }
        assert_eq!(sender.open(&datagram, &mut scratch), None);
        let is_genuine = datagram == *sealed && !*was_opened;
        match receiver.open(&datagram, &mut scratch) {
            Some(opened) => assert!(is_genuine && opened == packet),
            None => assert!(!is_genuine || count - position > 128),
        }
        *was_opened |= is_genuine;
    }
}
