use super::Input;
use crate::{
    SocketId,
    config::FULL_PAYLOAD,
    fec::{Decoder, Encoder, Filter},
    packet::{DataHeader, Packet},
    seq::{SeqNo, SeqSpace},
};

fn original(index: u64) -> (DataHeader, Vec<u8>) {
    let header = DataHeader::solo(index, (index as u32).wrapping_mul(0x9E37_79B9));
    let payload = (0..=index * 7 % 40).map(|at| (index * 31 + at) as u8).collect();
    (header.with_key_bits((index / 9 % 3) as u8).unwrap(), payload)
}

/// However packets are lost, repeated and reordered, what is rebuilt is what was sent. Once one has
/// been altered, there must only be no panic.
pub fn fec(input: &[u8]) {
    let input = &mut Input(input);
    let (columns, rows) = (input.pick(&[2, 3, 5, 70, 255]), input.pick(&[1, 2, 3, 7, -2, -5]));
    let layout = input.pick(&["even", "staircase"]);
    let filter: Filter = format!("fec,cols:{columns},rows:{rows},layout:{layout}").parse().unwrap();
    let matrix = filter.merge(&filter).unwrap().matrix;
    let (mut encoder, mut decoder) = (Encoder::new(matrix), Decoder::new(matrix));
    let (space, destination) = (SeqSpace::new(SeqNo::MAX), SocketId::new(1));

    let (mut next, mut under_way, mut is_honest) = (0, Vec::<Vec<u8>>::new(), true);
    while !input.0.is_empty() && next < 4000 {
        let (order, amount) = (input.byte(), usize::from(input.byte()));
        let mut arrivals = Vec::new();
        match (order % 16, under_way.len()) {
            (0..=3, _) | (_, 0) => {
                for _ in 0..=amount % (3 * columns) {
                    let ((header, payload), mut buf) = (original(next), Vec::new());
                    encoder.on_packet(next, header, &payload);
                    header.encode(destination, space.seq(next), false, &mut buf);
                    buf.extend(payload);
                    under_way.push(std::mem::take(&mut buf));
                    while encoder.poll_parity(space, destination, &mut buf) {
                        under_way.push(std::mem::take(&mut buf));
                    }
                    next += 1;
                }
            }
            (4..=7, len) => drop(under_way.remove(amount % len)),
            (8..=11, len) => arrivals.extend(under_way.drain(..=amount % len)),
            (12, len) => arrivals.push(under_way.remove(amount % len)),
            (15, len) if order > 240 => {
                input.mangle(&mut under_way[amount % len]);
                is_honest = false;
            }
            (_, len) => arrivals.push(under_way[amount % len].clone()),
        }

        for datagram in arrivals {
            let Ok(Packet::Data(data)) = Packet::parse(&datagram) else { continue };
            let Some(index) = space.index(data.seq, next) else { continue };
            if data.header.is_fec() {
                assert!(decoder.on_parity(index, &data) || !is_honest);
            } else {
                decoder.on_packet(index, data.header, data.payload);
            }
            let mut buffer = [0; FULL_PAYLOAD];
            while let Some((index, header, payload)) = decoder.rebuild(&mut buffer) {
                assert!(!is_honest || (header, payload.to_vec()) == original(index));
                decoder.on_packet(index, header, payload);
            }
        }
    }
}
