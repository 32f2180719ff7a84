//! Follows the listener's side of multistream-select, because the swarm tells no behaviour or
//! handler when it turns a protocol down.
//!
//! Pinned by `bare_peers::an_unknown_protocol_gets_na_and_then_the_code` in `tests/plugin`.

const HEADER: &[u8] = b"\x13/multistream/1.0.0\n";
const NOT_AVAILABLE: &[u8] = b"\x03na\n";
const MORE_LENGTH: u8 = 0x80;

/// How far the listener's messages have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Negotiation {
    Header {
        seen: usize,
    },
    Answer {
        seen: usize,
    },
    /// The last message was `na`. The dialer may still propose another protocol.
    Refused,
    /// The first of two length bytes of a confirmation.
    LongConfirmation {
        low_bits: u8,
    },
    Confirmation {
        left: usize,
    },
    Over,
}

impl Negotiation {
    pub(crate) const START: Self = Self::Header { seen: 0 };

    /// Takes the next bytes that the listener wrote.
    pub(crate) fn observe(&mut self, mut bytes: &[u8]) {
        while !matches!(self, Self::Over)
            && let Some(&byte) = bytes.first()
        {
            let (next, used) = match *self {
                Self::Header { seen } if bytes.starts_with(&HEADER[seen..]) => {
                    (Self::Answer { seen: 0 }, HEADER.len() - seen)
                }
                Self::Confirmation { left } => {
                    let skipped = left.min(bytes.len());
                    (Self::confirmation(left - skipped), skipped)
                }
                state => (state.next(byte), 1),
            };
            (*self, bytes) = (next, &bytes[used..]);
        }
    }

    fn next(self, byte: u8) -> Self {
        match self {
            Self::Header { seen } if byte != HEADER[seen] => Self::Over,
            Self::Header { seen } if seen + 1 == HEADER.len() => Self::Answer { seen: 0 },
            Self::Header { seen } => Self::Header { seen: seen + 1 },
            Self::Refused => Self::Answer { seen: 0 }.next(byte),
            Self::Answer { seen } if byte == NOT_AVAILABLE[seen] => match seen + 1 {
                seen if seen == NOT_AVAILABLE.len() => Self::Refused,
                seen => Self::Answer { seen },
            },
            Self::Answer { seen: 0 } if byte >= MORE_LENGTH => {
                Self::LongConfirmation { low_bits: byte - MORE_LENGTH }
            }
            Self::Answer { seen: 0 } => Self::confirmation(byte.into()),
            Self::Answer { seen } => Self::confirmation(NOT_AVAILABLE.len() - seen - 1),
            // No message is that long, so multistream-select has given up.
            Self::LongConfirmation { .. } if byte >= MORE_LENGTH => Self::Over,
            Self::LongConfirmation { low_bits } => {
                Self::confirmation(usize::from(byte) << 7 | usize::from(low_bits))
            }
            Self::Confirmation { left } => Self::confirmation(left - 1),
            Self::Over => Self::Over,
        }
    }

    fn confirmation(left: usize) -> Self {
        if left == 0 { Self::Over } else { Self::Confirmation { left } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(messages: &[&[u8]]) -> Negotiation {
        let mut negotiation = Negotiation::START;
        messages.concat().chunks(3).for_each(|bytes| negotiation.observe(bytes));
        let mut at_once = Negotiation::START;
        at_once.observe(&messages.concat());
        assert_eq!(at_once, negotiation);
        negotiation
    }

    #[test]
    fn only_a_last_answer_of_na_is_a_refusal() {
        assert_eq!(after(&[HEADER, NOT_AVAILABLE]), Negotiation::Refused);
        assert_eq!(after(&[HEADER, NOT_AVAILABLE, NOT_AVAILABLE]), Negotiation::Refused);
        assert_eq!(after(&[HEADER, NOT_AVAILABLE, b"\x03/a\n"]), Negotiation::Over);
        assert_eq!(after(&[HEADER, b"\x03/a\n", NOT_AVAILABLE]), Negotiation::Over);
        assert_eq!(after(&[b"other bytes", NOT_AVAILABLE]), Negotiation::Over);
    }

    #[test]
    fn a_confirmation_is_over_at_its_last_byte() {
        let name = [b'/'; 199];
        assert_eq!(after(&[HEADER, b"\xc8\x01", &name]), Negotiation::Confirmation { left: 1 });
        assert_eq!(after(&[HEADER, b"\xc8\x01", &name, b"\n"]), Negotiation::Over);
        assert_eq!(after(&[HEADER, b"\x00"]), Negotiation::Over);
    }
}
