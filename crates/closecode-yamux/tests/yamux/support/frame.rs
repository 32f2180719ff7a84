//! A second yamux codec, so that the crate is not checked against itself.

pub(crate) const DATA: u8 = 0;
pub(crate) const WINDOW_UPDATE: u8 = 1;
pub(crate) const PING: u8 = 2;
pub(crate) const GO_AWAY: u8 = 3;

pub(crate) const SYN: u16 = 1;
pub(crate) const ACK: u16 = 2;
pub(crate) const FIN: u16 = 4;
pub(crate) const RST: u16 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(crate) kind: u8,
    pub(crate) flags: u16,
    pub(crate) stream: u32,
    pub(crate) length: u32,
    pub(crate) body: Vec<u8>,
}

impl Frame {
    /// A frame whose body, if it has one, is still to be read.
    pub(crate) fn from_header(header: [u8; 12]) -> Self {
        assert_eq!(header[0], 0, "version");
        let word = |at: usize| u32::from_be_bytes(header[at..at + 4].try_into().unwrap());
        let (kind, length) = (header[1], word(8));
        let body = vec![0; if kind == DATA { length as usize } else { 0 }];
        Self { kind, flags: word(0) as u16, stream: word(4), length, body }
    }

    /// yamux measures the round trip with these whenever it likes.
    pub(crate) fn is_ping_request(&self) -> bool {
        self.kind == PING && self.flags & ACK == 0
    }
}

pub(crate) fn bare(kind: u8, flags: u16, stream: u32, length: u32) -> Frame {
    Frame { kind, flags, stream, length, body: Vec::new() }
}

pub(crate) fn data(stream: u32, flags: u16, body: &[u8]) -> Frame {
    Frame { body: body.to_vec(), ..bare(DATA, flags, stream, body.len() as u32) }
}

pub(crate) fn syn(stream: u32) -> Frame {
    bare(WINDOW_UPDATE, SYN, stream, 0)
}

pub(crate) fn credit(stream: u32, bytes: u32) -> Frame {
    bare(WINDOW_UPDATE, 0, stream, bytes)
}

pub(crate) fn reset(stream: u32, code: u32) -> Frame {
    bare(WINDOW_UPDATE, RST, stream, code)
}

pub(crate) fn ping(number: u32) -> Frame {
    bare(PING, SYN, 0, number)
}

pub(crate) fn pong(number: u32) -> Frame {
    bare(PING, ACK, 0, number)
}

pub(crate) fn go_away(code: u32) -> Frame {
    bare(GO_AWAY, 0, 0, code)
}

pub(crate) fn note(code: u32, text: &[u8]) -> Frame {
    data(u32::MAX, 0, &[b"CLSN", &code.to_be_bytes(), text].concat())
}

pub(crate) fn encode(frames: &[Frame]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for frame in frames {
        bytes.extend([0, frame.kind]);
        bytes.extend(frame.flags.to_be_bytes());
        bytes.extend(frame.stream.to_be_bytes());
        bytes.extend(frame.length.to_be_bytes());
        bytes.extend(&frame.body);
    }
    bytes
}

/// Whole frames, without ping requests.
pub(crate) fn decode(mut bytes: &[u8]) -> Vec<Frame> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        let (header, rest) = bytes.split_first_chunk().expect("a whole header");
        let mut frame = Frame::from_header(*header);
        let body;
        (body, bytes) = rest.split_at(frame.body.len());
        frame.body.copy_from_slice(body);
        frames.extend(Some(frame).filter(|frame| !frame.is_ping_request()));
    }
    frames
}

pub(crate) fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect()
}
