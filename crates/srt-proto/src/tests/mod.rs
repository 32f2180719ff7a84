//! The engine in the simulator.

mod bad_input;
mod close;
mod congestion;
mod encryption;
mod endpoint;
mod fairness;
mod fec;
mod gcm;
mod groups;
mod handshake;
mod key_logs;
mod live;
mod messages;
mod options;
mod pacing;
mod rendezvous;
mod scenarios;
mod sealed;
mod transfer;
mod user_data;
