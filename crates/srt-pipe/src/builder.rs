//! A pipe's settings, and the check that they fit together.

use std::time::Duration;

use closecode::CodeRegistry;
use srt_socket::{Mode, Role, SocketOption, Url};

use crate::{
    Monitor, Pipe, Side, Sink, Source,
    address::Address,
    srt::{Admission, Reconnect},
};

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
    reconnects: bool,
    reconnect: Reconnect,
    settings: Settings,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) reconnect: Option<Reconnect>,
    pub(crate) rate: Option<u64>,
    /// Whether the user has said that the source is live.
    pub(crate) is_live: bool,
    pub(crate) append: bool,
    pub(crate) codes: CodeRegistry,
    /// The source's and the sink's.
    admission: [Admission; 2],
}

impl Settings {
    pub(crate) fn admission(&self, side: Side) -> &Admission {
        &self.admission[side as usize]
    }
}

impl PipeBuilder {
    pub(crate) fn new(Source(source): Source, Sink(sink): Sink) -> Self {
        let (reconnect, settings) = Default::default();
        Self { source, sink, reconnects: false, reconnect, settings }
    }

    /// Whether to connect again when a live SRT connection ends or cannot be made. Default: no.
    ///
    /// A listener takes the next caller. A caller pauses for 250 ms to 30 s, as the reason's
    /// [advice](closecode::Advice) suggests, and gives up if that is not to retry or its credentials
    /// were refused.
    pub fn with_reconnect(mut self, reconnect: bool) -> Self {
        self.reconnects = reconnect;
        self
    }

    /// The longest that a caller pauses before it [reconnects](Self::with_reconnect). Default: 30 s.
    pub fn with_max_pause(mut self, pause: Duration) -> Self {
        self.reconnect.max_pause = Some(pause);
        self
    }

    /// Whether a caller that [reconnects](Self::with_reconnect) backs off where it would give up.
    /// Default: no.
    pub fn with_keep_trying(mut self, keep_trying: bool) -> Self {
        self.reconnect.keeps_trying = keep_trying;
        self
    }

    /// The application's own codes. Each [`CloseInfo`](closecode::CloseInfo) then has their names, and
    /// a caller that [reconnects](Self::with_reconnect) follows their advice. Default: none.
    pub fn with_codes(mut self, codes: CodeRegistry) -> Self {
        self.settings.codes = codes;
        self
    }

    /// Whether standard input, a FIFO or a device is a live source, as UDP and live SRT always are.
    /// It also keeps an SRT source with `tlpktdrop=0` from waiting for the sink. Default: no.
    pub fn with_live_source(mut self, is_live: bool) -> Self {
        self.settings.is_live = is_live;
        self
    }

    /// Whether a file as the sink keeps what it holds. Default: no.
    pub fn with_append(mut self, append: bool) -> Self {
        self.settings.append = append;
        self
    }

    /// How many callers a listening sink in live mode sends to at once. Default: 1.
    ///
    /// With more than one, each misses what it cannot take, and none holds up or ends the pipe.
    pub fn with_max_callers(mut self, callers: usize) -> Self {
        self.settings.admission[Side::Sink as usize].max_callers = callers;
        self
    }

    /// Lets callers with this stream id in at a listening side, which then refuses those whose id
    /// was not given with `FORBIDDEN`. Default: every id is let in.
    pub fn with_allowed_stream_id(mut self, side: Side, id: impl Into<Vec<u8>>) -> Self {
        self.settings.admission[side as usize].stream_ids.push(id.into());
        self
    }

    /// Writes no faster than this, which a file needs to play as a live stream. Default: no limit.
    pub fn with_max_bits_per_second(mut self, rate: u64) -> Self {
        self.settings.rate = Some(rate);
        self
    }

    /// Makes the pipe, which opens nothing until it [runs](Pipe::run).
    ///
    /// # Errors
    ///
    /// If the source, the sink and the settings do not fit together.
    pub fn build(self) -> Result<Pipe, BuildError> {
        self.check()?;
        let Self { source, sink, reconnects, reconnect, mut settings } = self;
        settings.reconnect = reconnects.then_some(reconnect);
        let source = match source {
            Address::Srt(url) => {
                let config = url.config().clone().with_deferred_ack(true);
                Address::Srt(Box::new(url.with_config(config)))
            }
            source => source,
        };
        let sink = match sink {
            Address::Srt(url) if url.config().mode() == Mode::Live => {
                Address::Srt(Box::new(for_live_sink(*url, source.is_live())))
            }
            sink => sink,
        };
        Ok(Pipe { source, sink, settings, monitor: Monitor::new() })
    }

    fn check(&self) -> Result<(), BuildError> {
        let Self { source, sink, reconnects: reconnect, settings, .. } = self;
        let rate = settings.rate;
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
        if rate.is_some() && (source.is_live() || settings.is_live) {
            return Err(BuildError::RateWithLiveSource);
        }
        if settings.is_live && (source.is_reliable() || source.regular_file().is_some()) {
            return Err(BuildError::SourceNotLive);
        }
        let listens = |it: &Address| it.srt_url().is_some_and(|url| url.role() == Role::Listener);
        match settings.admission(Side::Sink).max_callers {
            0 => return Err(BuildError::NoCallers),
            2.. if !listens(sink) || !sink.is_live() => return Err(BuildError::NoLiveListener),
            _ => {}
        }
        for (side, address) in [(Side::Source, source), (Side::Sink, sink)] {
            if !settings.admission(side).stream_ids.is_empty() && !listens(address) {
                return Err(BuildError::StreamIdsWithoutListener(side));
            }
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

fn for_live_sink(url: Url, source_is_live: bool) -> Url {
    // A size that is set does not grow. Nothing that a viewer sends is of use.
    let mut config = url.config().clone();
    let size = config.option(SocketOption::RcvBuf).expect("it always has a value");
    config.set_option(SocketOption::RcvBuf, size).expect("it is in range");
    let url = url.with_config(config);
    if !source_is_live {
        return url;
    }
    // With SRT's default size, RTP's datagrams would be split.
    let size = if url.is_group() { GROUP_PAYLOAD } else { LARGEST_PAYLOAD };
    url.with_default_payload_size(size).expect("both sizes are in range")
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
    /// A regular file or an SRT file transfer has no pace of its own.
    #[error("a regular file or a file transfer is no live source")]
    SourceNotLive,
    /// The most callers is 0.
    #[error("a listener must take at least one caller")]
    NoCallers,
    /// Several callers are wanted at a sink that cannot have them.
    #[error("several callers need a sink that is an SRT listener in live mode")]
    NoLiveListener,
    /// Stream ids are to be let in at a side that does not listen.
    #[error("only an SRT listener can choose among stream ids")]
    StreamIdsWithoutListener(Side),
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
