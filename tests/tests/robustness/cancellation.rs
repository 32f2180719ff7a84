//! The calls that say that they are cancel-safe.

use std::{pin::pin, task::Poll};

use closecode::{CloseCode, Connection, Origin};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, join, poll};
use tokio::task::yield_now;

use crate::bounded;

crate::on_every_transport!(
    no_stream_and_no_byte_is_lost,
    a_cancelled_accept_does_not_take_another_ones_wake_up,
    an_open_that_waits_can_be_cancelled,
    a_close_that_is_cancelled_delivers_the_data_and_the_first_reason,
);

/// Makes the call until one is ready at its first poll. The others are dropped after whatever they
/// waited for has had a turn, which is when a careless one would be holding a result.
macro_rules! restless {
    ($call:expr) => {
        loop {
            let mut call = pin!($call);
            if let Poll::Ready(output) = poll!(&mut call) {
                break output;
            }
            yield_now().await;
        }
    };
}

/// Enough to fill every transport's first window.
fn content() -> Vec<u8> {
    Vec::from_iter(0..251).repeat(6000)
}

async fn write_restlessly(writer: &mut (impl AsyncWriteExt + Unpin), mut data: &[u8]) {
    while !data.is_empty() {
        data = &data[restless!(writer.write(data)).unwrap()..];
    }
    restless!(writer.flush()).unwrap();
    restless!(writer.close()).unwrap();
}

async fn read_restlessly(reader: &mut (impl AsyncReadExt + Unpin)) -> Vec<u8> {
    let (mut data, mut buffer) = (Vec::new(), [0; 10_000]);
    while let count @ 1.. = restless!(reader.read(&mut buffer)).unwrap() {
        data.extend(&buffer[..count]);
    }
    data
}

async fn no_stream_and_no_byte_is_lost(client: &dyn Connection, server: &dyn Connection) {
    let content = content();
    let messages = || [content.len(), 1, 2, 3, 1000].map(|len| &content[..len]);
    let send = async {
        for message in messages() {
            write_restlessly(&mut restless!(client.open_stream()).unwrap(), message).await;
        }
    };
    let receive = async {
        for message in messages() {
            let mut stream = restless!(server.accept_stream()).unwrap();
            assert!(read_restlessly(&mut stream).await == message);
        }
    };
    join!(send, receive);
}

async fn a_cancelled_accept_does_not_take_another_ones_wake_up(
    client: &dyn Connection,
    server: &dyn Connection,
) {
    let mut cancelled = server.accept_stream();
    assert!(poll!(&mut cancelled).is_pending());
    let open = async {
        let mut stream = client.open_stream().await.unwrap();
        stream.write_all(b"x").await.unwrap();
        // The stream has arrived, and so has woken the first in line.
        client.close(CloseCode::CLOSE, "").await.unwrap();
        drop(cancelled);
    };
    join!(server.accept_stream(), open).0.unwrap();
}

async fn an_open_that_waits_can_be_cancelled(client: &dyn Connection, server: &dyn Connection) {
    // No other task runs in between, so the peer makes no room.
    let mut opened = Vec::new();
    while let Some(stream) = tokio::task::unconstrained(client.open_stream()).now_or_never() {
        opened.push(stream.unwrap());
    }
    let count = opened.len();
    let open = async {
        for mut stream in opened {
            write_restlessly(&mut stream, b"x").await;
        }
        restless!(client.open_stream()).unwrap()
    };
    let accept = async {
        for _ in 0..count {
            assert_eq!(read_restlessly(&mut server.accept_stream().await.unwrap()).await, b"x");
        }
    };
    write_restlessly(&mut join!(open, accept).0, b"last").await;
    assert_eq!(read_restlessly(&mut server.accept_stream().await.unwrap()).await, b"last");
    // No cancelled call has left a stream behind.
    client.close(CloseCode::CLOSE, "").await.unwrap();
    assert!(server.accept_stream().await.is_err());
}

async fn a_close_that_is_cancelled_delivers_the_data_and_the_first_reason(
    client: &dyn Connection,
    server: &dyn Connection,
) {
    let mut stream = client.open_stream().await.unwrap();
    write_restlessly(&mut stream, &content()[..100_000]).await;
    assert_first_reason_arrives(client, server).await;
    let received = read_restlessly(&mut server.accept_stream().await.unwrap()).await;
    assert!(received == content()[..100_000]);
}

async fn assert_first_reason_arrives(closer: &dyn Connection, reader: &dyn Connection) {
    assert!(closer.close(CloseCode::GATED, "").now_or_never().is_none());
    let again = async { restless!(closer.close(CloseCode::SHUTDOWN, "")).unwrap() };
    let (info, ()) = join!(async { restless!(reader.closed()) }, again);
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::GATED));
}

#[tokio::test]
async fn bare_srt_loses_nothing_either() {
    use closecode_srt::Connection;
    use srt_socket::{Config, Listener};

    bounded(async {
        let listener = Listener::bind(([127, 0, 0, 1], 0).into(), Config::stream()).unwrap();
        let pair = async || {
            let connect = || Connection::connect(listener.local_addr(), Config::stream());
            // An attempt that is given up must not come out of the listener.
            assert!(connect().now_or_never().is_none());
            (connect().await.unwrap(), Connection::new(listener.accept().await.unwrap()))
        };

        let (client, server) = pair().await;
        let (content, mut writer, mut reader) = (content(), client.io(), server.io());
        let sent = write_restlessly(&mut writer, &content);
        assert!(join!(sent, read_restlessly(&mut reader)).1 == content);

        let (client, server) = pair().await;
        assert_first_reason_arrives(&client, &server).await;
    })
    .await;
}
