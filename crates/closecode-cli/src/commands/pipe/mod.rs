//! `closecode pipe`

// A `source` and a `target` run side by side with a short queue between them, so that each can
// connect and reconnect by itself. Whichever stops first gives the `ending`, which decides what the
// SRT peers are told, the last line and the exit status.

mod args;
mod blocks;
mod ending;
mod leg;
mod links;
mod local;
mod place;
mod ports;
mod retry;
mod row;
mod side;
mod source;
mod stats;
mod status;
mod target;
mod transport_stream;
mod udp;

use std::{
    cell::Cell,
    convert::Infallible,
    future::pending,
    pin::pin,
    time::{Duration, Instant},
};

use tokio::{join, select, sync::mpsc, time::sleep};
use tokio_util::sync::CancellationToken;

pub(crate) use self::args::Args;
use self::{
    blocks::Blocks,
    ending::{Ending, Report},
    leg::Leg,
    source::Source,
    stats::Recorder,
    target::Target,
};
use crate::{failure::Failure, output::Output, shutdown};

/// The pieces that may wait between source and target. The sockets have the real buffers.
const QUEUED_MESSAGES: usize = 64;
/// More would leave the processor's cache before they are written.
const QUEUED_BLOCKS: usize = 2;
/// How long a target gets for them after Ctrl-C.
const DRAIN_GRACE: Duration = Duration::from_secs(1);

/// Data on its way from the source to the target.
struct Piece {
    data: Vec<u8>,
    /// Whether it is a datagram or message, whose bounds are to be kept.
    is_message: bool,
    /// When a live SRT source played it.
    time: Option<Instant>,
}

/// What the parts share. They all run on one task.
struct Pipe<'a> {
    output: &'a Output,
    recorder: Recorder,
    blocks: Blocks,
    reconnect: bool,
    /// Whether the source runs at its own pace, so that what the target misses is gone.
    is_live: bool,
    /// Whether anything short of all the data is a failure.
    is_transfer: bool,
    /// The size of a source file.
    total: Cell<Option<u64>>,
    /// Bytes that the target has taken.
    carried: Cell<u64>,
    /// Packets that live mode gave up on, over the connections that have ended.
    dropped: Cell<u64>,
    /// Cancelled once the source is open or connected.
    source_stands: CancellationToken,
    /// Cancelled once the source has stopped, and left nothing that is worth waiting for a peer.
    abandoned: CancellationToken,
}

pub(super) async fn run(args: Args, output: &Output) -> Result<(), Failure> {
    let (from, to) = args.places(output)?;
    shutdown::supervise(output, async |shutdown| {
        let pipe = Pipe {
            output,
            recorder: Recorder::open(&args.stats, output).await?,
            blocks: Blocks::default(),
            reconnect: args.reconnect,
            is_live: from.is_live(),
            is_transfer: from.is_reliable()
                || to.is_reliable()
                || (from.is_regular_file() && !args.reconnect),
            total: Cell::new(None),
            carried: Cell::new(0),
            dropped: Cell::new(0),
            source_stands: CancellationToken::new(),
            abandoned: CancellationToken::new(),
        };
        let opened = async {
            let source = Source::open(&pipe, &from).await?;
            Ok((source, Target::open(&pipe, &to, args.rate).await?))
        };
        let ending = match shutdown.run_until_cancelled(opened).await {
            Some(Ok((source, target))) => pipe.run(&source, &target, args.status, shutdown).await,
            Some(Err(ending)) => ending,
            None => Ending::Interrupted,
        };
        Report::new(&ending, &pipe).tell(output).await
    })
    .await
}

impl Pipe<'_> {
    async fn run(
        &self,
        source: &Source<'_>,
        target: &Target<'_>,
        status: status::When,
        shutdown: &CancellationToken,
    ) -> Ending {
        let legs: Vec<&Leg> = source.leg().into_iter().chain(target.leg()).collect();
        let carry_and_close = async {
            let ending = self.carry(source, target, shutdown).await;
            let close = async |leg: Option<&Leg<'_>>| match leg {
                Some(leg) => leg.close(ending.notice(), shutdown).await,
                None => Ok(()),
            };
            match join!(close(source.leg()), close(target.leg())) {
                _ if !ending.is_complete() => ending,
                (_, Err(peers_reason @ Ending::Srt(..))) => peers_reason,
                (_, Err(undelivered)) if self.is_transfer => undelivered,
                _ => ending,
            }
        };
        let watch = async {
            let attend = futures::future::join_all(legs.iter().map(|leg| leg.attend()));
            join!(attend, status::show(self, &legs, status), self.recorder.record(&legs));
            pending::<Infallible>().await
        };
        select! {
            ending = carry_and_close => ending,
            never = watch => match never {},
        }
    }

    /// Returns when the source has stopped and the target has taken what was left, or when the target
    /// has stopped.
    async fn carry(
        &self,
        source: &Source<'_>,
        target: &Target<'_>,
        shutdown: &CancellationToken,
    ) -> Ending {
        let (queue, queued) =
            mpsc::channel(if self.is_live { QUEUED_MESSAGES } else { QUEUED_BLOCKS });
        let mut writing = pin!(target.write_all(queued));
        let ending = select! {
            biased;
            () = shutdown.cancelled() => Ending::Interrupted,
            ending = source.read_all(queue) => ending,
            Err(ending) = &mut writing => return ending,
        };
        if self.is_live || !ending.is_complete() {
            self.abandoned.cancel();
        }
        let out_of_patience = async {
            shutdown.cancelled().await;
            self.abandoned.cancel();
            sleep(DRAIN_GRACE).await;
        };
        let written = select! {
            biased;
            () = out_of_patience => Ok(()),
            written = writing => written,
        };
        match written {
            _ if !ending.is_complete() => ending,
            Err(failed) => failed,
            Ok(()) if shutdown.is_cancelled() => Ending::Interrupted,
            Ok(()) => ending,
        }
    }
}
