mod frame;
mod raw_peer;
mod script;

use std::{io, time::Duration};

use closecode::{CloseInfo, Connection as _, ResetInfo, Stream};
use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::io::DuplexStream;
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};

pub(crate) use self::{frame::*, raw_peer::RawPeer, script::*};

pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
pub(crate) const GRACE: Duration = Duration::from_secs(1);
pub(crate) const WINDOW: usize = 256 * 1024;
/// A pipe that no test fills.
pub(crate) const ROOMY: usize = 4 << 20;
/// A pipe that one data frame fills.
pub(crate) const NARROW: usize = 100;

pub(crate) type Pipe = Compat<DuplexStream>;

pub(crate) fn pipe(capacity: usize) -> (Pipe, Pipe) {
    let (near, far) = tokio::io::duplex(capacity);
    (near.compat(), far.compat())
}

/// A client and a server, both ours.
pub(crate) fn pair(capacity: usize, config: Config) -> (Connection, Connection) {
    let (near, far) = pipe(capacity);
    (
        Connection::new(near, Role::Client, config.clone()),
        Connection::new(far, Role::Server, config),
    )
}

/// Returns when no task can go on: the paused clock moves only then.
pub(crate) async fn idle() {
    tokio::time::sleep(Duration::from_millis(1)).await;
}

/// The result of `work`, or `None` if it cannot finish without time passing.
pub(crate) async fn at_once<T>(work: impl Future<Output = T>) -> Option<T> {
    // `timeout` would poll `work` once more at the end, and so hide a lost wake-up.
    tokio::select! {
        biased;
        () = tokio::time::sleep(Duration::from_millis(10)) => None,
        done = work => Some(done),
    }
}

/// Like `work`, but fails the test where that would wait.
pub(crate) async fn now<T>(work: impl Future<Output = T>) -> T {
    at_once(work).await.expect("this should not have to wait")
}

pub(crate) async fn open_with(connection: &Connection, data: &[u8]) -> Box<dyn Stream> {
    let mut stream = now(connection.open_stream()).await.unwrap();
    now(stream.write_all(data)).await.unwrap();
    stream
}

pub(crate) async fn accept(connection: &Connection) -> Box<dyn Stream> {
    now(connection.accept_stream()).await.unwrap()
}

/// Writes until a write blocks, and returns how much was taken.
pub(crate) async fn fill(stream: &mut Box<dyn Stream>) -> usize {
    let mut total = 0;
    while let Some(written) = at_once(stream.write(&[7; 16 * 1024])).await {
        total += written.unwrap();
    }
    total
}

/// All that can be read, and whether end-of-file or an error came after it.
pub(crate) async fn read_all(stream: &mut (impl AsyncRead + Unpin)) -> (Vec<u8>, io::Result<()>) {
    let mut data = Vec::new();
    let end = now(stream.read_to_end(&mut data)).await;
    (data, end.map(drop))
}

#[track_caller]
pub(crate) fn reset_in<T>(result: io::Result<T>) -> ResetInfo {
    let error = result.err().expect("an error");
    ResetInfo::find(&error).unwrap_or_else(|| panic!("no reset in {error}")).clone()
}

#[track_caller]
pub(crate) fn close_in<T>(result: io::Result<T>) -> CloseInfo {
    let error = result.err().expect("an error");
    CloseInfo::find(&error).unwrap_or_else(|| panic!("no close in {error}")).clone()
}

pub(crate) fn message_of(reason: &CloseInfo) -> Option<&str> {
    reason.message().map(|message| message.as_str())
}

/// Bytes in which a gap or a swap shows.
pub(crate) fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}
