//! Cutting MPEG-TS only between its packets. Hardware decoders need that, and with it a lost datagram
//! does not cost its neighbours.

mod splitter;

pub(crate) use self::splitter::{Parts, Splitter};

pub(crate) const PACKET: usize = 188;
/// The second has DVB's 16 bytes of Reed-Solomon parity.
const PACKET_SIZES: [usize; 2] = [PACKET, 204];
const SYNC_BYTE: u8 = 0x47;
/// How many sync bytes prove MPEG-TS in data that begins within a packet. Random data has as many
/// in a row once in some billions of tries.
const SYNC_BYTES_TO_LOCK: usize = 5;
pub(crate) const USUAL_PAYLOAD: usize = 7 * PACKET;

/// Where the packets lie in some data.
#[derive(Clone, Copy)]
struct Alignment {
    size: usize,
    /// The bytes before the first sync byte, which end an earlier packet.
    offset: usize,
}

impl Alignment {
    /// Of data that begins with a whole packet.
    fn at_start(data: &[u8]) -> Option<Self> {
        let candidates = PACKET_SIZES.into_iter().map(|size| Self { size, offset: 0 });
        candidates.filter(|it| data.len() >= it.size).find(|it| it.fits(data))
    }

    /// Of data that may begin anywhere.
    fn find(data: &[u8]) -> Option<Self> {
        let offsets = |size| (1..size).map(move |offset| Self { size, offset });
        let is_proven = |it: &Self| data.len() > it.offset + (SYNC_BYTES_TO_LOCK - 1) * it.size;
        let mut candidates = PACKET_SIZES.into_iter().flat_map(offsets).filter(is_proven);
        Self::at_start(data).or_else(|| candidates.find(|it| it.fits(data)))
    }

    fn fits(self, data: &[u8]) -> bool {
        data.iter().skip(self.offset).step_by(self.size).all(|&byte| byte == SYNC_BYTE)
    }

    /// Where the last packet ends that `data` completes, or 0.
    fn end(self, data: &[u8]) -> usize {
        data.len().checked_sub(self.offset).map_or(0, |length| data.len() - length % self.size)
    }

    /// The most whole packets that fit `limit`, in bytes.
    fn part_size(self, limit: usize) -> usize {
        if limit < self.size { limit } else { limit - limit % self.size }
    }
}

/// The size of the parts to cut `data` into, where one may hold `limit` bytes.
pub(crate) fn part_size(data: &[u8], limit: usize) -> usize {
    if data.len() <= limit {
        return limit;
    }
    Alignment::at_start(data).map_or(limit, |alignment| alignment.part_size(limit))
}

/// Holds back the incomplete packet at the end of a read. Other data passes as it comes.
#[derive(Default)]
pub(crate) struct Aligner {
    /// How the next data begins, if the stream goes on as it was.
    expected: Option<Alignment>,
}

impl Aligner {
    /// How much of `data` may pass. The rest has to begin the data of the next call.
    pub(crate) fn passing(&mut self, data: &[u8]) -> usize {
        let found = self.expected.filter(|it| it.fits(data)).or_else(|| Alignment::find(data));
        self.expected = found.map(|alignment| Alignment { offset: 0, ..alignment });
        found.map_or(data.len(), |alignment| alignment.end(data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No other byte is a sync byte, and neighbours differ.
    pub(super) fn packets(count: usize, size: usize) -> Vec<u8> {
        let byte = |at| if at % size == 0 { SYNC_BYTE } else { (at % 61) as u8 };
        (0..count * size).map(byte).collect()
    }

    #[test]
    fn reads_of_any_size_come_out_as_whole_packets() {
        for size in PACKET_SIZES {
            let (stream, mut aligner, mut passed) = (packets(30, size), Aligner::default(), 0);
            for read_up_to in (400..stream.len()).step_by(50).chain([stream.len()]) {
                passed += aligner.passing(&stream[passed..read_up_to]);
                assert_eq!(passed, read_up_to - read_up_to % size);
            }
        }
    }

    #[test]
    fn a_stream_that_begins_within_a_packet_is_aligned_after_one_read() {
        for size in PACKET_SIZES {
            assert_eq!(
                Aligner::default().passing(&packets(9, size)[50..8 * size + 9]),
                8 * size - 50
            );
        }
    }

    #[test]
    fn other_data_is_not_held_back() {
        assert_eq!(Aligner::default().passing(b"Go\n"), 3);
        assert_eq!(Aligner::default().passing(&[0; 200]), 200);
    }

    #[test]
    fn only_a_transport_stream_gets_smaller_parts() {
        assert_eq!(part_size(&packets(20, 188), 1456), USUAL_PAYLOAD);
        assert_eq!(part_size(&packets(20, 204), 1456), 7 * 204);
        assert_eq!(part_size(&packets(20, 204), 1316), 6 * 204);
        assert_eq!(part_size(&packets(20, 188), 100), 100);
        assert_eq!(part_size(&[0; 4000], 1456), 1456);
    }
}
