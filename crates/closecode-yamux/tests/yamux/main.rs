//! Unless they use real sockets or threads, these tests run on tokio's paused clock.

mod bad_input;
mod carrier;
mod close_frames;
mod closing;
mod data_path;
mod lenient;
mod limits;
mod resets;
mod small_frames;
mod stock_peer;
mod support;
mod tcp;
mod unread_data;
mod upstream;
