//! Splitting datagrams and messages that are too long for an output.

use std::mem;

use super::{Alignment, part_size};
use crate::rtp;

/// Splits one output's messages.
///
/// They keep their bounds until one is too long. If that is MPEG-TS, whose packets ffmpeg lets run
/// across datagrams, the parts are whole packets from then on. A packet that a loss has cut goes out
/// as a part of its own.
#[derive(Default)]
pub(crate) struct Splitter {
    /// Known while the messages are MPEG-TS that had to be split.
    packet_size: Option<usize>,
    /// The beginning of a packet that the next message should complete.
    held: Vec<u8>,
    /// The part that begins with what was held, which is the only one that is copied.
    joined: Vec<u8>,
}

impl Splitter {
    /// What to send for `message`, in parts of 1 to `limit` bytes.
    pub(crate) fn split<'a>(&'a mut self, message: &'a [u8], limit: usize) -> Parts<'a> {
        self.release();
        let known = self.packet_size.filter(|&size| size <= limit);
        let continued = known
            .map(|size| Alignment { size, offset: (size - self.joined.len()) % size })
            .filter(|alignment| alignment.fits(message));
        let alignment = continued.or_else(|| synchronise(message, known, limit));
        self.packet_size = alignment.map(|alignment| alignment.size);
        let Some(alignment) = alignment else {
            let pieces = [&self.joined, &[][..], message];
            return Parts { pieces, size: limit, is_transport_stream: false };
        };

        let (whole, tail) = message.split_at(alignment.end(message));
        let size = alignment.part_size(limit);
        let (head, body) = if continued.is_none() || self.joined.is_empty() {
            whole.split_at(alignment.offset)
        } else if whole.is_empty() {
            mem::swap(&mut self.held, &mut self.joined);
            (whole, whole)
        } else {
            let (head, body) = whole.split_at(whole.len().min(size - self.joined.len()));
            self.joined.extend_from_slice(head);
            (&[][..], body)
        };
        self.held.extend_from_slice(tail);
        Parts { pieces: [&self.joined, head, body], size, is_transport_stream: true }
    }

    /// What is left to send after the last message: the beginning of a packet.
    pub(crate) fn flush(&mut self) -> Option<&[u8]> {
        self.release();
        self.packet_size = None;
        Some(&*self.joined).filter(|rest| !rest.is_empty())
    }

    fn release(&mut self) {
        mem::swap(&mut self.held, &mut self.joined);
        self.held.clear();
    }
}

/// Finds the packets in a message that does not go on from the one before.
fn synchronise(message: &[u8], known_size: Option<usize>, limit: usize) -> Option<Alignment> {
    if known_size.is_none() && message.len() <= limit {
        return None;
    }
    // ffmpeg's short datagrams have too few sync bytes to search for, but they end with a packet.
    let from_the_end = || {
        let size = known_size.filter(|&size| message.len() >= size)?;
        Some(Alignment { size, offset: message.len() % size }).filter(|it| it.fits(message))
    };
    // Splitting ruins RTP, whatever it carries, and the user has to hear of that.
    let is_behind_rtp = |it: &Alignment| {
        let payload = rtp::Header::Parsed.payload(message);
        payload.is_some_and(|range| range.start == it.offset && range.len().is_multiple_of(it.size))
    };
    let found = Alignment::find(message).or_else(from_the_end);
    found.filter(|it| it.size <= limit && !is_behind_rtp(it))
}

/// The parts to send, in order. None is empty.
pub(crate) struct Parts<'a> {
    /// No part runs from one into the next.
    pieces: [&'a [u8]; 3],
    size: usize,
    is_transport_stream: bool,
}

impl<'a> Parts<'a> {
    /// Of a byte stream's data, which has passed an [`Aligner`](super::Aligner).
    pub(crate) fn of_bytes(data: &'a [u8], limit: usize) -> Self {
        Self { pieces: [data, &[], &[]], size: part_size(data, limit), is_transport_stream: false }
    }

    /// Whether a message was split as MPEG-TS, which does it no harm.
    pub(crate) fn is_transport_stream(&self) -> bool {
        self.is_transport_stream
    }
}

impl<'a> Iterator for Parts<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let piece = self.pieces.iter_mut().find(|piece| !piece.is_empty())?;
        piece.split_off(..self.size.min(piece.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{PACKET_SIZES, SYNC_BYTE, tests::packets},
        *,
    };

    /// As ffmpeg sends: each frame's packets in datagrams of 1472 bytes, and a shorter last one.
    fn datagrams(size: usize) -> Vec<Vec<u8>> {
        let frames = [40, 1, 8, 3, 47, 16, 2, 100, 9].map(|count| packets(count, size));
        frames.iter().flat_map(|frame| frame.chunks(1472)).map(<[u8]>::to_vec).collect()
    }

    /// Checks that the parts fit, and hold the same bytes.
    fn split_all(messages: &[Vec<u8>], limit: usize) -> Vec<Vec<u8>> {
        let (mut splitter, mut parts) = (Splitter::default(), Vec::new());
        for message in messages {
            parts.extend(splitter.split(message, limit).map(<[u8]>::to_vec));
            assert!(splitter.held.len() < 204);
        }
        parts.extend(splitter.flush().map(<[u8]>::to_vec));
        assert_eq!(splitter.flush(), None);
        assert!(parts.iter().all(|part| (1..=limit).contains(&part.len())));
        assert!(parts.concat() == messages.concat());
        parts
    }

    fn broken(parts: &[Vec<u8>], size: usize) -> Vec<usize> {
        let is_whole = |part: &[u8]| part.len().is_multiple_of(size) && part[0] == SYNC_BYTE;
        parts.iter().filter(|part| !is_whole(part)).map(Vec::len).collect()
    }

    #[test]
    fn ffmpegs_datagrams_leave_as_whole_packets() {
        for size in PACKET_SIZES {
            for limit in [204, 1316, 1420, 1456] {
                assert_eq!(broken(&split_all(&datagrams(size), limit), size), [0; 0]);
            }
            assert!(Splitter::default().split(&datagrams(size)[1], 1456).is_transport_stream());
        }
    }

    #[test]
    fn a_lost_datagram_breaks_only_the_packets_that_it_had_a_share_in() {
        for size in PACKET_SIZES {
            for lost in 0..datagrams(size).len() {
                let mut datagrams = datagrams(size);
                datagrams.remove(lost);
                let broken = broken(&split_all(&datagrams, 1456), size);
                assert!(broken.len() <= 2 && broken.iter().all(|&len| len < size), "{broken:?}");
            }
        }
    }

    #[test]
    fn a_packet_may_run_across_many_messages_and_the_last_may_be_cut() {
        let stream = packets(12, 188);
        let crumbs = stream[1472..2200].chunks(7);
        let messages: Vec<_> = [&stream[..1472]].into_iter().chain(crumbs).map(Vec::from).collect();
        assert_eq!(broken(&split_all(&messages, 1456), 188), [2200 % 188]);
    }

    #[test]
    fn messages_that_all_fit_keep_their_bounds() {
        assert!(split_all(&datagrams(188), 1472) == datagrams(188));
    }

    #[test]
    fn aligned_messages_are_not_copied() {
        let (mut splitter, message) = (Splitter::default(), packets(10, 188));
        for _ in 0..2 {
            assert!(splitter.split(&message, 1456).map(<[u8]>::len).eq([1316, 564]));
        }
        assert_eq!(splitter.held.capacity() + splitter.joined.capacity(), 0);
    }

    #[test]
    fn other_data_is_split_at_the_limit_and_so_is_rtp() {
        let rtp = [&[0x80, 33, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0][..], &packets(7, 188)].concat();
        for message in [vec![1; 1328], rtp] {
            let mut splitter = Splitter::default();
            let parts = splitter.split(&message, 1316);
            assert!(!parts.is_transport_stream());
            assert!(parts.map(<[u8]>::len).eq([1316, 12]));
        }
    }

    #[test]
    fn no_mix_of_messages_loses_a_byte() {
        let streams = [packets(30, 188), packets(30, 204), vec![SYNC_BYTE; 5000], vec![0x80; 5000]];
        let mut state = 1_u32;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) as usize % bound
        };
        for limit in [1, 100, 188, 200, 204, 1456] {
            let message = |_| {
                let longest = [20, 300, 3000][below(3)];
                streams[below(4)][below(3) * below(400)..][..below(longest)].to_vec()
            };
            split_all(&Vec::from_iter((0..500).map(message)), limit);
        }
    }
}
