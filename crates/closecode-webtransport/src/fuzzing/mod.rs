//! Checks that must hold for any bytes. The fuzz target and the property tests both run them.

#[cfg(test)]
mod tests;

use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use closecode::{CloseCode, CloseInfo, Message, Origin};
use quinn::ReadError;
use web_transport_proto::{ConnectRequest, VarInt};

use crate::{
    capsule, codes,
    source::Source,
    upgrade_token::{self, UpgradeToken},
};

const RESET_WITH: u32 = 0x1006;

/// A close's code, raw value and message. `None` for a malformed stream.
type Ending = Option<(CloseCode, Option<u64>, Option<Message>)>;

/// However a CONNECT stream is split, the reader ends, and agrees with a parser that sees it all at
/// once. The stream ends with a reset or a FIN.
pub fn capsules(is_reset: bool, pieces: [u8; 4], input: &[u8]) {
    let ending = read(is_reset, pieces, input);
    assert_eq!(ending.as_ref().map(summary), expected(is_reset, input));
    if let Some(info) = ending {
        assert!(info.by() == Origin::Remote && info.is_authenticated());
        let again = read(false, pieces, &capsule::encode_close(&info)).expect("our own capsule");
        assert_eq!((again.code(), again.message()), (info.code(), info.message()));
    }
}

/// However a request is split, the reader ends, and takes what `web_transport_proto` takes. A
/// request survives being encoded again with either token.
pub fn request(pieces: [u8; 4], input: &[u8]) {
    let read = |input: &[u8]| {
        let mut stream = Pieces { rest: input, pieces, arrived: 0, is_reset: false };
        let request = run(input.len(), upgrade_token::read_request(&mut stream));
        request.ok().map(|(request, token)| (request.url, token))
    };
    let ours = read(input);
    if let Ok(theirs) = ConnectRequest::decode(&mut &*input) {
        assert_eq!(ours, Some((theirs.url, UpgradeToken::Legacy)));
    }
    let Some((url, _)) = ours else { return };
    let request = ConnectRequest::new(url);
    // Percent-encoding can take a URL past the limit on headers.
    if request.url.as_str().len() < 8192 {
        for token in [UpgradeToken::Legacy, UpgradeToken::H3] {
            let again = read(&upgrade_token::encode_request(&request, token).expect("a valid URL"));
            assert_eq!(again.map(|(_, token)| token), Some(token));
        }
    }
}

fn summary(info: &CloseInfo) -> (CloseCode, Option<u64>, Option<Message>) {
    (info.code(), info.raw(), info.message().cloned())
}

fn read(is_reset: bool, pieces: [u8; 4], input: &[u8]) -> Option<CloseInfo> {
    let mut stream = Pieces { rest: input, pieces, arrived: 0, is_reset };
    run(input.len(), capsule::read_end(&mut stream)).ok()
}

fn run<T>(input_len: usize, reading: impl Future<Output = T>) -> T {
    let mut reading = pin!(reading);
    // Each wait brings at least a byte.
    for _ in 0..=input_len {
        if let Poll::Ready(read) = reading.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return read;
        }
    }
    panic!("the reader hangs");
}

/// Makes its reader wait before each piece.
struct Pieces<'a> {
    rest: &'a [u8],
    pieces: [u8; 4],
    arrived: usize,
    is_reset: bool,
}

impl Source for Pieces<'_> {
    fn poll_some(&mut self, _: &mut Context<'_>, buf: &mut [u8]) -> Poll<Result<usize, ReadError>> {
        if self.rest.is_empty() {
            let reset = ReadError::Reset(codes::to_http3(RESET_WITH));
            return Poll::Ready(if self.is_reset { Err(reset) } else { Ok(0) });
        }
        if self.arrived == 0 {
            self.pieces.rotate_left(1);
            self.arrived = usize::from(self.pieces[0]) + 1;
            return Poll::Pending;
        }
        let len = buf.len().min(self.arrived).min(self.rest.len());
        buf[..len].copy_from_slice(&self.rest[..len]);
        (self.rest, self.arrived) = (&self.rest[len..], self.arrived - len);
        Poll::Ready(Ok(len))
    }
}

fn expected(is_reset: bool, mut input: &[u8]) -> Ending {
    let (mut payload, mut is_whole) = (Vec::new(), true);
    while is_whole && !input.is_empty() {
        let frame = next_item(&mut input);
        is_whole = frame.is_some_and(|(_, len, body)| body.len() as u64 == len);
        if let Some((0, _, body)) = frame {
            payload.extend(body);
        }
    }

    let mut rest = payload.as_slice();
    while !rest.is_empty() {
        match next_item(&mut rest) {
            Some((0x2843, ..4, _)) => return None,
            Some((0x2843, len, [a, b, c, d, text @ ..])) => {
                let code = u32::from_be_bytes([*a, *b, *c, *d]);
                let message = Message::from_wire(text).filter(|_| text.len() as u64 == len - 4);
                return Some((CloseCode::new(code), Some(code.into()), message));
            }
            Some((_, len, body)) if body.len() as u64 == len => {}
            _ => (rest, is_whole) = (&[], false),
        }
    }
    match is_reset {
        true => Some((CloseCode::new(RESET_WITH), Some(RESET_WITH.into()), None)),
        false => is_whole.then_some((CloseCode::NONE, None, None)),
    }
}

/// A frame's or capsule's type and length, and as much of its body as there is.
fn next_item<'a>(input: &mut &'a [u8]) -> Option<(u64, u64, &'a [u8])> {
    let kind = VarInt::decode(input).ok()?.into_inner();
    let len = VarInt::decode(input).ok()?.into_inner();
    let (body, rest) = input.split_at(len.min(input.len() as u64) as usize);
    *input = rest;
    Some((kind, len, body))
}
