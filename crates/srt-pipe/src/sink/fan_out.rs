//! Writing an SRT listener that has several callers. Nothing here waits for any one of them.

use std::{
    convert::Infallible,
    io,
    sync::{Arc, Mutex},
};

use futures::{StreamExt, stream::FuturesUnordered};
use srt_socket::SendOptions;
use tokio::{select, sync::Notify};

use super::{Pacer, discard_input, parts};
use crate::{
    DropCause, Ending, lock,
    queue::Chunk,
    shared::Shared,
    srt::{Peer, SrtSide},
    transport_stream::{Parts, Splitter, USUAL_PAYLOAD, part_size},
};

struct Caller {
    peer: Arc<Peer>,
    max_message_len: usize,
    splitter: Splitter,
}

struct FanOut<'a> {
    shared: &'a Shared<'a>,
    srt: &'a SrtSide<'a>,
    callers: Mutex<Vec<Caller>>,
    joined: Notify,
}

pub(super) async fn write_all(shared: &Shared<'_>, srt: &SrtSide<'_>) -> Result<(), Ending> {
    let fan_out = FanOut { shared, srt, callers: Mutex::default(), joined: Notify::new() };
    select! {
        biased;
        Err(ending) = fan_out.accept_all() => Err(ending),
        () = fan_out.send_all() => Ok(()),
    }
}

impl FanOut<'_> {
    async fn accept_all(&self) -> Result<Infallible, Ending> {
        let (mut served, mut next) = (FuturesUnordered::new(), Box::pin(self.srt.connect(None)));
        loop {
            select! {
                biased;
                Some(()) = served.next() => {}
                peer = &mut next => {
                    served.push(self.serve(peer?));
                    next.set(self.srt.connect(None));
                }
            }
        }
    }

    async fn serve(&self, peer: Arc<Peer>) {
        let (max_message_len, splitter) = (peer.srt().max_message_len(), Splitter::default());
        lock(&self.callers).push(Caller { peer: peer.clone(), max_message_len, splitter });
        self.joined.notify_one();
        select! {
            _ = peer.srt().closed() => {}
            never = discard_input(peer.srt()) => match never {},
            never = self.srt.attend(&peer) => match never {},
        }
        lock(&self.callers).retain(|caller| !Arc::ptr_eq(&caller.peer, &peer));
        self.srt.finish(&peer).await;
    }

    async fn send_all(&self) {
        let (shared, mut pacer) = (self.shared, Pacer::new(self.shared.settings.rate));
        while let Some(chunk) = shared.queue.pop().await {
            let step = part_size(&chunk.data, pacer.step());
            let mut unsent = 0;
            for data in chunk.data.chunks(step) {
                if !shared.is_live && !self.wait_for_caller().await {
                    return;
                }
                pacer.wait(data.len()).await;
                if !self.send(&chunk, data) {
                    unsent += data.len().div_ceil(USUAL_PAYLOAD) as u64;
                }
            }
            shared.settle(chunk, DropCause::Unconnected, unsent);
        }
        for Caller { peer, splitter, .. } in &mut *lock(&self.callers) {
            if let Some(rest) = splitter.flush() {
                self.send_to(peer, rest, SendOptions::default());
            }
        }
    }

    /// Returns false if there is no more reason to wait for one.
    async fn wait_for_caller(&self) -> bool {
        while lock(&self.callers).is_empty() {
            if self.shared.abandoned.run_until_cancelled(self.joined.notified()).await.is_none() {
                return false;
            }
        }
        true
    }

    /// Sends `data`, which is `chunk`'s or a part of it. Returns false if there is nobody to send to.
    fn send(&self, chunk: &Chunk, data: &[u8]) -> bool {
        let (mut callers, options) = (lock(&self.callers), chunk.send_options());
        if callers.is_empty() {
            return false;
        }
        for Caller { peer, max_message_len, splitter } in &mut *callers {
            let parts = match chunk.is_message {
                true => parts(self.shared, splitter, chunk, *max_message_len),
                false => Parts::of_bytes(data, *max_message_len),
            };
            parts.for_each(|part| self.send_to(peer, part, options));
        }
        self.shared.state.count_bytes(data.len());
        true
    }

    /// Any other error is the connection's end, which [`serve`](Self::serve) reports.
    fn send_to(&self, peer: &Peer, part: &[u8], options: SendOptions) {
        let sent = peer.srt().try_send_with(part, options);
        if sent.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            self.shared.state.counters().drops[DropCause::SendBufferFull] += 1;
        }
    }
}
