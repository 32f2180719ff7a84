//! The command line of `pipe`.

use std::{ffi::OsString, fmt::Display, time::Duration};

use clap::ValueHint;
use srt_pipe::{BuildError, Pipe, PipeBuilder, Side, Sink, Source};
use srt_socket::Url;

use super::{same_file, stats, status};
use crate::{
    codes::{self, Codes},
    failure::Failure,
    logs::Verbosity,
    metrics,
    output::Output,
    values,
};

const AFTER_HELP: &str = "\
FROM and TO:
  srt://HOST:PORT?OPTIONS  calls; srt://:PORT listens; mode=rendezvous meets. It is live unless
                           transtype=file. Options have libsrt's or ffmpeg's names, latency in ms
  udp://HOST:PORT?OPTIONS  unicast, multicast or broadcast: adapter, source, ttl, iptos, mcloop,
                           pkt_size, rcvbuf, sndbuf, reuse, fifo_size
  udp://SOURCE@GROUP:PORT  as FROM, one sender of a multicast group
  rtp://HOST:PORT?OPTIONS  as FROM, like udp:// but without the RTP headers; also rtpheadersize
  PATH or file://PATH      a file, which is replaced only once the source is connected
  - or file://con          standard input or output

Bonding:
  A caller has grouptype=broadcast or grouptype=backup in FROM or TO, which is its first link, and
  --from-link or --to-link for each other. A link has its own adapter and, for backup, weight (the
  greatest is preferred). A listener has groupconnect=1, or further links as ports to listen on.

Everything is printed on standard error, and the last line says who ended it and why. Unlike
srt-live-transmit, it ends with its first connection unless it has --reconnect.

Examples:
  closecode pipe udp://239.1.1.1:5000 'srt://ingest.example:9000?latency=200' --reconnect
  closecode pipe 'srt://:9000?passphrase=correct-horse' - --stats 1s --stats-file log.csv | ffplay -
  closecode pipe encoder.fifo srt://:9000 --live --max-callers 20 --metrics 127.0.0.1:9464
  closecode pipe clip.ts srt://127.0.0.1:9000 --rate 6Mbps
  closecode pipe 'srt://:9000?transtype=file' backup.tar
  closecode pipe udp://:5000 'srt://ingest.example:9000?packetfilter=fec,cols:10,rows:5'
  closecode pipe udp://:5000 'srt://a.example:9000?grouptype=backup&weight=1' \\
      --to-link 'srt://b.example:9000?adapter=192.0.2.7'
  closecode pipe 'srt://:9000?groupconnect=1' udp://127.0.0.1:5000

Exit status: 0 if all was carried, or either side ended a live stream in good order; 1 if it was
refused, lost or cut off; 2 for bad usage.";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(crate) verbosity: Verbosity,

    #[command(flatten)]
    pub(crate) files: codes::Files,

    /// Where the data comes from
    #[arg(value_hint = ValueHint::FilePath)]
    from: OsString,

    /// Where it goes
    #[arg(value_hint = ValueHint::FilePath)]
    to: OsString,

    /// One more link of FROM's group: an srt:// address to call or to listen on; may be repeated
    #[arg(long, value_name = "URL")]
    from_link: Vec<String>,

    /// One more link of TO's group; may be repeated
    #[arg(long, value_name = "URL")]
    to_link: Vec<String>,

    /// Connect again when a live SRT connection ends or fails, unless its reason advises against it
    #[arg(long)]
    reconnect: bool,

    /// Never pause for longer than this before calling again [default: 30s]
    #[arg(long, value_name = "D", requires = "reconnect", value_parser = values::nonzero_duration)]
    max_pause: Option<Duration>,

    /// Call again after any refusal, as while a passphrase is being changed
    #[arg(long, requires = "reconnect")]
    keep_trying: bool,

    /// Send to this many callers at once, where TO is a live listener; none can slow another
    #[arg(long, value_name = "N", default_value_t = 1)]
    max_callers: usize,

    /// Let only callers with this stream id in at FROM; may be repeated
    #[arg(long, value_name = "ID")]
    from_streamid: Vec<OsString>,

    /// Let only callers with this stream id in at TO; may be repeated
    #[arg(long, value_name = "ID")]
    to_streamid: Vec<OsString>,

    /// Standard input or a FIFO is a live source: never hold it up, and drop what cannot be sent
    #[arg(long)]
    live: bool,

    /// Send no faster than this, such as 6Mbps or 800kbps; a file needs it to play as a live stream
    #[arg(long, value_name = "RATE", value_parser = values::bit_rate)]
    rate: Option<u64>,

    /// Add to the end of TO and of --stats-file, instead of replacing them
    #[arg(long)]
    pub(super) append: bool,

    /// When to show the rate, RTT, loss, drops and progress; auto is on a terminal
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub(super) status: status::When,

    #[command(flatten)]
    pub(super) stats: stats::Options,

    #[command(flatten)]
    pub(super) metrics: metrics::Options,
}

impl Args {
    /// The pipe, if the options fit FROM and TO, and those of its sides that are SRT.
    pub(crate) fn pipe(
        &self,
        codes: &Codes,
        output: &Output,
    ) -> Result<(Pipe, Vec<Side>), Failure> {
        let (from, to) = (self.from.to_string_lossy(), self.to.to_string_lossy());
        let source = Source::try_from(&*self.from).map_err(bad("address", &from))?;
        let sink = Sink::try_from(&*self.to).map_err(bad("address", &to));
        same_file::check_standard_error(&source, sink.as_ref().ok())?;
        let group = with_links(source.srt_url(), &self.from_link, "--from-link", "FROM")?;
        let source = group.map_or(source, Source::from);
        let sink = sink?;
        let group = with_links(sink.srt_url(), &self.to_link, "--to-link", "TO")?;
        let sink = group.map_or(sink, Sink::from);
        if let Some(path) = &self.stats.file {
            same_file::check_statistics(path, &source, &sink)?;
        }
        for path in &codes.paths {
            same_file::check_codes(path, &sink, self.stats.file.as_deref())?;
        }

        let sides =
            [source.srt_url().and(Some(Side::Source)), sink.srt_url().and(Some(Side::Sink))];
        let srt_sides: Vec<_> = sides.into_iter().flatten().collect();
        let pipe = self
            .settings(Pipe::builder(source, sink).with_codes(codes.registry.clone()))
            .build()
            .map_err(|error| in_terms_of_flags(error, &to))?;
        match self.stats.problem(!srt_sides.is_empty(), output) {
            Some(problem) => Err(Failure::usage(problem)),
            None => Ok((pipe, srt_sides)),
        }
    }

    fn settings(&self, builder: PipeBuilder) -> PipeBuilder {
        let mut builder = builder
            .with_reconnect(self.reconnect)
            .with_keep_trying(self.keep_trying)
            .with_max_callers(self.max_callers)
            .with_live_source(self.live)
            .with_append(self.append);
        builder = self.rate.into_iter().fold(builder, PipeBuilder::with_max_bits_per_second);
        builder = self.max_pause.into_iter().fold(builder, PipeBuilder::with_max_pause);
        for (side, ids) in [(Side::Source, &self.from_streamid), (Side::Sink, &self.to_streamid)] {
            for id in ids {
                builder = builder.with_allowed_stream_id(side, id.as_encoded_bytes());
            }
        }
        builder
    }
}

/// `first` with the further links that `flag` gave it, if there are any.
fn with_links(
    first: Option<&Url>,
    links: &[String],
    flag: &str,
    operand: &str,
) -> Result<Option<Url>, Failure> {
    if links.is_empty() {
        return Ok(None);
    }
    let not_srt = || Failure::usage(format!("{flag} needs an srt:// address as {operand}"));
    let first = first.cloned().ok_or_else(not_srt)?;
    links.iter().try_fold(first, |url, text| url.with_link(text).map_err(bad(flag, text))).map(Some)
}

/// The address's options are left out of the complaint, because they can hold secrets.
fn bad<E: Display>(what: &str, address: &str) -> impl FnOnce(E) -> Failure {
    let base = address.split(['?', '&']).next().unwrap_or_default();
    move |problem| Failure::usage(format!("bad {what} '{base}': {problem}"))
}

fn in_terms_of_flags(error: BuildError, to: &str) -> Failure {
    Failure::usage(match error {
        BuildError::ReconnectWithoutSrt => "--reconnect needs an srt:// address",
        BuildError::ReconnectNotLive => {
            "--reconnect needs live mode: a file transfer cannot be taken up where it stopped"
        }
        BuildError::RateWithLiveSource => "--rate does not fit a live source",
        BuildError::SourceNotLive => {
            "--live does not fit a regular file, which needs --rate, or a file transfer"
        }
        BuildError::NoCallers => "--max-callers must be at least 1",
        BuildError::NoLiveListener => "--max-callers needs an SRT listener in live mode as TO",
        BuildError::StreamIdsWithoutListener(Side::Source) => {
            "--from-streamid needs an SRT listener as FROM; a caller sends its id with streamid="
        }
        BuildError::StreamIdsWithoutListener(Side::Sink) => {
            "--to-streamid needs an SRT listener as TO; a caller sends its id with streamid="
        }
        BuildError::SameFile => "FROM and TO are the same file",
        BuildError::SinkIsDirectory => {
            return bad("address", to)("that is a directory; name the file to write");
        }
        other => return Failure::usage(other.to_string()),
    })
}
