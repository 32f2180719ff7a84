//! Codes are written as numbers. Hand-written formats may also spell their names.

use std::{fmt, marker::PhantomData, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{CloseCode, ParseCodeError, ResetCode};

struct NameOrNumber<C>(PhantomData<C>);

impl<C: FromStr<Err = ParseCodeError>> de::Visitor<'_> for NameOrNumber<C> {
    type Value = C;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a code's name or number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<C, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<C, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<C, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! serde_as_number {
    ($($code:ty),*) => {$(
        impl Serialize for $code {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.value().serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $code {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    deserializer.deserialize_any(NameOrNumber(PhantomData))
                } else {
                    Deserialize::deserialize(deserializer).map(Self::new)
                }
            }
        }
    )*};
}

serde_as_number!(CloseCode, ResetCode);
