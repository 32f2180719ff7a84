//! The engine in the simulator.

mod accepting;
mod bad_input;
mod close;
mod congestion;
mod encryption;
mod endpoint;
mod events;
mod fairness;
mod fec;
mod gcm;
mod groups;
mod handshake;
mod key_logs;
mod live;
mod live_options;
mod logs;
mod messages;
mod old_listeners;
mod options;
mod pacing;
mod redial;
mod rendezvous;
mod scenarios;
mod sealed;
mod transfer;
mod user_data;
