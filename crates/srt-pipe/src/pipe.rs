//! Running a pipe.
//!
//! The source and the sink run side by side on one task, with a queue between them, so that
//! each can connect and reconnect by itself. Whichever stops first gives the [`Ending`].

use std::{
    convert::Infallible, future::pending, io, pin::pin, sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use futures::future::OptionFuture;
use tokio::{join, select, sync::mpsc, time::sleep};

use crate::{
    DropCause, Ending, Event, Monitor, PipeBuilder, Report, Side, Sink, Source,
    address::Address,
    builder::Settings,
    shared::{QueuedEvent, Shared},
    sink::Writer,
    source::Reader,
    srt::SrtSide,
    warning,
};

/// A handler may fall this far behind before a new connection has to wait for it.
const QUEUED_EVENTS: usize = 1024;
/// How long the sink gets for what is queued after a stop.
const DRAIN_GRACE: Duration = Duration::from_secs(1);
const DROP_CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// A source and a sink that are ready to run.
#[derive(Debug)]
pub struct Pipe {
    pub(crate) source: Address,
    pub(crate) sink: Address,
    pub(crate) settings: Settings,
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
    /// last future that `on_event` returned has. A slow handler holds up no data, until 1,024 events
    /// wait for it.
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
        let Self { source, sink, settings, monitor: Monitor(state) } = &self;
        let shared = Shared::new(source, sink, settings, state, events);
        let pass_on_stop = async {
            stop.await;
            shared.stop.cancel();
            pending::<Infallible>().await
        };
        let ending = select! {
            biased;
            never = pass_on_stop => match never {},
            ending = shared.run(source, sink) => ending,
        };
        let progress = state.progress();
        let is_unfinished = shared.is_transfer && !ending.is_complete();
        Report {
            is_ok: ending.is_orderly() && !is_unfinished,
            is_cut_off: is_unfinished && progress.bytes > 0,
            progress,
            ending,
        }
    }
}

impl Shared<'_> {
    async fn run(&self, source: &Address, sink: &Address) -> Ending {
        let open = async {
            let source = Reader::open(self, source).await?;
            Ok((source, Writer::open(self, sink).await?))
        };
        let (source, sink) = match self.stop.run_until_cancelled(open).await {
            Some(Ok(opened)) => opened,
            Some(Err(ending)) => return ending,
            None => return Ending::Stopped,
        };
        self.state.is_open.store(true, Relaxed);
        let warn_of_drops = async {
            loop {
                sleep(DROP_CHECK_INTERVAL).await;
                self.warn_of_drops(&source);
            }
        };
        let watch = async {
            let watch_source = OptionFuture::from(source.srt().map(SrtSide::watch));
            let watch_sink = OptionFuture::from(sink.srt().map(SrtSide::watch));
            join!(watch_source, watch_sink, warn_of_drops).2
        };
        let ending = select! {
            ending = async { self.close(&source, &sink, self.carry(&source, &sink).await).await } => ending,
            never = watch => never,
        };
        self.count_the_rest(&source, &sink);
        let missed = self.state.totals().drops[DropCause::OutputBlocked];
        if self.is_transfer && ending.is_complete() && missed > 0 {
            let error = io::Error::other(format!("the sink was too slow for {missed} packets"));
            return Ending::Failed { side: Side::Sink, error };
        }
        ending
    }

    fn warn_of_drops(&self, source: &Reader<'_>) {
        source.update_drops();
        warning::of_counters(&self.state.totals()).for_each(|warning| self.warn(warning));
    }

    /// Gives the last warnings, and then counts what is left of a live stream, which calls for none.
    fn count_the_rest(&self, source: &Reader<'_>, sink: &Writer<'_>) {
        self.warn_of_drops(source);
        if !self.is_live {
            return;
        }
        if matches!(sink, Writer::File(_) | Writer::Stdout) {
            warning::of_recording(&self.state.totals()).into_iter().for_each(|it| self.warn(it));
        }
        let cause = sink.srt().map_or(DropCause::OutputBlocked, |_| DropCause::Unconnected);
        self.queue.drop_all(cause);
        self.queue.drop_taken(cause);
    }

    /// Returns when the source has stopped and the sink has taken what was left, or when the sink has
    /// stopped.
    async fn carry(&self, source: &Reader<'_>, sink: &Writer<'_>) -> Ending {
        let mut writing = pin!(sink.write_all(self));
        let ending = select! {
            biased;
            () = self.stop.cancelled() => Ending::Stopped,
            ending = source.read_all() => ending,
            Err(ending) = &mut writing => return ending,
        };
        self.queue.close();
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

    /// Tells the SRT peers of `ending`, and returns what it has become once they have answered.
    async fn close(&self, source: &Reader<'_>, sink: &Writer<'_>, ending: Ending) -> Ending {
        let close_source = OptionFuture::from(source.srt().map(|it| it.close(&ending)));
        let close_sink = OptionFuture::from(sink.srt().map(|it| it.close(&ending)));
        match join!(close_source, close_sink).1 {
            _ if !ending.is_complete() => ending,
            Some(Err(peers_reason @ Ending::Srt { .. })) => peers_reason,
            Some(Err(undelivered)) if self.is_transfer => undelivered,
            _ => ending,
        }
    }
}
