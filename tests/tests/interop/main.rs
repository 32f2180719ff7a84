//! Our SRT engine against libsrt and Wireshark. `tests/interop.sh` installs them and runs this.

mod closing;
mod dissector;
mod files;
mod handshake;
mod libsrt;
mod live;
mod matrix;
mod messages;
mod tools;
mod transfer;
