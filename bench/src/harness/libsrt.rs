//! Builds our C program on the installed libsrt, and words its command line.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{self, Stdio},
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use tokio::{io::AsyncReadExt, sync::OnceCell};

use super::process::Process;
use crate::{
    clock::MILLISECOND,
    loopback::SOCKET_BUFFER,
    protocol::{FAN_OUT_LATENCY, Job, LATENCY, Load, Side},
};

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers");
/// libsrt counts its buffers in bytes, at this many a packet.
const PACKET_LEN: usize = 1472;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Tuning {
    Defaults,
    /// Both buffers and the flow window, in packets.
    Buffers(usize),
    /// Repeats a lost packet at every report (`SRTO_RETRANSMITALGO` 0).
    EagerRepair,
}

pub(super) async fn program() -> Result<&'static Path> {
    static PROGRAM: OnceCell<PathBuf> = OnceCell::const_new();
    Ok(PROGRAM.get_or_try_init(compile).await?)
}

/// The command that runs the program on our library, which Cargo builds along with this.
pub(super) async fn drop_in() -> Result<Vec<String>> {
    let library = env::current_exe()?.with_file_name("deps/libsrt.so");
    // The loader would only warn, and go on with libsrt.
    ensure!(library.is_file(), "{} is missing", library.display());
    Ok(vec![
        "env".to_owned(),
        format!("LD_PRELOAD={}", library.display()),
        program().await?.display().to_string(),
    ])
}

async fn compile() -> Result<PathBuf> {
    let program = env::current_exe()?.with_file_name("closecode-bench-libsrt");
    let sources = fs::read_dir(SOURCES)?.map(|entry| Ok(entry?.path()));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let modified = |path: &PathBuf| fs::metadata(path).and_then(|file| file.modified()).ok();
    if sources.iter().all(|source| modified(source) < modified(&program)) {
        return Ok(program);
    }

    // Another run may be executing the last build.
    let draft = program.with_extension(process::id().to_string());
    let mut arguments: Vec<PathBuf> =
        ["-std=c11", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread"].map(Into::into).into();
    arguments.extend(sources.into_iter().filter(|path| path.extension() == Some("c".as_ref())));
    arguments.extend(["-lsrt".into(), "-o".into(), draft.clone()]);

    let mut compiler = Process::start(Path::new("cc"), &arguments, Stdio::piped())?;
    let mut complaints = String::new();
    compiler.take_stderr()?.read_to_string(&mut complaints).await?;
    ensure!(
        compiler.succeeds()?,
        "cannot build against libsrt (on Debian, install gcc and libsrt-openssl-dev):\n{complaints}"
    );
    fs::rename(draft, &program)?;
    Ok(program)
}

pub(super) fn arguments(
    side: Side,
    job: Job,
    tuning: Tuning,
    lifetime: Duration,
) -> Result<Vec<String>> {
    let port = match side {
        Side::Caller { port } => port,
        Side::Listener => 0,
    };
    let job = match job {
        Job::Bulk => "bulk".to_owned(),
        Job::Ping => "ping".to_owned(),
        Job::Live(load) => {
            let Load { busy, idle, gap, layout } = load;
            let latency = if job.is_fan_out() { FAN_OUT_LATENCY } else { LATENCY } / MILLISECOND;
            format!(
                "live busy={busy} idle={idle} gap={gap} layout={} latency={latency}",
                layout as u8
            )
        }
        Job::Streams | Job::Connections => bail!("{job:?} is no job for libsrt"),
    };
    let options = match tuning {
        Tuning::Defaults => String::new(),
        Tuning::Buffers(packets) => {
            let (srt, udp) = (packets * PACKET_LEN, SOCKET_BUFFER);
            format!("fc={packets} sndbuf={srt} rcvbuf={srt} udp_sndbuf={udp} udp_rcvbuf={udp}")
        }
        Tuning::EagerRepair => "retransmitalgo=0".to_owned(),
    };
    let line = format!("{job} port={port} lifetime={} {options}", lifetime.as_secs());
    Ok(line.split_whitespace().map(str::to_owned).collect())
}
