//! Cutting MPEG-TS only between its packets. Hardware decoders need that, and with it a lost datagram
//! does not cost its neighbours.

const PACKET: usize = 188;
const SYNC_BYTE: u8 = 0x47;
pub(crate) const USUAL_PAYLOAD: usize = 7 * PACKET;

fn is_transport_stream(data: &[u8]) -> bool {
    data.len() >= PACKET && data.iter().step_by(PACKET).all(|&byte| byte == SYNC_BYTE)
}

/// The size of the parts to cut `data` into, where one may hold `limit` bytes.
pub(crate) fn part_size(data: &[u8], limit: usize) -> usize {
    if data.len() > limit && limit >= PACKET && is_transport_stream(data) {
        limit - limit % PACKET
    } else {
        limit
    }
}

/// Holds back the incomplete packet at the end of a read. Other data passes as it comes.
#[derive(Default)]
pub(crate) struct Aligner {
    is_in_step: bool,
}

impl Aligner {
    /// How much of `data` may pass. The rest has to begin the data of the next call.
    pub(crate) fn passing(&mut self, data: &[u8]) -> usize {
        let is_a_beginning = data.len() < PACKET && data.first() == Some(&SYNC_BYTE);
        self.is_in_step = is_transport_stream(data) || (self.is_in_step && is_a_beginning);
        if self.is_in_step { data.len() - data.len() % PACKET } else { data.len() }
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
        let (stream, mut aligner, mut passed) = (packets(30), Aligner::default(), 0);
        for read_up_to in (400..stream.len()).step_by(50).chain([stream.len()]) {
            passed += aligner.passing(&stream[passed..read_up_to]);
            assert_eq!(passed, read_up_to - read_up_to % PACKET);
        }
    }

    #[test]
    fn other_data_is_not_held_back() {
        assert_eq!(Aligner::default().passing(b"Go\n"), 3);
        assert_eq!(Aligner::default().passing(&[0; 200]), 200);
    }

    #[test]
    fn only_a_transport_stream_gets_smaller_parts() {
        assert_eq!(part_size(&packets(20), 1456), USUAL_PAYLOAD);
        assert_eq!(part_size(&packets(20), 100), 100);
        assert_eq!(part_size(&[0; 4000], 1456), 1456);
    }
}
