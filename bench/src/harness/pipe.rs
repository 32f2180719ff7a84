//! Trials of `closecode pipe`.
//!
//! The harness itself feeds and drains it. Its own CPU time is not counted.

use std::{
    convert::Infallible,
    env,
    fs::File,
    io::{ErrorKind, Write},
    net::UdpSocket,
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
    io::{AsyncBufReadExt, BufReader, Lines},
    net::unix::pipe::Sender,
    process::{ChildStderr, ChildStdin},
    select, try_join,
};

use tokio_util::task::AbortOnDropHandle;

use super::{Outcome, Program, Timing, Trial, Wire, process::Process, usage};
use crate::{
    clock::MILLISECOND,
    content, loopback,
    protocol::{FAN_OUT_LATENCY, Job, Load, Report, Side},
    workloads::{
        byte_stream::drain,
        live::{self, LiveSocket},
    },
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

/// A `closecode pipe` that listens.
struct Listener {
    process: Process,
    events: Lines<BufReader<ChildStderr>>,
}

impl Listener {
    fn start(arguments: &[&str], wire: Option<&Wire>) -> Result<Self> {
        let mut process = start(arguments, Side::Listener, wire)?;
        Ok(Self { events: BufReader::new(process.take_stderr()?).lines(), process })
    }

    /// The port of the next address that it listens on.
    async fn port(&mut self) -> Result<u16> {
        let event = self.events.next_line().await?.unwrap_or_default();
        let Listening { addr } =
            serde_json::from_str(&event).with_context(|| format!("the pipe said {event:?}"))?;
        Ok(addr.rsplit_once(':').context("no port")?.1.parse()?)
    }
}

fn start(arguments: &[&str], side: Side, wire: Option<&Wire>) -> Result<Process> {
    let mut words = wire.map(|wire| wire.enter(side)).unwrap_or_default();
    words.push(command()?.display().to_string());
    words.extend(["pipe", "--json"].iter().chain(arguments).map(|&word| word.to_owned()));
    Process::start(Path::new(&words[0]), &words[1..], Stdio::piped())
}

/// Bulk transfer from standard input to standard output. `options` are added to both addresses.
pub(crate) async fn run(options: &str, timing: Timing, wire: Option<&Wire>) -> Result<Outcome> {
    timing.bound(conduct(options, timing, wire)).await
}

async fn conduct(options: &str, timing: Timing, wire: Option<&Wire>) -> Result<Outcome> {
    let url = |port| format!("srt://127.0.0.1:{port}?transtype=file{options}");
    let mut listener = Listener::start(&[&(url(0) + "&mode=listener"), "-"], wire)?;
    let port = listener.port().await?;
    let Listener { process: mut receiver, mut events } = listener;
    let memory_before = usage::resident_bytes(receiver.id())?;

    let mut sender = start(&["-", &url(port)], Side::Caller { port }, wire)?;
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
        kernel_drops: usage::udp_drops(receiver.id(), &[port])?,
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

/// A fan-out by `--max-callers`, of a stream that comes in by UDP.
pub(crate) async fn fan_out(viewers: Program, load: Load, timing: Timing) -> Result<Outcome> {
    timing.bound(conduct_fan_out(viewers, load, timing)).await
}

async fn conduct_fan_out(viewers: Program, load: Load, timing: Timing) -> Result<Outcome> {
    let latency = FAN_OUT_LATENCY / MILLISECOND;
    let (to, most) =
        (format!("srt://127.0.0.1:0?mode=listener&latency={latency}"), load.busy.to_string());
    let mut pipe = Listener::start(&["udp://127.0.0.1:0", &to, "--max-callers", &most], None)?;
    let (input, port) = (pipe.port().await?, pipe.port().await?);
    let Listener { process: sender, mut events } = pipe;
    // It must not block on what it says of its callers.
    let _reading = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Ok(Some(_)) = events.next_line().await {}
    }));
    let job = Job::Live(load);
    let mut receiver = Trial::new(viewers, job).start(Side::Caller { port }, timing, None).await?;
    receiver.ready().await?;

    let source = UdpSocket::bind(loopback::address(0))?;
    source.connect(loopback::address(input))?;
    // The first viewer's message is that of all.
    let mut inputs: Vec<_> = (0..load.busy).map(|_| None).collect();
    inputs[0] = Some(source);
    let window = timing.begin_now();
    let _feeding = AbortOnDropHandle::new(tokio::spawn(live::hand_over(inputs, load, window)));
    let watched = usage::watch(sender.id(), receiver.id(), window);
    let (received, usage) = try_join!(receiver.work(window), watched)?;
    Ok(Outcome {
        job,
        window,
        sent: Report::default(),
        received,
        relayed: Report::default(),
        sender_cores: usage.sender_cores,
        receiver_cores: usage.receiver_cores,
        receiver_growth: 0,
        kernel_drops: usage::udp_drops(sender.id(), &[input, port])?,
    })
}

impl LiveSocket for Option<UdpSocket> {
    fn offer(&mut self, message: &[u8]) {
        let _ = self.as_ref().map(|socket| socket.send(message));
    }

    async fn next_message(&mut self) -> Option<&[u8]> {
        None
    }
}
