//! What the shim takes for granted about the `yamux` crate. If one of these fails after an
//! upgrade, the shim must change with it.

use std::task::{Context, Poll, Waker};

use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, future::poll_fn};
use yamux::{Config, Connection, Mode, Stream};

use crate::support::*;

fn client<T: AsyncRead + AsyncWrite + Unpin>(io: T) -> Connection<T> {
    Connection::new(io, Config::default(), Mode::Client)
}

fn connect() -> (Connection<Pipe>, RawPeer) {
    let (near, far) = pipe(ROOMY);
    (client(near), RawPeer(far))
}

async fn open<T: AsyncRead + AsyncWrite + Unpin>(yamux: &mut Connection<T>) -> Stream {
    now(poll_fn(|cx| yamux.poll_new_outbound(cx))).await.unwrap()
}

/// Lets yamux run until it is idle or has a stream.
async fn run<T: AsyncRead + AsyncWrite + Unpin>(yamux: &mut Connection<T>) -> Option<Stream> {
    at_once(poll_fn(|cx| yamux.poll_next_inbound(cx))).await.map(|next| next.unwrap().unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_header_and_its_body_are_written_in_one_call_each() {
    let mut script = Script::new([]);
    script.at_end = Then::Block;
    let writes = script.writes.clone();
    let mut yamux = client(script);
    let mut stream = open(&mut yamux).await;
    stream.write_all(&[0; 20_000]).await.unwrap();
    stream.close().await.unwrap();
    run(&mut yamux).await;
    let lengths: Vec<_> = writes.lock().unwrap().iter().map(Vec::len).collect();
    assert_eq!(lengths, [12, 12, 16_384, 12, 3616, 12]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_has_one_last_frame_after_its_data() {
    for (we_close, peer_finishes, last_flags) in
        [(false, false, RST), (false, true, FIN), (true, false, FIN), (true, true, FIN)]
    {
        let (mut yamux, mut peer) = connect();
        let mut stream = open(&mut yamux).await;
        if peer_finishes {
            peer.send(&[bare(WINDOW_UPDATE, FIN, 1, 0)]).await;
            run(&mut yamux).await;
        }
        stream.write_all(b"hi").await.unwrap();
        if we_close {
            stream.close().await.unwrap();
        }
        drop(stream);
        run(&mut yamux).await;
        assert_eq!(peer.receive().await, [data(1, SYN, b"hi"), data(1, last_flags, b"")]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_stream_reads_as_end_of_file_and_has_no_last_frame() {
    let (mut yamux, mut peer) = connect();
    peer.send(&[syn(2), reset(2, 0x1003)]).await;
    let mut stream = run(&mut yamux).await.unwrap();
    run(&mut yamux).await;
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    drop(stream);
    run(&mut yamux).await;
    assert_eq!(peer.receive().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_fin_lacks_the_syn_which_comes_later() {
    let (mut yamux, mut peer) = connect();
    let mut stream = open(&mut yamux).await;
    stream.close().await.unwrap();
    peer.send(&[data(1, 0, &[0; WINDOW])]).await;
    run(&mut yamux).await;
    stream.read_exact(&mut vec![0; WINDOW]).await.unwrap();
    at_once(stream.read(&mut [0])).await;
    run(&mut yamux).await;
    let update = bare(WINDOW_UPDATE, SYN, 1, WINDOW as u32);
    assert_eq!(peer.receive().await, [data(1, FIN, b""), update]);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_finished_stream_wakes_the_connection() {
    let (mut yamux, _peer) = connect();
    let mut stream = open(&mut yamux).await;
    stream.close().await.unwrap();
    let (polls, counted) = tokio::sync::watch::channel(0);
    tokio::spawn(poll_fn(move |cx| {
        polls.send_modify(|count| *count += 1);
        yamux.poll_next_inbound(cx)
    }));
    idle().await;
    let before = *counted.borrow();
    drop(stream);
    idle().await;
    assert!(*counted.borrow() > before);
}

#[tokio::test(start_paused = true)]
async fn a_frame_is_handled_before_the_next_is_read() {
    let (mut yamux, mut peer) = connect();
    peer.send(&[syn(2), data(2, 0, b"later")]).await;
    let mut stream = run(&mut yamux).await.unwrap();
    assert!(at_once(stream.read(&mut [0])).await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_frame_that_needs_an_answer_stops_reading_until_the_answer_is_written() {
    for (frame, answer) in [(pong(77), go_away(1)), (ping(77), pong(77))] {
        // Too narrow for yamux's own first ping.
        let (near, far) = pipe(6);
        let (mut yamux, mut peer) = (client(near), RawPeer(far));
        let frames = [frame];
        tokio::join!(peer.send(&frames), run(&mut yamux));
        peer.0.write_all(&[0; 6]).await.unwrap();
        run(&mut yamux).await;
        assert!(at_once(peer.0.write(&[0])).await.is_none(), "yamux read on");
        assert_eq!(tokio::join!(peer.receive(), run(&mut yamux)).0, [answer]);
    }
}

#[tokio::test(start_paused = true)]
async fn unread_data_outlives_a_dropped_connection() {
    let (mut yamux, mut peer) = connect();
    peer.send(&[data(2, SYN, b"kept")]).await;
    let mut stream = run(&mut yamux).await.unwrap();
    drop(yamux);
    assert_eq!(read_all(&mut stream).await.0, b"kept");
}

#[tokio::test(start_paused = true)]
async fn opening_waits_at_256_unanswered_streams_and_a_fin_is_an_answer() {
    let (mut yamux, mut peer) = connect();
    let mut held = Vec::new();
    for _ in 0..256 {
        held.push(open(&mut yamux).await);
    }
    let cx = &mut Context::from_waker(Waker::noop());
    assert!(yamux.poll_new_outbound(cx).is_pending());
    peer.send(&[bare(WINDOW_UPDATE, FIN, 1, 0)]).await;
    run(&mut yamux).await;
    assert!(matches!(yamux.poll_new_outbound(cx), Poll::Ready(Ok(_))));
}

/// The coalescer hands yamux bytes that were read already, only so that it grants their credit.
#[tokio::test(start_paused = true)]
async fn credit_follows_what_is_read_from_the_stream() {
    let (mut yamux, mut peer) = connect();
    peer.send(&[data(2, SYN, &pattern(WINDOW))]).await;
    let mut stream = run(&mut yamux).await.unwrap();
    run(&mut yamux).await;
    assert_eq!(peer.receive().await, []);
    stream.read_exact(&mut vec![0; WINDOW]).await.unwrap();
    assert!(at_once(stream.read(&mut [0])).await.is_none());
    run(&mut yamux).await;
    assert_eq!(peer.receive().await, [bare(WINDOW_UPDATE, ACK, 2, WINDOW as u32)]);
}
