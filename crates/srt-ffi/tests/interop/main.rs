//! What needs more than gcc: Debian's libsrt, valgrind, pkg-config and g++.

#![cfg(target_os = "linux")]

mod abi;
mod control;
mod install;
mod stress;
#[path = "../support/mod.rs"]
mod support;
