//! The checks that the property tests and the fuzz targets share.

mod peer;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use closecode::{CloseCode, CloseInfo, Connection as _, Origin, ResetCode, Stream};
use futures::{AsyncReadExt, AsyncWriteExt};
use tokio::{runtime, task::JoinSet, time::timeout};

use self::peer::Peer;
use crate::{
    Config, Connection, Role,
    frame::{HEADER_LEN, Header, Kind},
    go_away::Note,
};

const MAX_STREAMS: usize = 6;
const ACCEPT_BACKLOG: usize = 3;
const OWN_STREAMS: usize = 2;

/// Gives a connection `input` and then the end of input, and panics if
///
/// - it makes a difference whether that comes whole or in pieces of these lengths, each plus one;
/// - the record names a reason that the peer did not send, or changes;
/// - what the connection writes is not a row of frames with nothing after the GoAway;
/// - anything waits for ever, or for a deadline.
///
/// The bits of `settings` choose the role, leniency, and what the application does with streams.
pub fn shim(settings: u8, pieces: [u8; 4], input: &[u8]) {
    let pieces = pieces.map(|length| usize::from(length) + 1);
    let checks = async {
        let whole = Trial::start(settings, [usize::MAX; 4], input).read_afterwards().await;
        let split = Trial::start(settings, pieces, input).read_afterwards().await;
        assert_eq!(whole, split, "the split made a difference");
        Trial::start(settings, pieces, input).use_streams(settings >> 2).await;
    };
    // The paused clock moves only when every task waits.
    let runtime = runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime without I/O").block_on(async {
        let start = tokio::time::Instant::now();
        let _ = timeout(Duration::from_secs(60), checks).await;
        assert_eq!(start.elapsed(), Duration::ZERO, "something was left waiting");
    });
}

struct Trial {
    connection: Connection,
    peer: Arc<peer::Record>,
}

impl Trial {
    fn start(settings: u8, pieces: [usize; 4], input: &[u8]) -> Self {
        let role = if settings & 1 == 0 { Role::Client } else { Role::Server };
        let config =
            Config::default().with_max_streams(MAX_STREAMS).with_accept_backlog(ACCEPT_BACKLOG);
        let (io, peer) = Peer::new(input, pieces);
        Self {
            connection: Connection::new(io, role, config.with_strict_streams(settings & 2 == 0)),
            peer,
        }
    }

    /// Returns all that an application learns if it looks only once the connection has ended.
    async fn read_afterwards(self) -> (String, Vec<(Vec<u8>, String)>) {
        let mut streams = self.open_streams().await;
        let reason = self.connection.closed().await;
        while let Ok(stream) = self.connection.accept_stream().await {
            streams.push(stream);
        }
        assert!(streams.len() <= OWN_STREAMS + ACCEPT_BACKLOG);

        let mut contents = Vec::new();
        for mut stream in streams {
            let mut data = Vec::new();
            let end = stream.read_to_end(&mut data).await.map_err(|error| error.to_string());
            assert!(data.len() <= yamux::DEFAULT_CREDIT as usize);
            contents.push((data, format!("{end:?}")));
        }
        self.finish(&reason).await;
        (format!("{reason}, raw {:?}", reason.raw()), contents)
    }

    /// Works on the streams while the input arrives.
    async fn use_streams(self, habits: u8) {
        let habits = (0..3).cycle().map(|index| habits >> (2 * index) & 3);
        let mut tasks = JoinSet::new();
        let mut own = self.open_streams().await;
        for habit in habits {
            let stream = match own.pop() {
                Some(stream) => Ok(stream),
                None => self.connection.accept_stream().await,
            };
            let Ok(stream) = stream else { break };
            tasks.spawn(use_stream(stream, habit));
        }
        tasks.join_all().await;
        self.finish(&self.connection.closed().await).await;
    }

    async fn open_streams(&self) -> Vec<Box<dyn Stream>> {
        let mut streams = Vec::new();
        for _ in 0..OWN_STREAMS {
            streams.push(self.connection.open_stream().await.expect("nothing was read yet"));
        }
        streams
    }

    async fn finish(&self, reason: &CloseInfo) {
        self.connection.close(CloseCode::SHUTDOWN, "too late").await.expect("it has ended");
        assert_eq!(self.connection.close_info().as_ref(), Some(reason));
        if let (Origin::Remote, Some(raw)) = (reason.by(), reason.raw()) {
            let is_sent = frames(&self.peer.input).any(|(header, body)| match header.kind {
                Kind::GoAway => u64::from(header.length) == raw,
                _ => Note::is_carried_by(header) && body.get(4..8) == Some(&raw.to_be_bytes()[4..]),
            });
            assert!(is_sent, "the peer never sent {reason:?}");
        }

        let output = self.peer.output();
        let sent: Vec<_> = frames(&output).map(|(header, _)| header).collect();
        let go_away = sent.iter().position(|header| header.kind == Kind::GoAway);
        let length: usize = sent.iter().map(|header| HEADER_LEN + header.body_len()).sum();
        if reason.by() == Origin::Local {
            assert_eq!(sent.last(), Some(&Header::go_away(CloseCode::PROTOCOL_VIOLATION.value())));
            assert_eq!((go_away, length), (Some(sent.len() - 1), output.len()));
        } else {
            // Nobody is left to read the rest of a frame.
            assert!(go_away.is_none() && output.len() < length + HEADER_LEN);
        }
    }
}

/// Errors are the peer's to cause, so they only end the work.
async fn use_stream(mut stream: Box<dyn Stream>, habit: u8) -> Option<()> {
    let mut buffer = [0; 64];
    match habit {
        0 => {
            while let count @ 1.. = stream.read(&mut buffer).await.ok()? {
                stream.write_all(&buffer[..count]).await.ok()?;
            }
            stream.close().await.ok()
        }
        1 => {
            stream.write_all(&buffer).await.ok()?;
            stream.read_exact(&mut buffer[..1]).await.ok()?;
            stream.reset(ResetCode::GATED).ok()
        }
        2 => {
            stream.close().await.ok()?;
            stream.read(&mut buffer).await.ok().map(drop)
        }
        _ => None,
    }
}

/// The frames up to the first bad header. The last body may be cut short.
fn frames(mut bytes: &[u8]) -> impl Iterator<Item = (Header, &[u8])> {
    std::iter::from_fn(move || {
        let (header, rest) = bytes.split_first_chunk()?;
        let header = Header::decode(header).ok()?;
        let body;
        (body, bytes) = rest.split_at(header.body_len().min(rest.len()));
        Some((header, body))
    })
}
