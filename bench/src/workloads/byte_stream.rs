//! Bulk transfer and round trips on one byte stream.

use anyhow::{Result, bail, ensure};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    select,
    time::timeout,
};

use crate::{
    clock,
    content::{self, PERIOD},
    protocol::{DelayRecorder, Job, Report, Window, child},
};

const PING_LEN: usize = 64;

pub(crate) trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for S {}

/// `counters` gives the transport's own, at the end of a bulk transfer's window.
pub(crate) async fn send(
    stream: impl ByteStream,
    job: Job,
    counters: impl FnOnce() -> Report,
) -> Result<()> {
    child::connected();
    let window = child::window().await?;
    match job {
        Job::Bulk => {
            let report = async {
                clock::sleep_until(window.end).await;
                child::conclude(counters()).await
            };
            select! {
                result = pour(stream) => result,
                result = report => result,
            }
        }
        Job::Ping => ping(stream, window).await,
        _ => bail!("{job:?} is no job for a byte stream"),
    }
}

pub(crate) async fn receive(mut stream: impl ByteStream, job: Job) -> Result<()> {
    let window = child::window().await?;
    match job {
        Job::Bulk => child::conclude(drain(&mut stream, window).await?).await,
        Job::Ping => select! {
            result = echo(stream) => result,
            result = child::conclude(Report::default()) => result,
        },
        _ => bail!("{job:?} is no job for a byte stream"),
    }
}

/// Writes the content until that fails.
async fn pour<T>(mut writer: impl AsyncWrite + Unpin) -> Result<T> {
    loop {
        writer.write_all(content::at(0, PERIOD)).await?;
    }
}

/// Reads until the window has ended, and at least once.
pub(crate) async fn drain(mut reader: impl AsyncRead + Unpin, window: Window) -> Result<Report> {
    let (mut report, mut buffer) = (Report::default(), vec![0; PERIOD]);
    read_and_verify(&mut reader, &mut buffer, window, &mut report).await?;
    let rest = async {
        while clock::now() < window.end {
            read_and_verify(&mut reader, &mut buffer, window, &mut report).await?;
        }
        anyhow::Ok(())
    };
    // A transfer that has stalled is a result, not a failure.
    timeout(clock::until(window.end), rest).await.unwrap_or(Ok(()))?;
    Ok(report)
}

async fn read_and_verify(
    mut reader: impl AsyncRead + Unpin,
    buffer: &mut [u8],
    window: Window,
    report: &mut Report,
) -> Result<()> {
    let len = reader.read(buffer).await?;
    ensure!(len > 0, "the stream ended early");
    content::verify(report.verified, &buffer[..len])?;
    report.add_verified(len as u64, window.contains(clock::now()));
    Ok(())
}

async fn ping(mut stream: impl ByteStream, window: Window) -> Result<()> {
    let (mut report, mut round_trips) = (Report::default(), DelayRecorder::new());
    let mut answer = [0; PING_LEN];
    loop {
        let (offset, sent) = (report.verified * PING_LEN as u64, clock::now());
        stream.write_all(content::at(offset, PING_LEN)).await?;
        stream.read_exact(&mut answer).await?;
        let answered = clock::now();
        content::verify(offset, &answer)?;
        report.add_verified(1, window.contains(sent));
        if window.contains(sent) {
            round_trips.record(answered - sent);
        }
        if answered >= window.end {
            return child::conclude(Report { delays: round_trips.delays(), ..report }).await;
        }
    }
}

async fn echo(mut stream: impl ByteStream) -> Result<()> {
    let mut request = [0; PING_LEN];
    loop {
        stream.read_exact(&mut request).await?;
        stream.write_all(&request).await?;
    }
}
