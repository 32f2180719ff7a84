//! The C API as a C program sees it. It needs only gcc and g++.

#![cfg(target_os = "linux")]

mod cases;
mod linking;
#[path = "../support/mod.rs"]
mod support;
