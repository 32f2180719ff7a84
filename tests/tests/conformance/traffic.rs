//! Streams and the data that cases put on them.

use std::{convert::Infallible, io, sync::LazyLock};

use closecode::{Connection, Stream};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

/// Test data is this over and over. It counts modulo a prime, so that a lost or repeated block of
/// any usual size shows, and it fits every transport's first window.
pub(crate) static BLOCK: LazyLock<Vec<u8>> = LazyLock::new(|| Vec::from_iter(0..251).repeat(256));

/// Both ends of a stream that `opener` opened.
pub(crate) async fn stream_between(
    opener: &dyn Connection,
    acceptor: &dyn Connection,
) -> (Box<dyn Stream>, Box<dyn Stream>) {
    let mut opened = opener.open_stream().await.unwrap();
    send(&mut *opened, b"!").await;
    let mut accepted = acceptor.accept_stream().await.unwrap();
    accepted.read_exact(&mut [0]).await.unwrap();
    (opened, accepted)
}

pub(crate) async fn send(stream: &mut dyn Stream, data: &[u8]) {
    stream.write_all(data).await.unwrap();
    stream.flush().await.unwrap();
}

/// Checks that data still crosses a stream both ways.
pub(crate) async fn ping_pong(near: &mut dyn Stream, far: &mut dyn Stream) {
    let mut word = [0; 4];
    send(near, b"ping").await;
    far.read_exact(&mut word).await.unwrap();
    assert_eq!(&word, b"ping");
    send(far, b"pong").await;
    near.read_exact(&mut word).await.unwrap();
    assert_eq!(&word, b"pong");
}

/// Checks that a new stream works.
pub(crate) async fn assert_open(a: &dyn Connection, b: &dyn Connection) {
    let (mut near, mut far) = stream_between(a, b).await;
    ping_pong(&mut *near, &mut *far).await;
    assert_eq!((a.close_info(), b.close_info()), (None, None));
}

/// Writes test data until the stream fails.
pub(crate) async fn upload(stream: &mut dyn Stream) -> io::Result<Infallible> {
    loop {
        stream.write_all(&BLOCK).await?;
    }
}

/// Reads test data to the end. Returns its length, and `Ok` if it ended with end-of-file.
pub(crate) async fn download(stream: &mut dyn Stream) -> (usize, io::Result<()>) {
    let mut data = Vec::new();
    let end = stream.read_to_end(&mut data).await.map(drop);
    assert!(data.chunks(BLOCK.len()).all(|chunk| BLOCK.starts_with(chunk)), "the data is damaged");
    (data.len(), end)
}

/// Writes test data that the peer does not read, until flow control blocks. Returns its length.
pub(crate) async fn fill(stream: &mut dyn Stream, a: &dyn Connection, b: &dyn Connection) -> usize {
    let (mut near, mut far) = stream_between(a, b).await;
    let mut written = 0;
    loop {
        let before = written;
        while let Some(len) = stream.write(&BLOCK[written % BLOCK.len()..]).now_or_never() {
            written += len.unwrap();
        }
        if written == before && written > 0 {
            return written;
        }
        // A write can also wait for a queue on this side. After a round trip, that has moved on.
        ping_pong(&mut *near, &mut *far).await;
    }
}
