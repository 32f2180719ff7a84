//! What the source and the sink of a running pipe share, and their way to its events.

use srt_socket::Mode;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    DropCause, Event, Warning,
    address::Address,
    blocks::Blocks,
    builder::Settings,
    monitor::State,
    queue::{Chunk, Queue},
    warning::Told,
};

/// The sender, if there is one, is dropped once the event is handled.
pub(crate) type QueuedEvent = (Event, Option<oneshot::Sender<()>>);

pub(crate) struct Shared<'a> {
    events: mpsc::Sender<QueuedEvent>,
    told: Told,
    pub(crate) state: &'a State,
    pub(crate) settings: &'a Settings,
    pub(crate) queue: Queue<'a>,
    pub(crate) blocks: Blocks,
    /// Whether the source runs at its own pace, so that what the sink misses is gone.
    pub(crate) is_live: bool,
    /// Whether the sink is UDP, or SRT in live mode.
    pub(crate) sink_is_live: bool,
    /// Whether the source is SRT in stream mode.
    pub(crate) source_is_byte_stream: bool,
    /// Whether anything short of all the data is a failure.
    pub(crate) is_transfer: bool,
    /// Cancelled once the user has asked the pipe to stop.
    pub(crate) stop: CancellationToken,
    /// Cancelled once the source is open or connected.
    pub(crate) source_ready: CancellationToken,
    /// Cancelled once an SRT source may acknowledge data, because the sink has a place for it.
    pub(crate) sink_ready: CancellationToken,
    /// Cancelled once the source has stopped, and left nothing that is worth waiting for a peer.
    pub(crate) abandoned: CancellationToken,
}

impl<'a> Shared<'a> {
    pub(crate) fn new(
        source: &Address,
        sink: &Address,
        settings: &'a Settings,
        state: &'a State,
        events: mpsc::Sender<QueuedEvent>,
    ) -> Self {
        let is_live = source.is_live() || settings.is_live;
        Self {
            events,
            told: Told::default(),
            state,
            settings,
            queue: Queue::new(state, source, settings),
            blocks: Blocks::default(),
            is_live,
            sink_is_live: sink.is_live(),
            source_is_byte_stream: source.srt_mode() == Some(Mode::Stream),
            is_transfer: source.is_reliable()
                || sink.is_reliable()
                || (source.regular_file().is_some() && settings.reconnect.is_none()),
            stop: CancellationToken::new(),
            source_ready: CancellationToken::new(),
            sink_ready: CancellationToken::new(),
            abandoned: CancellationToken::new(),
        }
    }

    /// Queues `event` at once. The future only waits if the queue was full.
    pub(crate) fn emit(&self, event: Event) -> impl Future<Output = ()> + use<> {
        self.queue_event((event, None))
    }

    /// For the events that peers can cause without limit: the future waits until it is handled, so
    /// that they never fill the queue.
    pub(crate) fn emit_and_wait(&self, event: Event) -> impl Future<Output = ()> + use<> {
        let (handled, wait) = oneshot::channel();
        let queued = self.queue_event((event, Some(handled)));
        async move {
            queued.await;
            let _ = wait.await;
        }
    }

    fn queue_event(&self, event: QueuedEvent) -> impl Future<Output = ()> + use<> {
        let refused = self.events.try_send(event).err();
        let overflow = refused.map(|error| (self.events.clone(), error.into_inner()));
        async move {
            if let Some((events, event)) = overflow {
                let _ = events.send(event).await;
            }
        }
    }

    /// Tells the first of each kind, and never waits. With no room for it, the next counts as the first.
    pub(crate) fn warn(&self, warning: Warning) {
        if let Ok(place) = self.events.try_reserve()
            && self.told.insert(&warning)
        {
            place.send((Event::Warning(warning), None));
        }
    }

    /// Counts a chunk that the sink is done with, of which `failed` parts were dropped.
    pub(crate) fn settle(&self, chunk: Chunk, cause: DropCause, failed: u64) {
        let dropped = failed.min(chunk.packets());
        self.state.count_written(chunk.packets() - dropped);
        if dropped > 0 {
            self.state.count_dropped(cause, dropped);
        }
        self.blocks.give_back(chunk.data);
    }
}
