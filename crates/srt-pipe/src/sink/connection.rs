//! Writing an SRT sink that has one connection at a time.

use std::{future::pending, io, time::Duration};

use closecode::Error;
use srt_socket::{CloseNotice, Connection, Mode};
use tokio::{
    io::AsyncWriteExt,
    select,
    time::{sleep, timeout},
};

use super::{Pacer, discard_input, parts};
use crate::{
    DropCause, Ending, TRANSMISSION_INTERRUPTED,
    shared::Shared,
    srt::SrtSide,
    transport_stream::{Parts, Splitter},
};

/// How long live data waits for a connection. After that it is dropped, so that a peer which comes
/// later starts with the present.
const LIVE_BACKLOG: Duration = Duration::from_millis(100);
/// A delivery that gains nothing in one such period is left to the close, which has `linger` for a limit.
const STALLED: Duration = Duration::from_secs(5);
/// How long the receiver of an empty transfer has to say that it cannot create its output.
const EMPTY_TRANSFER_WAIT: Duration = Duration::from_secs(1);

pub(super) async fn write_all(shared: &Shared<'_>, srt: &SrtSide<'_>) -> Result<(), Ending> {
    let mut previous = None;
    loop {
        let peer = select! {
            biased;
            peer = srt.connect(previous) => peer?,
            () = while_unconnected(shared, srt) => return Ok(()),
        };
        let is_done = select! {
            biased;
            is_done = deliver(shared, peer.srt()) => is_done?,
            never = discard_input(peer.srt()) => match never {},
            never = srt.attend(&peer) => match never {},
        };
        if is_done {
            return Ok(());
        }
        // Otherwise the pipe ends here, and its ending says why.
        if shared.settings.reconnect.is_some() {
            shared.queue.drop_taken(DropCause::Unconnected);
        }
        previous = Some(Error::Closed(srt.finish(&peer).await));
    }
}

/// Returns if there is no more reason to wait for a connection.
async fn while_unconnected(shared: &Shared<'_>, srt: &SrtSide<'_>) {
    if shared.is_live {
        sleep(LIVE_BACKLOG).await;
        while shared.queue.has_more().await {
            // What comes while a new connection is being announced is for that connection.
            if srt.is_connected() {
                return pending().await;
            }
            shared.queue.drop_all(DropCause::Unconnected);
        }
    }
    shared.abandoned.cancelled().await;
}

/// Returns whether the data ended before the connection did.
async fn deliver(shared: &Shared<'_>, srt: &Connection) -> Result<bool, Ending> {
    let sent = select! {
        biased;
        sent = send_all(shared, srt) => sent,
        _ = srt.closed() => return Ok(false),
    };
    if sent.is_ok() {
        shared.abandoned.run_until_cancelled(acknowledged(srt)).await;
        // With no data, there is no ACK for it to hold back.
        if shared.is_transfer && shared.state.counters().bytes == 0 {
            shared.abandoned.run_until_cancelled(timeout(EMPTY_TRANSFER_WAIT, srt.closed())).await;
        }
    }
    match (sent, srt.close_record()) {
        (sent, Some(_)) => Ok(sent.is_ok() && srt.stats().send_buffer_bytes == 0),
        (Ok(()), None) => Ok(true),
        (Err(_), None) if shared.settings.reconnect.is_some() => {
            srt.abort(CloseNotice::user(TRANSMISSION_INTERRUPTED));
            Ok(false)
        }
        (Err(error), None) => Err(Ending::of_sending(error)),
    }
}

async fn send_all(shared: &Shared<'_>, mut srt: &Connection) -> io::Result<()> {
    let (mut pacer, mut splitter) = (Pacer::new(shared.settings.rate), Splitter::default());
    let (mode, limit) = (srt.mode(), srt.max_message_len());
    // To wait for room would only make the rest of a live stream late.
    let may_wait = shared.queue.source_waits() || mode != Mode::Live;
    while let Some(chunk) = shared.queue.pop().await {
        let (options, mut failed) = (chunk.send_options(), 0);
        let parts = match mode {
            Mode::Stream => Parts::of_bytes(&chunk.data, pacer.step()),
            _ => parts(shared, &mut splitter, &chunk, limit),
        };
        for part in parts {
            pacer.wait(part.len()).await;
            let sent = match mode {
                Mode::Stream => srt.write_all(part).await,
                _ if may_wait => srt.send_with(part, options).await,
                _ => srt.try_send_with(part, options),
            };
            match sent {
                Ok(()) => shared.state.count_bytes(part.len()),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => failed += 1,
                Err(error) => return Err(error),
            }
        }
        shared.settle(chunk, DropCause::SendBufferFull, failed);
    }
    if let Some(rest) = splitter.flush() {
        srt.send(rest).await?;
        shared.state.count_bytes(rest.len());
    }
    Ok(())
}

/// Waits for the peer to acknowledge what was written. A close would too, but it fixes its reason at the
/// start, and a stop or the peer's own reason could no longer be told.
async fn acknowledged(srt: &Connection) {
    loop {
        let left = srt.stats().send_buffer_bytes;
        let is_over = timeout(STALLED, srt.acknowledged()).await.is_ok();
        if is_over || srt.stats().send_buffer_bytes >= left {
            return;
        }
    }
}
