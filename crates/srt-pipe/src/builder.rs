//! A pipe's settings, and the check that they fit together.

use srt_socket::Mode;

use crate::{Monitor, Pipe, Side, Sink, Source, address::Address};

/// All that a 1500-byte packet holds on IPv4. The engine takes less where the path needs it.
const LARGEST_PAYLOAD: usize = 1456;
/// Fits IPv6 with AES-GCM. A link that cannot carry what the first one can would be turned away.
const GROUP_PAYLOAD: usize = 1420;
/// In bits per second.
const LOWEST_RATE: u64 = 1000;

/// The settings of a [`Pipe`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PipeBuilder {
    source: Address,
    sink: Address,
    reconnect: bool,
    rate: Option<u64>,
}

impl PipeBuilder {
    pub(crate) fn new(Source(source): Source, Sink(sink): Sink) -> Self {
        Self { source, sink, reconnect: false, rate: None }
    }

    /// Whether to connect again when a live SRT connection ends or cannot be made. Default: no.
    ///
    /// A listener takes the next caller. A caller pauses for 250 ms to 30 s, as the reason's
    /// [advice](closecode::Advice) suggests, and gives up if that is not to retry or its credentials
    /// were refused.
    pub fn with_reconnect(mut self, reconnect: bool) -> Self {
        self.reconnect = reconnect;
        self
    }

    /// Writes no faster than this, which a file needs to play as a live stream. Default: no limit.
    pub fn with_max_bits_per_second(mut self, rate: u64) -> Self {
        self.rate = Some(rate);
        self
    }

    /// Makes the pipe, which opens nothing until it [runs](Pipe::run).
    ///
    /// # Errors
    ///
    /// If the source, the sink and the settings do not fit together.
    pub fn build(self) -> Result<Pipe, BuildError> {
        self.check()?;
        let Self { source, sink, reconnect, rate } = self;
        let sink = match sink {
            // With SRT's default size, RTP's datagrams would be split.
            Address::Srt(url) if source.is_live() && url.config().mode() == Mode::Live => {
                let size = if url.is_group() { GROUP_PAYLOAD } else { LARGEST_PAYLOAD };
                let url = url.with_default_payload_size(size).expect("both sizes are in range");
                Address::Srt(Box::new(url))
            }
            sink => sink,
        };
        Ok(Pipe { source, sink, reconnect, rate, monitor: Monitor::new() })
    }

    fn check(&self) -> Result<(), BuildError> {
        let Self { source, sink, reconnect, rate } = self;
        // srt-file-transmit receives into a directory, under a name that the sender picks.
        if matches!(sink, Address::File(path) if path.0.is_dir()) {
            return Err(BuildError::SinkIsDirectory);
        }
        if *reconnect && source.srt_mode().or(sink.srt_mode()).is_none() {
            return Err(BuildError::ReconnectWithoutSrt);
        }
        if *reconnect && (source.is_reliable() || sink.is_reliable()) {
            return Err(BuildError::ReconnectNotLive);
        }
        if rate.is_some() && source.is_live() {
            return Err(BuildError::RateWithLiveSource);
        }
        if rate.is_some_and(|rate| rate < LOWEST_RATE) {
            return Err(BuildError::RateTooLow);
        }
        if source.file_id(Side::Source).is_some_and(|id| Some(id) == sink.file_id(Side::Sink)) {
            return Err(BuildError::SameFile);
        }
        Ok(())
    }
}

/// Why a source, a sink and the settings do not fit together.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Only SRT has connections to make again.
    #[error("reconnecting needs an SRT source or sink")]
    ReconnectWithoutSrt,
    /// A file transfer cannot be taken up where it stopped.
    #[error("reconnecting needs live mode")]
    ReconnectNotLive,
    /// A live source sets its own pace.
    #[error("a rate does not fit a live source")]
    RateWithLiveSource,
    /// The rate is below 1 kbit/s.
    #[error("a rate must be at least 1 kbit/s")]
    RateTooLow,
    /// Writing the sink would empty the source, or feed it for ever.
    #[error("the source and the sink are the same file")]
    SameFile,
    /// The sink names a directory, and not a file in it.
    #[error("the sink is a directory")]
    SinkIsDirectory,
}
