//! Learns a stream's protocol from what this end writes in multistream-select, because the swarm tells
//! the muxer nothing. A dialer writes its proposals, and a listener confirms only what it speaks, so the
//! name is never one that the peer made up.
//!
//! Pinned by `own_codes::resets_are_named_and_counted_by_protocol` in `tests/plugin`.

const HEADER: &str = "/multistream/1.0.0";
const MORE_LENGTH: u8 = 0x80;

/// Follows one end's messages up to the one that names a protocol.
#[derive(Default)]
pub(crate) struct ProtocolName {
    /// The message so far, with its length. That has at most 14 bits.
    message: Vec<u8>,
    name: Option<Box<str>>,
    is_settled: bool,
}

impl ProtocolName {
    /// The protocol that was proposed or confirmed last.
    pub(crate) fn get(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Takes the next bytes that this end wrote. Returns a name at its last byte.
    pub(crate) fn observe(&mut self, bytes: &[u8]) -> Option<&str> {
        if self.is_settled {
            return None;
        }
        for &byte in bytes {
            self.message.push(byte);
            let (length, body) = match self.message[..] {
                [MORE_LENGTH..=u8::MAX] | [] => continue,
                [low @ MORE_LENGTH..=u8::MAX, high, ref body @ ..] => {
                    (usize::from(high & !MORE_LENGTH) << 7 | usize::from(low - MORE_LENGTH), body)
                }
                [length, ref body @ ..] => (length.into(), body),
            };
            if body.len() < length {
                continue;
            }
            if let Some(name) = as_protocol(body) {
                *self = Self { name: Some(name.into()), is_settled: true, message: Vec::new() };
                return self.get();
            }
            self.message.clear();
        }
        None
    }

    /// The listener has said `na`, so the dialer may propose another.
    pub(crate) fn on_refused(&mut self) {
        self.is_settled = false;
    }
}

/// The other messages are the header, `na`, and the answer to `ls`, which has several lines.
fn as_protocol(message: &[u8]) -> Option<&str> {
    let line = str::from_utf8(message).ok()?.strip_suffix('\n')?;
    (line.starts_with('/') && !line.contains('\n') && line != HEADER).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &[u8] = b"\x13/multistream/1.0.0\n";

    fn after(messages: &[&[u8]]) -> Option<String> {
        let [whole, split] = [usize::MAX, 1].map(|piece| {
            let mut name = ProtocolName::default();
            let bytes = messages.concat();
            let found = bytes.chunks(piece).filter(|bytes| name.observe(bytes).is_some()).count();
            assert_eq!(found, usize::from(name.get().is_some()));
            name.get().map(str::to_owned)
        });
        assert_eq!(whole, split);
        whole
    }

    #[test]
    fn the_name_is_the_first_that_is_written_and_never_the_payload() {
        assert_eq!(after(&[START, b"\x03na\n"]), None);
        assert_eq!(after(&[START, b"\x03na\n", b"\x03/a\n", b"\x03/b\n"]).unwrap(), "/a");
        assert_eq!(after(&[START, b"\xc8\x01", &[b'/'; 199], b"\n"]).unwrap().len(), 199);
    }

    /// Its first entry has 47 bytes, which is a slash in ASCII.
    #[test]
    fn the_answer_to_ls_is_no_name() {
        let list = [&[49, 47][..], &[b'/'; 46], b"\n\n"].concat();
        assert_eq!(after(&[START, &list, b"\x03/a\n"]).unwrap(), "/a");
    }

    #[test]
    fn a_refused_dialer_keeps_its_name_until_it_proposes_another() {
        let mut name = ProtocolName::default();
        name.observe(&[START, b"\x03/a\n"].concat());
        name.on_refused();
        assert_eq!(name.get(), Some("/a"));
        assert_eq!(name.observe(b"\x03/b\n"), Some("/b"));
    }
}
