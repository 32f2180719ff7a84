//! Cutting MPEG-TS only between its packets. Hardware decoders need that, and with it a lost datagram
//! does not cost its neighbours.

const PACKET: usize = 188;
const SYNC_BYTE: u8 = 0x47;
pub(super) const USUAL_PAYLOAD: usize = 7 * PACKET;

fn is_transport_stream(data: &[u8]) -> bool {
    data.len() >= PACKET && data.iter().step_by(PACKET).all(|&byte| byte == SYNC_BYTE)
}

/// The size of the parts to cut `data` into, where one may hold `limit` bytes.
pub(super) fn part_size(data: &[u8], limit: usize) -> usize {
    if data.len() > limit && limit >= PACKET && is_transport_stream(data) {
        limit - limit % PACKET
    } else {
        limit
    }
}

/// Holds back the incomplete packet at the end of a read. Other data passes as it comes.
#[derive(Default)]
pub(super) struct Aligner {
    held: Vec<u8>,
    is_in_step: bool,
}

impl Aligner {
    pub(super) fn push(&mut self, read: &[u8]) -> Vec<u8> {
        let mut data = std::mem::take(&mut self.held);
        data.extend_from_slice(read);
        let is_a_beginning = data.len() < PACKET && data.first() == Some(&SYNC_BYTE);
        self.is_in_step = is_transport_stream(&data) || (self.is_in_step && is_a_beginning);
        if self.is_in_step {
            self.held = data.split_off(data.len() - data.len() % PACKET);
        }
        data
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packets(count: usize) -> Vec<u8> {
        (0..count * PACKET).map(|at| if at % PACKET == 0 { SYNC_BYTE } else { 1 }).collect()
    }

    #[test]
    fn reads_of_any_size_come_out_as_whole_packets() {
        let (stream, mut aligner, mut out) = (packets(30), Aligner::default(), Vec::new());
        let (first, rest) = stream.split_at(400);
        for read in [first].into_iter().chain(rest.chunks(50)) {
            out.extend(aligner.push(read));
            assert_eq!(out.len() % PACKET, 0);
        }
        assert_eq!((out, aligner.finish()), (stream, vec![]));
    }

    #[test]
    fn other_data_is_not_held_back() {
        assert_eq!(Aligner::default().push(b"Go\n"), b"Go\n");
        assert_eq!(Aligner::default().push(&[0; 200]).len(), 200);
    }

    #[test]
    fn only_a_transport_stream_gets_smaller_parts() {
        assert_eq!(part_size(&packets(20), 1456), USUAL_PAYLOAD);
        assert_eq!(part_size(&packets(20), 100), 100);
        assert_eq!(part_size(&[0; 4000], 1456), 1456);
    }
}
