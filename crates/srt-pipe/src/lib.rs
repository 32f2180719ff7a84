//! Carries a stream or a file among SRT, UDP, files and the standard streams, and says who ended it
//! and why.
//!
//! A [`Pipe`] reads a [`Source`] and writes a [`Sink`]. It prints nothing: what happens on the way is
//! an [`Event`], the counters are in a [`Monitor`], and the end is a [`Report`]. The command
//! `closecode pipe` is built on it.
//!
//! ```no_run
//! use srt_pipe::{Event, Pipe};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (source, sink) = ("udp://:5000".parse()?, "srt://ingest.example:9000?latency=200".parse()?);
//! let pipe = Pipe::builder(source, sink).with_reconnect(true).build()?;
//!
//! let an_hour = tokio::time::sleep(std::time::Duration::from_secs(3600));
//! let report = pipe
//!     .run(an_hour, |event| async move {
//!         if let Event::Reconnecting { pause, cause, .. } = event {
//!             eprintln!("calling again in {pause:?}: {cause}");
//!         }
//!     })
//!     .await
//!     .into_result()?;
//! eprintln!("{} bytes carried: {}", report.progress.bytes, report.ending);
//! # Ok(()) }
//! ```
//!
//! Datagrams and messages keep their bounds, and from one live SRT connection to another their
//! timing. MPEG-TS in a byte stream is cut only between its packets. A live source is always read:
//! what the sink cannot take is dropped, and counted by its [`DropCause`]. Any other source waits.

mod address;
mod blocks;
mod builder;
mod drops;
mod ending;
mod event;
mod file;
mod file_id;
mod monitor;
mod pipe;
mod queue;
mod rtp;
mod shared;
mod sink;
mod source;
mod srt;
mod transport_stream;
mod udp;
mod warning;

pub use address::{AddressError, Sink, Source};
pub use builder::{BuildError, PipeBuilder};
pub use closecode;
pub use drops::{DropCause, Drops};
pub use ending::{CONFIGURATION_ERROR, Ending, Report, TRANSMISSION_INTERRUPTED};
pub use event::{Event, LinkChange, Side};
pub use file_id::FileId;
pub use monitor::{ConnectionInfo, Monitor, Progress};
pub use pipe::Pipe;
pub use srt_socket;
pub use warning::Warning;

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
