//! Debian's unmodified ffmpeg, GStreamer and VLC on our build of libsrt's C API.

mod clip;
mod command;
mod continuity;
mod interruption;
mod process;
mod reasons;
mod streaming;
mod tail;
