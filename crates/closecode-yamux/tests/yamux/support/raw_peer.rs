use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncReadExt, AsyncWriteExt};

use super::{Frame, Pipe, at_once, decode, encode, now, pipe};

/// The far end of a pipe, where the test reads and writes frames by hand.
pub(crate) struct RawPeer(pub(crate) Pipe);

impl RawPeer {
    /// Our end opens odd streams, and the peer even ones.
    pub(crate) fn with_client(capacity: usize, config: Config) -> (Connection, Self) {
        let (near, far) = pipe(capacity);
        (Connection::new(near, Role::Client, config), Self(far))
    }

    pub(crate) async fn send(&mut self, frames: &[Frame]) {
        now(self.0.write_all(&encode(frames))).await.unwrap();
    }

    /// Reads until the other end falls silent or hangs up.
    pub(crate) async fn receive(&mut self) -> Vec<Frame> {
        let mut bytes = Vec::new();
        let mut chunk = [0; 4096];
        while let Some(Ok(count @ 1..)) = at_once(self.0.read(&mut chunk)).await {
            bytes.extend(&chunk[..count]);
        }
        decode(&bytes)
    }

    pub(crate) async fn sees_end_of_input(&mut self) -> bool {
        matches!(at_once(self.0.read(&mut [0])).await, Some(Ok(0)))
    }
}
