//! Wire codes that have names.

/// Gives a `u32` newtype its constants, `name`, `description`, `Display` and `Debug` from one list.
macro_rules! named_values {
    ($type:ident, unnamed: $unnamed:expr, { $($name:ident = $value:literal, $text:literal;)* }) => {
        impl $type {
            $(
                #[doc = $text]
                pub const $name: Self = Self($value);
            )*

            /// Every value that has a name, in ascending order.
            pub const NAMED: &'static [Self] = &[$(Self::$name),*];

            /// The number.
            pub const fn value(self) -> u32 {
                self.0
            }

            /// libsrt's name without its prefix, if it has one.
            pub const fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($name)),)*
                    _ => None,
                }
            }

            /// What it means, as a sentence.
            pub const fn description(self) -> &'static str {
                match self.0 {
                    $($value => $text,)*
                    other => $unnamed(other),
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.pad(name),
                    None => std::fmt::Display::fmt(&self.0, f),
                }
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({self})", stringify!($type))
            }
        }
    };
}

pub(crate) use named_values;
