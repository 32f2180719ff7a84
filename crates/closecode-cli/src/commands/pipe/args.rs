//! The command line of `pipe`.

use clap::ValueHint;

use super::{place::Place, side::Side, stats, status};
use crate::{failure::Failure, output::Output, values};

const AFTER_HELP: &str = "\
FROM and TO:
  srt://HOST:PORT?OPTIONS  calls; srt://:PORT listens; mode=rendezvous meets. It is live unless
                           transtype=file. Options have libsrt's or ffmpeg's names, latency in ms
  udp://HOST:PORT?OPTIONS  unicast or multicast: adapter, source, ttl, iptos, mcloop, pkt_size,
                           rcvbuf, sndbuf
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
    /// Where the data comes from
    #[arg(value_hint = ValueHint::FilePath)]
    from: String,

    /// Where it goes
    #[arg(value_hint = ValueHint::FilePath)]
    to: String,

    /// One more link of FROM's group: an srt:// address to call or to listen on; may be repeated
    #[arg(long, value_name = "URL")]
    from_link: Vec<String>,

    /// One more link of TO's group; may be repeated
    #[arg(long, value_name = "URL")]
    to_link: Vec<String>,

    /// Connect again when a live SRT connection ends or fails, unless its reason advises against it
    #[arg(long)]
    pub(super) reconnect: bool,

    /// Send no faster than this, such as 6Mbps or 800kbps; a file needs it to play as a live stream
    #[arg(long, value_name = "RATE", value_parser = values::bit_rate)]
    pub(super) rate: Option<f64>,

    /// When to show the rate, RTT, loss, drops and progress; auto is on a terminal
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub(super) status: status::When,

    #[command(flatten)]
    pub(super) stats: stats::Options,
}

impl Args {
    /// FROM and TO, if the options fit them.
    pub(crate) fn places(&self, output: &Output) -> Result<(Place, Place), Failure> {
        let from =
            Place::parse(&self.from, Side::Source)?.with_links(&self.from_link, Side::Source)?;
        let to = Place::parse_target(&self.to, &self.to_link, &from)?;
        let has_srt = from.srt_mode().or(to.srt_mode()).is_some();
        let problem = match () {
            () if self.reconnect && !has_srt => Some("--reconnect needs an srt:// address"),
            () if self.reconnect && (from.is_reliable() || to.is_reliable()) => Some(
                "--reconnect needs live mode: a file transfer cannot be taken up where it stopped",
            ),
            () if self.rate.is_some() && from.is_live() => {
                Some("--rate does not fit a live source")
            }
            () if from.is_same_file(&to) => Some("FROM and TO are the same file"),
            () => self.stats.problem(has_srt, output),
        };
        problem.map_or(Ok((from, to)), |problem| Err(Failure::usage(problem)))
    }
}
