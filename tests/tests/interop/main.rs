//! Our SRT engine against libsrt, srt-tokio and Wireshark. `tests/interop.sh` installs them and runs
//! this. The ignored tests need a libsrt with groups and AES-GCM, which `CLOSECODE_LIBSRT` names.
//! With `CLOSECODE_DROP_IN` set, the C peer runs on our own library instead, which has both.

mod bonded;
mod cases;
mod closing;
mod dissector;
mod fec;
mod fec_handshake;
mod files;
mod gcm;
mod group_endings;
mod groups;
mod handshake;
mod key_length;
mod libsrt;
mod live;
mod live_buffers;
mod matrix;
mod messages;
#[cfg(target_os = "linux")]
mod namespaces;
mod numbered;
mod peer_error;
#[cfg(target_os = "linux")]
mod programs;
mod sealing;
mod setup;
mod srt_rs;
mod streams;
mod tools;
mod transfer;
mod wire;
