//! Checks that must hold for any bytes. The fuzz targets and the property tests both run them.

mod fec;
mod handshake;
mod seal;

pub use fec::fec;
pub use handshake::handshake;
pub use seal::seal;

use crate::{
    fec::Filter,
    packet::{Packet, PacketHeader, handshake::Handshake},
    sim::scenario::Scenario,
};

/// Reads choices off the front of the input, and zeros once that is used up.
#[derive(Debug)]
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    pub(crate) fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    pub(crate) fn chunk(&mut self) -> &'a [u8] {
        let len = usize::from(self.byte()).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }

    /// Flips bits in a genuine packet, which gets further than random bytes would, or resizes it.
    pub(crate) fn mangle(&mut self, datagram: &mut Vec<u8>) {
        let at = usize::from(self.byte());
        match self.byte() % 8 {
            0 => datagram.truncate(at),
            1 => datagram.resize(at * 6, 0xA5),
            2 => datagram.extend_from_slice(self.chunk()),
            _ => {
                let (len, rest) = (self.byte() % 8, datagram.iter_mut().skip(at));
                rest.take(usize::from(len) + 1).for_each(|byte| *byte ^= self.byte());
            }
        }
    }
}

/// Whatever parses is encoded to something that parses the same.
pub fn packets(datagram: &[u8]) {
    if let Some(filter) = str::from_utf8(datagram).ok().and_then(|it| it.parse::<Filter>().ok())
        && let Some(fec) = filter.merge(&filter)
    {
        assert_eq!(fec.to_string().parse::<Filter>().unwrap().merge(&filter), Some(fec));
    }

    let (Ok(packet), Ok(header)) = (Packet::parse(datagram), PacketHeader::parse(datagram)) else {
        return;
    };
    let mut buf = Vec::new();
    match &packet {
        Packet::Data(data) => {
            data.header.encode(header.destination, data.seq, data.retransmitted, &mut buf);
            buf.extend_from_slice(data.payload);
        }
        Packet::Shutdown(shutdown) => shutdown.encode(header, &mut buf),
        Packet::Ack(ack) => ack.encode(header, &mut buf),
        Packet::Nak(report) => return assert!(report.clone().count() <= datagram.len() / 4),
        Packet::Handshake(body) => {
            let Ok(handshake) = Handshake::parse(body) else { return };
            handshake.encode(header, [127, 0, 0, 1].into(), &mut buf);
            // Lossy decoding can make a text too long, and keys go only with options.
            if let Ok(again) = Handshake::parse(&buf[16..])
                && handshake.extensions.hs.is_some()
            {
                assert_eq!(again, handshake);
            }
            return;
        }
        _ => return,
    }
    assert_eq!(Packet::parse(&buf), Ok(packet));
}

/// Connections in every mode, between which someone alters and replays packets, end with a reason
/// and stay within their buffers.
pub fn connection(input: &[u8]) {
    let mut input = Input(input);
    let seed = u16::from_be_bytes([input.byte(), input.byte()]);
    Scenario::tampered(seed.into(), input.0).run();
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    fn quick(cases: u32) -> Config {
        Config {
            cases,
            rng_seed: RngSeed::Fixed(0),
            failure_persistence: None,
            ..Config::default()
        }
    }

    #[test]
    fn a_link_ends_after_an_altered_ack_has_claimed_a_long_round_trip() {
        super::handshake(
            b"\xce\x2a\x01\x69\x00\x00\x00\x00\x00\x00\x04\xff\x00\xde\xc9\x9a\x3b\x10\x20\x2d\
            \x00\x00\x93\x00\x94\x93\x93\x5d\x00\xfa\x6a\x35\xff\x00\xce\xa0\xa0\x02\xf8\xfd\
            \x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\x15\
            \x15\x15\x15\x15\x15\x15\x15\x2e\x15\x15\x15\x53\x73\x73\x00\x00\xff\xa2\x32\x00\
            \x0a\xd2\xaf\xff\xff\xff\x01\x02\x00\x00\x2e\xff\x0a\x09\xa0\xa0\x3f\x80\x00\x5d\
            \x00\xfa\x6a\x2d\x32\xff\xa2\x32",
        );
    }

    proptest! {
        #![proptest_config(quick(5000))]

        #[test]
        fn packets(
            kind in prop_oneof![0..8u16, 0x8000..0x8008u16, Just(0xFFFF)],
            rest in vec(prop_oneof![Just(0), Just(0xFF), 0..9u8, any::<u8>()], 0..120),
        ) {
            super::packets(&[&kind.to_be_bytes()[..], &rest].concat());
        }
    }

    proptest! {
        #![proptest_config(quick(300))]

        #[test]
        fn handshake(input in vec(any::<u8>(), 0..40)) {
            super::handshake(&input);
        }

        #[test]
        fn fec(input in vec(any::<u8>(), 0..600)) {
            super::fec(&input);
        }

        #[test]
        fn seal(input in vec(any::<u8>(), 0..600)) {
            super::seal(&input);
        }

        #[test]
        fn connection(input in vec(any::<u8>(), 0..400)) {
            super::connection(&input);
        }
    }
}
