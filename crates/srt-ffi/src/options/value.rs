//! An option's value, and its bytes in C.

use std::{ffi::c_int, fmt};

use srt_socket::{OptionUnit, OptionValue, SocketOption};
use zeroize::Zeroizing;

use super::{Row, Type};
use crate::{abi::SRT_ERRNO::SRT_EINVPARAM, error::Result};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Value {
    /// Also a switch.
    Number(i64),
    Text(Zeroizing<Vec<u8>>),
    Linger {
        is_on: bool,
        seconds: c_int,
    },
}

/// Text may be the passphrase.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Value").field(&self.number()).finish_non_exhaustive()
    }
}

impl Value {
    pub(crate) fn text(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Text(Zeroizing::new(bytes.into()))
    }

    /// Of a linger that is on, its seconds.
    pub(crate) fn number(&self) -> i64 {
        match *self {
            Self::Number(number) => number,
            Self::Linger { is_on: true, seconds } => seconds.into(),
            _ => 0,
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        if let Self::Text(bytes) = self { bytes } else { &[] }
    }

    pub(crate) fn decode(row: &Row, bytes: &[u8]) -> Result<Self> {
        let int = |bytes: &[u8]| bytes.try_into().ok().map(c_int::from_ne_bytes);
        let value = match (&row.kind, bytes) {
            (Type::Bool, [_] | [_, _, _, _]) => {
                Some(Self::Number(bytes.iter().any(|&it| it != 0).into()))
            }
            (Type::Bool, _) => None,
            (Type::Int(_), _) => int(bytes).map(|it| Self::Number(it.into())),
            (Type::Int64(_), _) => {
                bytes.try_into().ok().map(|it| Self::Number(i64::from_ne_bytes(it)))
            }
            (Type::Text, _) => Some(Self::text(bytes)),
            (Type::Linger, _) => {
                bytes.split_at_checked(size_of::<c_int>()).and_then(|(on, seconds)| {
                    Some(Self::Linger { is_on: int(on)? != 0, seconds: int(seconds)? })
                })
            }
        };
        let (id, len) = (row.id, bytes.len());
        let value = value
            .ok_or_else(|| SRT_EINVPARAM.because(format!("{id:?} is not {len} bytes long")))?;
        match (&row.kind, value.number()) {
            (Type::Int(range) | Type::Int64(range), number) if !range.contains(&number) => {
                let (least, most) = (range.start(), range.end());
                Err(SRT_EINVPARAM
                    .because(format!("{id:?} must be from {least} to {most}, not {number}")))
            }
            _ => Ok(value),
        }
    }

    /// Text comes without its NUL.
    pub(crate) fn encode(&self, row: &Row) -> Vec<u8> {
        match (self, &row.kind) {
            (Self::Text(bytes), _) => bytes.to_vec(),
            (&Self::Linger { is_on, seconds }, _) => {
                [is_on.into(), seconds].map(c_int::to_ne_bytes).concat()
            }
            (&Self::Number(number), Type::Bool) => vec![u8::from(number != 0)],
            (Self::Number(number), Type::Int64(_)) => number.to_ne_bytes().to_vec(),
            (&Self::Number(number), _) => {
                c_int::try_from(number).unwrap_or(c_int::MAX).to_ne_bytes().to_vec()
            }
        }
    }

    pub(crate) fn from_engine(value: OptionValue) -> Self {
        match value {
            OptionValue::Bool(on) => Self::Number(on.into()),
            OptionValue::Int(number) => Self::Number(number),
            OptionValue::Duration(time) => Self::Number(time.as_millis() as i64),
            OptionValue::Text(text) => Self::text(text),
            OptionValue::Bytes(bytes) => Self::text(bytes),
            _ => Self::Number(0),
        }
    }

    pub(crate) fn to_engine(&self, option: SocketOption) -> OptionValue {
        use SocketOption::*;
        let number = self.number();
        match (option, option.unit(), option.range()) {
            (StreamId | Passphrase, ..) => OptionValue::Bytes(self.bytes().to_vec()),
            (_, OptionUnit::Text, _) => {
                OptionValue::Text(String::from_utf8_lossy(self.bytes()).into_owned())
            }
            (_, OptionUnit::Switch, _) => OptionValue::Bool(number != 0),
            // These say what is to be, where the others only set a limit.
            (RcvLatency | PeerLatency | PbKeyLen, ..) | (.., None) => OptionValue::Int(number),
            // These give a meaning to a number below their range.
            (MaxBw | InputBw | SndDropDelay | PayloadSize | KmRefreshRate, ..) if number <= 0 => {
                OptionValue::Int(number)
            }
            (.., Some(range)) => OptionValue::Int(number.clamp(*range.start(), *range.end())),
        }
    }
}
