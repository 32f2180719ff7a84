//! Pacing and congestion control. Draft section 5, "SRT Packet Pacing and Congestion Control".
//!
//! [`LiveCc`] or [`FileCc`] chooses the sending rate, and the [`Pacer`] keeps to it.

mod file_cc;
mod live_cc;
mod pacer;

pub(crate) use file_cc::{FileCc, Transmission};
pub(crate) use live_cc::LiveCc;
pub(crate) use pacer::Pacer;
