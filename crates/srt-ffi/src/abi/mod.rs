//! The C types and constants, under libsrt's names. The header is generated from these and from `api`.

#![allow(dead_code, reason = "some are only for the header")]
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::upper_case_acronyms)]

mod constants;
mod enums;
mod structs;

pub use constants::*;
pub use enums::*;
pub use structs::*;
