//! Taking the payload out of an RTP packet (RFC 3550, section 5.1).

use std::ops::{Range, RangeInclusive};

pub(crate) const FIXED_HEADER: usize = 12;
const VERSION: u8 = 2;
const HAS_PADDING: u8 = 0x20;
const HAS_EXTENSION: u8 = 0x10;
const CSRC_COUNT: u8 = 0x0f;
/// The second byte of RTCP that shares the port (RFC 5761, section 4).
const RTCP_TYPES: RangeInclusive<u8> = 192..=223;

/// How to tell where the payload begins.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Header {
    Parsed,
    /// srt-live-transmit's `rtpheadersize`: so many bytes, whatever they say.
    OfSize(usize),
}

impl Header {
    /// Where the payload lies, or `None` if the datagram is not RTP. RTCP has an empty one.
    pub(crate) fn payload(self, datagram: &[u8]) -> Option<Range<usize>> {
        let payload = match self {
            Self::Parsed => parse(datagram)?,
            Self::OfSize(size) => size..datagram.len(),
        };
        (payload.start <= payload.end).then_some(payload)
    }
}

fn parse(datagram: &[u8]) -> Option<Range<usize>> {
    let &[flags, kind] = datagram.first_chunk().filter(|[flags, _]| flags >> 6 == VERSION)?;
    if RTCP_TYPES.contains(&kind) {
        return Some(0..0);
    }
    let (mut start, mut end) = (FIXED_HEADER + 4 * usize::from(flags & CSRC_COUNT), datagram.len());
    if flags & HAS_EXTENSION != 0 {
        let &[_, _, high, low] = datagram.get(start..)?.first_chunk()?;
        start += 4 + 4 * usize::from(u16::from_be_bytes([high, low]));
    }
    if flags & HAS_PADDING != 0 {
        // The count includes itself.
        let &padding = datagram.last().filter(|&&count| count > 0)?;
        end = end.checked_sub(padding.into())?;
    }
    Some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payload(flags: u8, rest: &[u8]) -> Option<Vec<u8>> {
        let packet = [&[flags, 33][..], &[9; 10], rest].concat();
        Header::Parsed.payload(&packet).map(|range| packet[range].to_vec())
    }

    #[test]
    fn csrcs_an_extension_and_padding_are_no_payload() {
        assert_eq!(payload(0x80, b"data").unwrap(), b"data");
        assert_eq!(payload(0x82, b"one two data").unwrap(), b"data");
        assert_eq!(payload(0x90, b"id\0\x01wordda").unwrap(), b"da");
        assert_eq!(payload(0xb1, b"one id\0\0data\0\0\x03").unwrap(), b"data");
    }

    #[test]
    fn another_version_or_a_length_past_the_end_is_not_rtp() {
        let cases: [(u8, &[u8]); 7] = [
            (0x47, &[0; 176]),
            (0x81, b"one"),
            (0x90, b"id\0"),
            (0x90, b"id\xff\xffword"),
            (0xa0, b""),
            (0xa0, b"data\0"),
            (0xa0, b"data\x06"),
        ];
        for (flags, rest) in cases {
            assert_eq!(payload(flags, rest), None, "{flags:#x} {rest:?}");
        }
        for length in 0..FIXED_HEADER {
            assert_eq!(Header::Parsed.payload(&[0x80; FIXED_HEADER][..length]), None);
        }
    }

    #[test]
    fn rtcp_carries_nothing_and_a_given_size_is_taken_on_trust() {
        assert_eq!(Header::Parsed.payload(&[0x80, 201, 0, 1, 9, 9, 9, 9]), Some(0..0));
        assert_eq!(Header::OfSize(13).payload(b"no RTP headerdata"), Some(13..17));
        assert_eq!(Header::OfSize(13).payload(b"short"), None);
    }
}
