//! The ends that come and go, and check what is echoed.

use std::{future::poll_fn, pin::pin, sync::LazyLock, task::Poll, thread, time::Duration};

use closecode::{Connection, ResetCode, ResetInfo};
use futures::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, future::join_all, io, try_join};
use rand::{RngExt, SeedableRng};
use tokio::{
    runtime,
    sync::oneshot,
    time::{Instant, sleep},
};

use crate::{
    Rng,
    ending::{end, within_polls},
    tally::{Count, Tally},
    transports::{Dialer, Link},
};

/// Only a call that hangs is not woken for this long. A slow one may take longer in all.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Above yamux's first window.
const LONGEST_TRANSFER: usize = 400_000;

/// Each transfer is a different part of this.
pub(crate) static CONTENT: LazyLock<Vec<u8>> =
    LazyLock::new(|| Rng::seed_from_u64(0).random_iter().take(2 * LONGEST_TRANSFER).collect());

pub(crate) async fn call_until(end: Instant, dialer: &Dialer, mut rng: Rng, tally: &Tally) {
    // On a busy machine, a short run may need longer for its first whole transfer.
    while Instant::now() < if tally.has_transferred() { end } else { end + LONGEST_WAIT } {
        let (fate, polls) = (rng.random_range(0..8), rng.random_range(1..16));
        let rng = Rng::from_rng(&mut rng);
        let call = async {
            match fate {
                0 => tally.add(Count::Killed, call_and_die(dialer, rng, polls).await.into()),
                1 | 2 => {
                    let done = within_polls(polls, call(dialer, rng, tally)).await;
                    tally.add(Count::Cancelled, done.is_none().into());
                }
                _ => call(dialer, rng, tally).await,
            }
        };
        tally.add(Count::Calls, 1);
        assert!(keeps_moving(call).await, "a call on {:?} hangs", dialer.transport);
    }
}

async fn keeps_moving(work: impl Future<Output = ()>) -> bool {
    let (mut work, mut time_limit) = (pin!(work), pin!(sleep(LONGEST_WAIT)));
    poll_fn(|cx| {
        if time_limit.is_elapsed() {
            return Poll::Ready(false);
        }
        time_limit.as_mut().reset(Instant::now() + LONGEST_WAIT);
        let _ = time_limit.as_mut().poll(cx);
        work.as_mut().poll(cx).map(|()| true)
    })
    .await
}

/// Calls from a runtime that then stops dead, like a process that is killed: none of its tasks
/// sends another byte. Returns whether the call was still going on.
async fn call_and_die(dialer: &Dialer, rng: Rng, polls: u32) -> bool {
    let (transport, address) = (dialer.transport, dialer.address);
    let (dead, death) = oneshot::channel();
    thread::spawn(move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let done = runtime.block_on(async {
            let dialer = Dialer::new(transport, address);
            within_polls(polls, call(&dialer, rng, &Tally::default())).await
        });
        drop(runtime);
        dead.send(done.is_none())
    });
    death.await.unwrap()
}

async fn call(dialer: &Dialer, mut rng: Rng, tally: &Tally) {
    // A busy machine can run a handshake into its timeout.
    let Ok(Link { connection, bytes }) = dialer.connect().await else {
        return tally.add(Count::Unconnected, 1);
    };
    match bytes {
        // SRT has no half-close, and an end that has sent nothing leaves with end-of-file.
        Some(bytes) => drop(transfer(bytes, content(&mut rng), false, tally).await),
        None => {
            let count = rng.random_range(0..6);
            join_all((0..count).map(|_| use_stream(&*connection, Rng::from_rng(&mut rng), tally)))
                .await;
        }
    }
    end(&*connection, &mut rng, tally).await;
}

fn content(rng: &mut Rng) -> &'static [u8] {
    let longest = if rng.random_ratio(1, 8) { LONGEST_TRANSFER } else { 5000 };
    &CONTENT[rng.random_range(0..LONGEST_TRANSFER)..][..rng.random_range(1..=longest)]
}

async fn use_stream(connection: &dyn Connection, mut rng: Rng, tally: &Tally) {
    let Ok(mut stream) = connection.open_stream().await else { return };
    let polls = if rng.random_ratio(1, 4) { rng.random_range(1..5) } else { u32::MAX };
    match within_polls(polls, transfer(&mut stream, content(&mut rng), true, tally)).await {
        Some(Err(error)) => tally.add(Count::ResetsRead, ResetInfo::find(&error).is_some().into()),
        None if rng.random() => stream.reset(ResetCode::new(rng.random_range(128..=255))).unwrap(),
        _ => {}
    }
}

/// The echo must be a prefix of `content`, and with `has_fin`, all of it if it ends cleanly.
async fn transfer(
    stream: impl AsyncRead + AsyncWrite,
    content: &[u8],
    has_fin: bool,
    tally: &Tally,
) -> io::Result<()> {
    let (mut reader, mut writer) = stream.split();
    let write = async {
        writer.write_all(content).await?;
        if has_fin { writer.close().await } else { writer.flush().await }
    };
    let read = async {
        let (mut expected, mut buffer) = (content, vec![0; 16 << 10]);
        while has_fin || !expected.is_empty() {
            let count = reader.read(&mut buffer).await?;
            if count == 0 {
                assert!(!has_fin || expected.is_empty(), "end-of-file came early");
                break;
            }
            expected = expected.strip_prefix(&buffer[..count]).expect("the echo differs");
            tally.add(Count::CheckedBytes, count);
        }
        if expected.is_empty() {
            tally.add(Count::WholeTransfers, 1);
        }
        Ok(())
    };
    try_join!(write, read).map(drop)
}
