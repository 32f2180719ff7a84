//! One code, sent and read over one transport.

use std::{error::Error, fmt, net::SocketAddr, sync::Arc, time::Duration};

use closecode::{CloseCode, Connection, Origin, ResetCode, ResetInfo};
use futures::{AsyncReadExt, AsyncWriteExt, StreamExt};
use serde::Serialize;
use tokio::{join, time::timeout};

use crate::{
    address::{Address, Stack},
    transport::{self, Listener, Tls, Transport},
};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(5);

pub(super) type Attempt<T> = Result<T, Box<dyn Error>>;
type End = Arc<dyn Connection>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Code {
    Close(CloseCode),
    Reset(ResetCode),
}

impl Code {
    pub(super) fn all_sendable() -> impl Iterator<Item = Self> {
        let closes = CloseCode::NAMED.iter().filter(|code| code.check_sendable().is_ok());
        let resets = ResetCode::NAMED.iter().filter(|code| code.check_sendable().is_ok());
        closes.copied().map(Self::Close).chain(resets.copied().map(Self::Reset))
    }

    pub(super) fn kind(self) -> &'static str {
        match self {
            Self::Close(_) => "close",
            Self::Reset(_) => "reset",
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Close(code) => code.fmt(f),
            Self::Reset(code) => code.fmt(f),
        }
    }
}

/// What the other side read.
pub(super) struct Reading {
    pub(super) code: Code,
    pub(super) raw: Option<u64>,
}

pub(super) struct Trial {
    pub(super) sent: Code,
    pub(super) transport: Transport,
    pub(super) outcome: Result<Reading, String>,
}

#[derive(Serialize)]
#[serde(tag = "event", rename = "demo")]
pub(super) struct DemoEvent {
    transport: Transport,
    kind: &'static str,
    sent: String,
    received: Option<String>,
    raw: Option<u64>,
    problem: Option<String>,
}

impl Trial {
    pub(super) async fn run(sent: Code, transport: Transport) -> Self {
        let outcome = match timeout(TIME_LIMIT, exchange(sent, transport)).await {
            Ok(attempt) => attempt.map_err(|error| error.to_string()),
            Err(_) => Err(format!("timed out after {TIME_LIMIT:?}")),
        };
        Self { sent, transport, outcome }
    }

    pub(super) fn problem(&self) -> Option<String> {
        let what = match &self.outcome {
            Ok(reading) if reading.code == self.sent => return None,
            Ok(reading) => format!("read as {}", reading.code),
            Err(error) => error.clone(),
        };
        Some(format!("{} code {} over {}: {what}", self.sent.kind(), self.sent, self.transport))
    }

    pub(super) fn event(&self) -> DemoEvent {
        let reading = self.outcome.as_ref().ok();
        DemoEvent {
            transport: self.transport,
            kind: self.sent.kind(),
            sent: self.sent.to_string(),
            received: reading.map(|reading| reading.code.to_string()),
            raw: reading.and_then(|reading| reading.raw),
            problem: self.problem(),
        }
    }
}

/// A listener on loopback for one trial.
pub(super) struct Server {
    address: Address,
    listener: Listener,
}

impl Server {
    pub(super) async fn start(code: Code, over: Transport) -> Attempt<Self> {
        let srt = || "srt://127.0.0.1:0?mode=listener&transtype=file".parse();
        let stack = match (over, code) {
            (Transport::Quic, _) => Stack::Quic,
            (Transport::Yamux, _) => Stack::TcpYamux,
            (Transport::Srt, Code::Close(_)) => Stack::Srt(srt()?),
            (Transport::Srt, Code::Reset(_)) => Stack::SrtYamux(srt()?),
            (Transport::WebTransport, _) => Stack::WebTransport("/".to_owned()),
        };
        let address = Address { stack, host_port: SocketAddr::from(([127, 0, 0, 1], 0)).into() };
        let listener = transport::listen(&address, &Tls::pinning(None)).await?;
        Ok(Self { address, listener })
    }

    pub(super) fn addr(&self) -> SocketAddr {
        self.listener.bound
    }

    /// Dials `via`, which leads to this server. Returns the accepted end and the dialed one.
    pub(super) async fn pair(&mut self, via: SocketAddr) -> Attempt<(End, End)> {
        let tls = Tls::pinning(self.listener.certificate);
        let dialed = transport::dial(&self.address, via, &tls).await?;
        let accepted = self.listener.incoming.next().await.ok_or("the listener stopped")??;
        Ok((accepted.connection, dialed.connection))
    }
}

async fn exchange(code: Code, over: Transport) -> Attempt<Reading> {
    let mut server = Server::start(code, over).await?;
    let (sender, reader) = server.pair(server.addr()).await?;
    match code {
        Code::Close(code) => close(code, &*sender, &*reader).await,
        Code::Reset(code) => reset(code, &*sender, &*reader).await,
    }
}

async fn close(
    code: CloseCode,
    sender: &dyn Connection,
    reader: &dyn Connection,
) -> Attempt<Reading> {
    let (sent, info) = join!(sender.close(code, ""), reader.closed());
    sent?;
    // The network's endings have the code NONE too.
    if info.by() != Origin::Remote {
        return Err(info.into());
    }
    Ok(Reading { code: Code::Close(info.code()), raw: info.raw() })
}

async fn reset(
    code: ResetCode,
    sender: &dyn Connection,
    reader: &dyn Connection,
) -> Attempt<Reading> {
    let mut opened = reader.open_stream().await?;
    opened.write_all(b"?").await?;
    let mut accepted = sender.accept_stream().await?;
    accepted.read_exact(&mut [0]).await?;
    accepted.reset(code)?;

    let error = opened.read(&mut [0]).await.err().ok_or("the read did not fail")?;
    match ResetInfo::find(&error) {
        Some(info) if info.by() == Origin::Remote => {
            Ok(Reading { code: Code::Reset(info.code()), raw: info.raw() })
        }
        _ => Err(error.into()),
    }
}
