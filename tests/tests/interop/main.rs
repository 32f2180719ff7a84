//! Our SRT engine against libsrt. `tests/interop.sh` installs libsrt and runs this.

mod closing;
mod files;
mod handshake;
mod libsrt;
mod tools;
mod transfer;
