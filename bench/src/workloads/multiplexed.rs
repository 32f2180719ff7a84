//! Work for any transport whose connections have streams.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::byte_stream::{self, ByteStream};
use crate::{
    clock,
    content::{self, Corrupt},
    protocol::{Job, Report, Side, child},
};

/// Exchanges in flight at once: enough that the rate shows their cost and not the round trip.
const LANES: usize = 16;
const REQUEST_LEN: usize = 64;

pub(crate) trait Transport: Send + Sync + 'static {
    type Connection: Connection;

    /// The port that a receiver listens on.
    fn port(&self) -> Result<u16>;

    fn connect(&self, port: u16) -> impl Future<Output = Result<Self::Connection>> + Send;

    fn accept(&self) -> impl Future<Output = Result<Self::Connection>> + Send;
}

/// Dropping it closes it.
pub(crate) trait Connection: Send + Sync + 'static {
    type Stream: ByteStream + 'static;

    fn open(&self) -> impl Future<Output = Result<Self::Stream>> + Send;

    /// `None` once the connection has ended.
    fn accept(&self) -> impl Future<Output = Option<Self::Stream>> + Send;
}

pub(crate) async fn run(transport: impl Transport, side: Side, job: Job) -> Result<()> {
    match side {
        Side::Caller { port } => call(Arc::new(transport), port, job).await,
        Side::Listener => listen(Arc::new(transport), job).await,
    }
}

async fn call(transport: Arc<impl Transport>, port: u16, job: Job) -> Result<()> {
    match job {
        Job::Bulk | Job::Ping => {
            let connection = transport.connect(port).await?;
            byte_stream::send(connection.open().await?, job, Report::default).await
        }
        Job::Streams => {
            let connection = Arc::new(transport.connect(port).await?);
            repeat(move |offset| {
                let connection = connection.clone();
                async move { exchange(&*connection, offset).await }
            })
            .await
        }
        Job::Connections => {
            repeat(move |offset| {
                let transport = transport.clone();
                async move { exchange(&transport.connect(port).await?, offset).await }
            })
            .await
        }
        Job::Live(_) => bail!("only SRT has a live mode"),
    }
}

/// Runs `operation` over and over in every lane, and counts those that end within the window.
async fn repeat<F>(operation: impl Fn(u64) -> F + Clone + Send + 'static) -> Result<()>
where
    F: Future<Output = Result<()>> + Send,
{
    child::connected();
    let window = child::window().await?;
    let lanes = (0..LANES as u64).map(|lane| {
        let operation = operation.clone();
        tokio::spawn(async move {
            let mut report = Report::default();
            while report.verified == 0 || clock::now() < window.end {
                operation((report.verified * LANES as u64 + lane) * REQUEST_LEN as u64).await?;
                report.add_verified(1, window.contains(clock::now()));
            }
            anyhow::Ok(report)
        })
    });
    let lanes: Vec<_> = lanes.collect();

    let mut total = Report::default();
    for report in try_join_all(lanes.into_iter().map(async |lane| lane.await?)).await? {
        total.verified += report.verified;
        total.counted += report.counted;
    }
    child::conclude(total).await
}

async fn exchange(connection: &impl Connection, offset: u64) -> Result<()> {
    let mut stream = connection.open().await?;
    write_last(&mut stream, content::at(offset, REQUEST_LEN)).await?;
    let answer = read_rest(&mut stream).await?;
    ensure!(answer.len() == REQUEST_LEN, Corrupt);
    Ok(content::verify(offset, &answer)?)
}

async fn listen(transport: Arc<impl Transport>, job: Job) -> Result<()> {
    child::listening(transport.port()?);
    if let Job::Bulk | Job::Ping = job {
        let connection = transport.accept().await?;
        let stream = connection.accept().await.context("no stream came")?;
        return byte_stream::receive(stream, job).await;
    }
    // Some transports shake hands within `accept`, so each of the caller's lanes needs its own.
    for _ in 0..LANES {
        let transport = transport.clone();
        child::spawn_vital(async move {
            loop {
                tokio::spawn(answer_all(transport.accept().await?));
            }
        });
    }
    child::conclude(Report::default()).await
}

async fn answer_all(connection: impl Connection) {
    while let Some(mut stream) = connection.accept().await {
        // A failure shows at the caller, which checks every answer.
        tokio::spawn(async move {
            let request = read_rest(&mut stream).await?;
            write_last(&mut stream, &request).await
        });
    }
}

async fn write_last(stream: &mut impl ByteStream, bytes: &[u8]) -> Result<()> {
    stream.write_all(bytes).await?;
    Ok(stream.shutdown().await?)
}

async fn read_rest(stream: &mut impl ByteStream) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(2 * REQUEST_LEN);
    stream.read_to_end(&mut bytes).await?;
    Ok(bytes)
}
