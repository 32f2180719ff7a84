//! Running a pipe.
//!
//! The source and the sink run side by side on one task, with a short queue between them, so that
//! each can connect and reconnect by itself. Whichever stops first gives the [`Ending`].

use std::{
    convert::Infallible,
    future::pending,
    pin::pin,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use futures::future::OptionFuture;
use tokio::{
    join, select,
    sync::{mpsc, oneshot},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Ending, Event, Monitor, PipeBuilder, Report, Sink, Source, address::Address, blocks::Blocks,
    monitor::State, sink::Writer, source::Reader, srt::SrtSide,
};

/// The chunks that may wait between source and sink. The sockets have the real buffers.
const QUEUED_MESSAGES: usize = 64;
/// More would leave the processor's cache before they are written.
const QUEUED_BLOCKS: usize = 2;
/// Far more than can wait at once, since each part of the pipe waits until its events are handled.
const QUEUED_EVENTS: usize = 1024;
/// How long the sink gets for them after a stop.
const DRAIN_GRACE: Duration = Duration::from_secs(1);

/// A source and a sink that are ready to run.
#[derive(Debug)]
pub struct Pipe {
    pub(crate) source: Address,
    pub(crate) sink: Address,
    pub(crate) reconnect: bool,
    pub(crate) rate: Option<u64>,
    pub(crate) monitor: Monitor,
}

impl Pipe {
    /// Starts the settings of a pipe from `source` to `sink`.
    pub fn builder(source: Source, sink: Sink) -> PipeBuilder {
        PipeBuilder::new(source, sink)
    }

    /// A handle to its counters and connections.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Carries data until either side ends or `stop` completes, and then tells the SRT peers why.
    ///
    /// After `stop`, the sink gets 1 s for what is queued, and a live connection its latency and 1 s
    /// more to deliver it. Dropping the future instead drops the
    /// [connections](srt_socket::Connection#ending) without a close.
    ///
    /// Either way, an open, read or write that waits on a file or a standard stream is left to a thread of
    /// its own, which holds up neither the runtime's shutdown nor the program's exit. What such a read
    /// gets is discarded.
    ///
    /// No event is lost: they are handled one at a time and in order, and the run ends only when the
    /// last future that `on_event` returned has. The part of the pipe that has an event waits until it
    /// is handled, so a slow handler can hold up data.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub async fn run<F: Future<Output = ()>>(
        self,
        stop: impl Future<Output = ()>,
        mut on_event: impl FnMut(Event) -> F,
    ) -> Report {
        let (events, mut queued) = mpsc::channel::<QueuedEvent>(QUEUED_EVENTS);
        // Apart from the source and the sink, so that stopping either does not cancel a handler.
        let handle_events = async {
            while let Some((event, _handled)) = queued.recv().await {
                on_event(event).await;
            }
        };
        join!(self.run_until(stop, events), handle_events).0
    }

    async fn run_until(
        self,
        stop: impl Future<Output = ()>,
        events: mpsc::Sender<QueuedEvent>,
    ) -> Report {
        let shared = Shared {
            events,
            state: &self.monitor.0,
            blocks: Blocks::default(),
            reconnect: self.reconnect,
            is_live: self.source.is_live(),
            is_transfer: self.source.is_reliable()
                || self.sink.is_reliable()
                || (self.source.regular_file().is_some() && !self.reconnect),
            stop: CancellationToken::new(),
            source_ready: CancellationToken::new(),
            abandoned: CancellationToken::new(),
        };
        let pass_on_stop = async {
            stop.await;
            shared.stop.cancel();
            pending::<Infallible>().await
        };
        let ending = select! {
            biased;
            never = pass_on_stop => match never {},
            ending = shared.run(&self) => ending,
        };
        let bytes = shared.state.bytes.load(Relaxed);
        let is_unfinished = shared.is_transfer && !ending.is_complete();
        Report {
            is_ok: ending.is_orderly() && !is_unfinished,
            is_cut_off: is_unfinished && bytes > 0,
            bytes,
            packets_dropped: shared.state.packets_dropped.load(Relaxed),
            ending,
        }
    }
}

/// Data on its way from the source to the sink.
pub(crate) struct Chunk {
    pub(crate) data: Vec<u8>,
    /// Whether it is a datagram or message, whose bounds are to be kept.
    pub(crate) is_message: bool,
    /// Its play time at a live SRT source.
    pub(crate) time: Option<Instant>,
}

/// The sender is dropped once the event is handled.
type QueuedEvent = (Event, oneshot::Sender<()>);

/// What the source and the sink of a running pipe share.
pub(crate) struct Shared<'a> {
    events: mpsc::Sender<QueuedEvent>,
    pub(crate) state: &'a State,
    pub(crate) blocks: Blocks,
    pub(crate) reconnect: bool,
    /// Whether the source runs at its own pace, so that what the sink misses is gone.
    pub(crate) is_live: bool,
    /// Whether anything short of all the data is a failure.
    is_transfer: bool,
    /// Cancelled once the user has asked the pipe to stop.
    pub(crate) stop: CancellationToken,
    /// Cancelled once the source is open or connected.
    pub(crate) source_ready: CancellationToken,
    /// Cancelled once the source has stopped, and left nothing that is worth waiting for a peer.
    pub(crate) abandoned: CancellationToken,
}

impl Shared<'_> {
    /// Queues `event` at once. The future only waits until it is handled.
    pub(crate) fn emit(&self, event: Event) -> impl Future<Output = ()> + use<> {
        let (handled, wait) = oneshot::channel();
        let refused = self.events.try_send((event, handled)).err();
        let overflow = refused.map(|error| (self.events.clone(), error.into_inner()));
        async move {
            if let Some((events, event)) = overflow {
                let _ = events.send(event).await;
            }
            let _ = wait.await;
        }
    }

    async fn run(&self, pipe: &Pipe) -> Ending {
        let open = async {
            let source = Reader::open(self, &pipe.source).await?;
            Ok((source, Writer::open(self, &pipe.sink, pipe.rate).await?))
        };
        let (source, sink) = match self.stop.run_until_cancelled(open).await {
            Some(Ok(opened)) => opened,
            Some(Err(ending)) => return ending,
            None => return Ending::Stopped,
        };
        self.state.is_open.store(true, Relaxed);
        let carry_and_close = async {
            let ending = self.carry(&source, &sink).await;
            let close_source = OptionFuture::from(source.srt().map(|it| it.close(ending.notice())));
            let close_sink = OptionFuture::from(sink.srt().map(|it| it.close(ending.notice())));
            match join!(close_source, close_sink).1 {
                _ if !ending.is_complete() => ending,
                Some(Err(peers_reason @ Ending::Srt { .. })) => peers_reason,
                Some(Err(undelivered)) if self.is_transfer => undelivered,
                _ => ending,
            }
        };
        let watch = async {
            let watch_source = OptionFuture::from(source.srt().map(SrtSide::watch));
            join!(watch_source, OptionFuture::from(sink.srt().map(SrtSide::watch)));
            pending::<Infallible>().await
        };
        select! {
            ending = carry_and_close => ending,
            never = watch => match never {},
        }
    }

    /// Returns when the source has stopped and the sink has taken what was left, or when the sink has
    /// stopped.
    async fn carry(&self, source: &Reader<'_>, sink: &Writer<'_>) -> Ending {
        let (queue, queued) =
            mpsc::channel(if self.is_live { QUEUED_MESSAGES } else { QUEUED_BLOCKS });
        let mut writing = pin!(sink.write_all(queued));
        let ending = select! {
            biased;
            () = self.stop.cancelled() => Ending::Stopped,
            ending = source.read_all(queue) => ending,
            Err(ending) = &mut writing => return ending,
        };
        if self.is_live || !ending.is_complete() {
            self.abandoned.cancel();
        }
        let drain_deadline = async {
            self.stop.cancelled().await;
            self.abandoned.cancel();
            sleep(DRAIN_GRACE).await;
        };
        let written = select! {
            biased;
            () = drain_deadline => Ok(()),
            written = writing => written,
        };
        match written {
            _ if !ending.is_complete() => ending,
            Err(failed) => failed,
            Ok(()) if self.stop.is_cancelled() => Ending::Stopped,
            Ok(()) => ending,
        }
    }
}
