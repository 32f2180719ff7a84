//! The real binary on hosts that are network namespaces, with srt-live-transmit as the control.
//!
//! `CLOSECODE_BINARY` names another build of the command to test.

mod addresses;
mod certificates;
mod chain;
mod clock;
mod control;
mod faketime;
mod groups;
mod harness;
mod long_latency;
mod mtu;
mod outages;
mod program;
mod standby;
mod stream;
