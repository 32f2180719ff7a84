//! Two endpoints on a simulated network, in virtual time.

mod bad_input;
mod close;
mod congestion;
mod encryption;
mod endpoint;
mod handshake;
mod live;
mod messages;
mod network;
mod node;
mod rendezvous;
mod sim;
mod transfer;
mod user_data;

const fn ms(millis: u64) -> std::time::Duration {
    std::time::Duration::from_millis(millis)
}
