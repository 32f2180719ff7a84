//! The other end is the `yamux` crate as published, which knows no codes.

use std::task::Poll;

use closecode::{CloseCode, Connection as _, Origin, ResetCode, WideCode};
use closecode_yamux::{Config, Connection, Role};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, future::poll_fn};
use tokio::{join, sync::mpsc, task::JoinHandle};

use crate::support::*;

const ROLES: [Role; 2] = [Role::Client, Role::Server];

struct Stock {
    outbound: yamux::Stream,
    inbound: mpsc::Receiver<yamux::Stream>,
    /// Closes the connection once `inbound` is dropped.
    task: JoinHandle<yamux::Result<()>>,
}

async fn connect(our_role: Role) -> (Connection, Stock) {
    let (near, far) = pipe(4096);
    let mode = if our_role == Role::Client { yamux::Mode::Server } else { yamux::Mode::Client };
    let mut yamux = yamux::Connection::new(far, yamux::Config::default(), mode);
    let outbound = poll_fn(|cx| yamux.poll_new_outbound(cx)).await.unwrap();
    let (sender, inbound) = mpsc::channel(8);
    let task = tokio::spawn(async move {
        let serve = poll_fn(|cx| {
            while let Some(stream) = std::task::ready!(yamux.poll_next_inbound(cx)) {
                sender.try_send(stream?).unwrap();
            }
            Poll::Ready(Ok(()))
        });
        tokio::select! {
            ended = serve => ended,
            () = sender.closed() => poll_fn(|cx| yamux.poll_close(cx)).await,
        }
    });
    (Connection::new(near, our_role, Config::default()), Stock { outbound, inbound, task })
}

/// Sends several windows of data while it receives the same.
async fn exchange(stream: impl AsyncRead + AsyncWrite + Unpin) {
    let sent = pattern(4 * WINDOW);
    let (mut reader, mut writer) = stream.split();
    let write = async {
        writer.write_all(&sent).await.unwrap();
        writer.close().await.unwrap();
    };
    let ((received, end), ()) = join!(read_all(&mut reader), write);
    assert!(end.is_ok() && received == sent);
}

#[tokio::test(start_paused = true)]
async fn data_crosses_both_ways_in_both_roles() {
    for role in ROLES {
        let (ours, mut stock) = connect(role).await;
        join!(
            exchange(stock.outbound),
            async { exchange(accept(&ours).await).await },
            exchange(ours.open_stream().await.unwrap()),
            async { exchange(stock.inbound.recv().await.unwrap()).await },
        );
        assert_eq!(ours.close_info(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn coded_closes_and_notes_are_ordinary_closes_to_it() {
    for role in ROLES {
        for (code, message) in
            [(CloseCode::CLOSE, ""), (CloseCode::GATED, ""), (CloseCode::SHUTDOWN, "upgrading")]
        {
            let (ours, mut stock) = connect(role).await;
            let mut stream = open_with(&ours, &pattern(WINDOW)).await;
            stream.close().await.unwrap();
            now(ours.close(code, message)).await.unwrap();

            stock.task.await.unwrap().unwrap();
            let (data, end) = read_all(&mut stock.inbound.recv().await.unwrap()).await;
            assert!(end.is_ok() && data == pattern(WINDOW));
            assert!(stock.inbound.recv().await.is_none(), "the note opened a stream");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn coded_resets_cost_it_only_that_stream() {
    for role in ROLES {
        let (ours, mut stock) = connect(role).await;
        open_with(&ours, b"cut").await.reset(ResetCode::GATED).unwrap();
        ours.open_stream().await.unwrap().reset_wide(WideCode::new(u32::MAX).unwrap()).unwrap();
        for sent in [&b"cut"[..], b""] {
            let mut stream = stock.inbound.recv().await.unwrap();
            assert_eq!(read_all(&mut stream).await.0, sent);
            assert!(stream.write(b"x").await.is_err());
        }
        join!(exchange(stock.outbound), async { exchange(accept(&ours).await).await });
    }
}

#[tokio::test(start_paused = true)]
async fn its_drop_is_a_reset_and_its_close_is_none() {
    for role in ROLES {
        let (ours, mut stock) = connect(role).await;
        stock.outbound.write_all(b"partial").await.unwrap();
        drop(stock.outbound);
        let (data, end) = read_all(&mut accept(&ours).await).await;
        assert_eq!((&*data, reset_in(end).code()), (&b"partial"[..], ResetCode::NONE));

        drop(stock.inbound);
        let reason = now(ours.closed()).await;
        assert_eq!((reason.by(), reason.code()), (Origin::Remote, CloseCode::NONE));
        assert_eq!(reason.raw(), Some(0));
    }
}
