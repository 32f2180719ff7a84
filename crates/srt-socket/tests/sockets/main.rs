//! The driver, on loopback sockets.

mod busy_port;
mod cancelling;
mod capacity;
mod closing;
#[cfg(target_os = "linux")]
mod coalescing;
mod examples;
#[cfg(target_os = "linux")]
mod failed_sends;
mod groups;
mod listening;
mod live;
mod options;
mod readiness;
mod sending;
mod transfer;
#[cfg(target_os = "linux")]
mod workers;

use std::{io, net::SocketAddr, time::Duration};

use srt_socket::{CloseReason, Config, Connection, Endpoint, Listener, TransferError};

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

fn listener() -> Listener {
    Listener::bind(loopback(), Config::stream()).unwrap()
}

async fn call(listener: &Listener) -> Result<Connection, srt_socket::Error> {
    Endpoint::bind(loopback())?.connect(listener.local_addr(), Config::stream()).await
}

/// The caller and the accepted end.
async fn pair() -> (Connection, Connection) {
    let listener = listener();
    (call(&listener).await.unwrap(), listener.accept().await.unwrap())
}

/// Bytes in which no misplaced packet fits by chance.
fn content(len: usize) -> Vec<u8> {
    let block: Vec<u8> =
        (0..9973u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let mut bytes = block.repeat(len.div_ceil(block.len()));
    bytes.truncate(len);
    bytes
}

/// The peer's reason in a failed read or write.
fn peer_reason(error: &io::Error) -> Option<CloseReason> {
    match error.get_ref()?.downcast_ref()? {
        TransferError::Closed(record) => record.peer,
        _ => None,
    }
}

fn alive_tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

async fn all_tasks_end() {
    tasks_fall_to(0).await;
}

/// Tokio has no event for the end of a task that it did not hand us.
async fn tasks_fall_to(count: usize) {
    bounded(async {
        while alive_tasks() > count {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// Turns a hang into a failure.
async fn bounded<T>(test: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), test).await.expect("the test timed out")
}
