//! Bulk transfer through two `closecode pipe` processes, from standard input to standard output.
//!
//! The harness itself feeds the one and drains the other. Its own CPU time is not counted.

use std::{
    convert::Infallible,
    env,
    fs::File,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use rustix::{
    fs::{MemfdFlags, memfd_create},
    pipe::{SpliceFlags, fcntl_setpipe_size, splice},
};
use serde::Deserialize;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::unix::pipe::Sender,
    process::ChildStdin,
    select, try_join,
};

use super::{Outcome, Timing, process::Process, usage};
use crate::{
    content,
    protocol::{Job, Report},
    workloads::byte_stream::drain,
};

/// The most that Linux allows by default. At 64 KiB the harness's own wake-ups would set the pace.
const PIPE_SIZE: usize = 1 << 20;

#[derive(Deserialize)]
struct Listening {
    addr: String,
}

pub(crate) fn command() -> Result<PathBuf> {
    let command = env::current_exe()?.with_file_name("closecode");
    let profile = if cfg!(debug_assertions) { "" } else { " --release" };
    ensure!(
        command.is_file(),
        "{} is missing: run `cargo build{profile} -p closecode-cli`",
        command.display()
    );
    Ok(command)
}

pub(crate) async fn run(timing: Timing) -> Result<Outcome> {
    timing.bound(conduct(&command()?, timing)).await
}

async fn conduct(command: &Path, timing: Timing) -> Result<Outcome> {
    let start = |from, to| Process::start(command, &["pipe", "--json", from, to], Stdio::piped());
    let mut receiver = start("srt://127.0.0.1:0?mode=listener&transtype=file", "-")?;
    let mut events = BufReader::new(receiver.take_stderr()?).lines();
    let event = events.next_line().await?.unwrap_or_default();
    let Listening { addr } =
        serde_json::from_str(&event).with_context(|| format!("the receiver said {event:?}"))?;
    let (_, port) = addr.rsplit_once(':').context("no port")?;
    let memory_before = usage::resident_bytes(receiver.id())?;

    let url = format!("{addr}?transtype=file");
    let mut sender = start("-", &url)?;
    let (input, mut output) = (sender.take_stdin()?, receiver.take_stdout()?);
    fcntl_setpipe_size(&input, PIPE_SIZE)?;
    fcntl_setpipe_size(&output, PIPE_SIZE)?;
    events.next_line().await?.context("the receiver has died")?;

    content::prepare();
    let window = timing.begin_now();
    let measure = async {
        try_join!(drain(&mut output, window), usage::watch(sender.id(), receiver.id(), window))
    };
    let (received, usage) = select! {
        result = measure => result?,
        Err(error) = feed(input) => return Err(error.context("the sender failed")),
    };
    Ok(Outcome {
        job: Job::Bulk,
        window,
        sent: Report::default(),
        received,
        relayed: Report::default(),
        sender_cores: usage.sender_cores,
        receiver_cores: usage.receiver_cores,
        receiver_growth: usage.receiver_resident.saturating_sub(memory_before),
        kernel_drops: usage::udp_drops(&[port.parse()?])?,
    })
}

/// Splices the content in, as `pv` would from a file. Copying it would take a tenth of both cores.
async fn feed(input: ChildStdin) -> Result<Infallible> {
    let mut period = File::from(memfd_create("content", MemfdFlags::CLOEXEC)?);
    period.write_all(content::at(0, content::PERIOD))?;
    let (input, mut offset) = (Sender::from_owned_fd(input.into_owned_fd()?)?, 0);
    loop {
        input.writable().await?;
        let more = || {
            let flags = SpliceFlags::NONBLOCK;
            Ok(splice(&period, Some(&mut offset), &input, None, content::PERIOD, flags)?)
        };
        match input.try_io(more) {
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
            _ => offset %= content::PERIOD as u64,
        }
    }
}
