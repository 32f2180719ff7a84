use super::{
    handshake::{Extensions, Handshake, HandshakeType},
    *,
};
use crate::seq::SeqNo;

const ENVELOPE: PacketHeader = PacketHeader { timestamp: 0x0102_0304, destination: SocketId(9) };

fn control(control_type: u16, body: &[u8]) -> Vec<u8> {
    let mut datagram = Vec::new();
    ENVELOPE.put_control_header(control_type, 77, &mut datagram);
    datagram.extend(body);
    datagram
}

#[test]
fn a_data_header_has_the_layout_of_a_whole_message() {
    let mut buf = Vec::new();
    DataHeader::solo(0, ENVELOPE.timestamp).encode(
        ENVELOPE.destination,
        SeqNo::MAX,
        true,
        &mut buf,
    );
    assert_eq!(words(&buf), Some([0x7FFF_FFFF, 0xE400_0001, 0x0102_0304, 9]));
}

#[test]
fn message_numbers_skip_zero_when_they_wrap() {
    let number = |ordinal| DataHeader::solo(ordinal, 0).message_number;
    assert_eq!([(1 << 26) - 2, (1 << 26) - 1].map(number), [0x03FF_FFFF, 1]);
}

#[test]
fn acks_of_every_deployed_length_parse() {
    let body: Vec<u8> = (1..=8u32).flat_map(u32::to_be_bytes).collect();
    let details = |len: usize| match Packet::parse(&control(control_type::ACK, &body[..len]))? {
        Packet::Ack(ack) => Ok(ack.details.map(|it| (it.number, it.free_packets, it.rates.bytes))),
        other => panic!("{other:?}"),
    };
    assert_eq!(details(4), Ok(None));
    assert_eq!([16, 24, 28, 32].map(details), [0, 0, 7, 7].map(|bytes| Ok(Some((77, 4, bytes)))));
    assert_eq!([0, 3, 8, 15].map(details), [Err(Malformed); 4]);
}

#[test]
fn loss_reports_hold_singles_and_whole_ranges() {
    let body = [0, 0, 0, 5, 0x80, 0, 0, 7, 0, 0, 0, 9];
    let datagram = control(control_type::NAK, &body);
    let Ok(Packet::Nak(report)) = Packet::parse(&datagram) else { panic!() };
    assert_eq!(
        report.map(|(first, last)| (first.value(), last.value())).collect::<Vec<_>>(),
        [(5, 5), (7, 9)]
    );

    for bad in [&body[..0], &body[..5], &body[..8], &[0x80, 0, 0, 1, 0x80, 0, 0, 2]] {
        assert_eq!(Packet::parse(&control(control_type::NAK, bad)), Err(Malformed));
    }
}

#[test]
fn a_bad_shutdown_message_leaves_the_code_standing() {
    let oversized = [&[0, 0, 0, 7, 1, 1][..], &[b'x'; 258]].concat();
    let cases: [(&[u8], u32, &[u8]); 5] = [
        (b"", 0, b""),
        (b"\0\0\0\x07\0\x02hi", 7, b"hi"),
        (b"\0\0\0\x07\0\x03hi", 7, b""),
        (b"\0\0\0\x07\0", 7, b""),
        (&oversized, 7, b""),
    ];
    for (body, code, message) in cases {
        let datagram = control(control_type::SHUTDOWN, body);
        assert_eq!(
            Packet::parse(&datagram),
            Ok(Packet::Shutdown(Shutdown { code, message, end: SeqNo::wrapping(77) }))
        );
    }
    assert_eq!(Packet::parse(&control(control_type::SHUTDOWN, &[0, 7])), Err(Malformed));
}

#[test]
fn handshake_text_and_addresses_travel_in_reversed_words() {
    let handshake = Handshake {
        version: 5,
        key_length: Some(crate::KeyLength::Aes192),
        extension_field: 4,
        initial_seq: SeqNo::wrapping(1),
        mss: 1500,
        flow_window: 8192,
        kind: HandshakeType::Conclusion,
        socket_id: SocketId(2),
        cookie: 3,
        extensions: Extensions {
            stream_id: Some(crate::stream_id::StreamId::new(b"abcde")),
            ..Extensions::default()
        },
    };
    let mut buf = Vec::new();
    handshake.encode(ENVELOPE, [127, 0, 0, 1].into(), &mut buf);
    assert_eq!(buf[48..52], [1, 0, 0, 127]);
    assert_eq!(&buf[64..], b"\0\x05\0\x02dcba\0\0\0e");
    assert_eq!(Handshake::parse(&buf[HEADER_LEN..]), Ok(handshake));
    assert_eq!(Handshake::parse(&buf[HEADER_LEN..buf.len() - 1]), Err(Malformed));
}

#[test]
fn user_data_travels_in_reversed_words_with_its_tail_left_alone() {
    let mut buf = Vec::new();
    Extension::UserData { kind: 7, body: b"abcdefghij" }.encode(ENVELOPE, &mut buf);
    assert_eq!((words(&buf), &buf[HEADER_LEN..]), (Some([0xFFFF_0005, 7]), &b"dcbahgfeij"[..]));
    assert_eq!(user_data_from_wire(&buf[HEADER_LEN..]), b"abcdefghij");
}
