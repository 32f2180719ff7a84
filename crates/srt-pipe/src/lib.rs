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
//! eprintln!("{} bytes carried: {}", report.bytes, report.ending);
//! # Ok(()) }
//! ```
//!
//! Datagrams and messages keep their bounds, and from one live SRT connection to another their
//! timing. MPEG-TS in a byte stream is cut only between its packets. While the sink has no
//! connection, a live source's data is dropped after 100 ms, and any other source waits.

mod address;
mod blocks;
mod builder;
mod ending;
mod event;
mod file;
mod file_id;
mod monitor;
mod pipe;
mod rtp;
mod sink;
mod source;
mod srt;
mod transport_stream;
mod udp;

pub use address::{AddressError, Sink, Source};
pub use builder::{BuildError, PipeBuilder};
pub use closecode;
pub use ending::{CONFIGURATION_ERROR, Ending, Report, TRANSMISSION_INTERRUPTED};
pub use event::{Event, LinkChange, Side, Warning};
pub use file_id::FileId;
pub use monitor::{ConnectionInfo, Monitor, Progress};
pub use pipe::Pipe;
pub use srt_socket;

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
