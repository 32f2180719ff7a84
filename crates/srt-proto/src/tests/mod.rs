//! Two endpoints on a simulated network, in virtual time.

mod bad_input;
mod close;
mod congestion;
mod endpoint;
mod handshake;
mod network;
mod sim;
mod transfer;

const fn ms(millis: u64) -> std::time::Duration {
    std::time::Duration::from_millis(millis)
}
