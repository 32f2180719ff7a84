//! `closecode pipe`: the command line of `srt-pipe`, and what is printed of it.

mod args;
mod events;
mod links;
mod metrics;
mod report;
mod same_file;
mod stats;
mod status;
mod totals;

use std::{convert::Infallible, future::pending};

use srt_pipe::Side;
use tokio::{join, select};

pub(crate) use self::args::Args;
use self::{events::Printer, metrics::Metrics, report::Report, stats::Recorder};
use crate::{codes::Codes, failure::Failure, output::Output, shutdown};

pub(super) async fn run(args: Args, codes: &Codes, output: &Output) -> Result<(), Failure> {
    let (pipe, srt_sides) = args.pipe(codes, output)?;
    #[cfg(unix)]
    survive_file_size_limit();
    shutdown::supervise(output, async |shutdown| {
        let (monitor, recorder) =
            (pipe.monitor(), Recorder::open(&args.stats, args.append, output).await?);
        let printer = Printer { output, recorder: &recorder, codes: &codes.registry };
        let (metrics, registry) = Metrics::new(&monitor, &srt_sides, codes);
        if let Some(serving) = args.metrics.serve(registry).await? {
            output.event(&serving).await;
        }
        let on_event = |event| {
            metrics.count(&event);
            printer.print(event)
        };
        let watch = async {
            let status = status::show(&monitor, &srt_sides, args.status, output);
            join!(status, recorder.record(&monitor));
            pending::<Infallible>().await
        };
        let report = select! {
            report = pipe.run(shutdown.cancelled(), on_event) => report,
            never = watch => match never {},
        };
        Report::new(&report, recorder.finish().await).print(output).await
    })
    .await
}

/// With SIGXFSZ caught, a write past `ulimit -f` fails like any other, and does not kill the program.
#[cfg(unix)]
fn survive_file_size_limit() {
    use tokio::signal::unix::{SignalKind, signal};
    // tokio's handler stays for good.
    let _ = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()));
}

/// Scripts know the sink as the target.
fn side_name(side: Side) -> &'static str {
    if side == Side::Source { "source" } else { "target" }
}
