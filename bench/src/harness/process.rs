//! Child processes that cannot outlive this one.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    path::Path,
    process::{self, Command, Stdio},
};

use anyhow::{Context, Error, Result, bail, ensure};
use rustix::process::{
    Pid, Resource, Signal, getppid, getrlimit, set_parent_process_death_signal, setrlimit,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{ChildStderr, ChildStdin, ChildStdout},
};

use crate::{
    content::Corrupt,
    protocol::{Event, Report, Window},
};

/// Becomes `program`, which the kernel will kill when `parent` dies, by whatever signal.
///
/// This takes a process of its own because a hook between fork and exec needs `unsafe`.
pub(crate) fn exec_tethered(parent: i32, program: &Path, arguments: &[OsString]) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(getppid() == Pid::from_raw(parent), "the harness has gone");
    // srt-tokio needs a socket for each caller.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files)?;
    let error = Command::new(program).args(arguments).exec();
    Err(error).with_context(|| format!("cannot run {}", program.display()))
}

/// Dropping it kills the process and waits, so that its teardown does not disturb the next trial.
pub(super) struct Process(process::Child);

impl Process {
    /// The tether holds only as long as the calling thread lives.
    pub(super) fn start(
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
        stderr: Stdio,
    ) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["tether", &process::id().to_string()]).arg(program).arg("--").args(arguments);
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn()?))
    }

    pub(super) fn id(&self) -> u32 {
        self.0.id()
    }

    pub(super) fn take_stdin(&mut self) -> Result<ChildStdin> {
        Ok(ChildStdin::from_std(self.0.stdin.take().context("no standard input")?)?)
    }

    pub(super) fn take_stdout(&mut self) -> Result<ChildStdout> {
        Ok(ChildStdout::from_std(self.0.stdout.take().context("no standard output")?)?)
    }

    pub(super) fn take_stderr(&mut self) -> Result<ChildStderr> {
        Ok(ChildStderr::from_std(self.0.stderr.take().context("no standard error")?)?)
    }

    /// Blocks until it has exited.
    pub(super) fn succeeds(&mut self) -> Result<bool> {
        Ok(self.0.wait()?.success())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A process that speaks the [protocol](crate::protocol).
pub(super) struct Child {
    name: &'static str,
    process: Process,
    input: ChildStdin,
    events: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub(super) fn start(name: &'static str, command: &[String]) -> Result<Self> {
        let mut process = Process::start(Path::new(&command[0]), &command[1..], Stdio::inherit())?;
        let (input, output) = (process.take_stdin()?, process.take_stdout()?);
        Ok(Self { name, process, input, events: BufReader::new(output).lines() })
    }

    pub(super) fn id(&self) -> u32 {
        self.process.id()
    }

    /// Returns the port that it listens on.
    pub(super) async fn ready(&mut self) -> Result<u16> {
        match self.next_event().await? {
            Event::Ready(port) => Ok(port),
            event => Err(self.unexpected(event)),
        }
    }

    pub(super) async fn work(&mut self, window: Window) -> Result<Report> {
        let line = serde_json::to_string(&window)? + "\n";
        // If it has died, its last event says why.
        let _ = self.input.write_all(line.as_bytes()).await;
        match self.next_event().await? {
            Event::Report(report) => Ok(report),
            event => Err(self.unexpected(event)),
        }
    }

    async fn next_event(&mut self) -> Result<Event> {
        let name = self.name;
        let Some(line) = self.events.next_line().await? else { bail!("the {name} has died") };
        serde_json::from_str(&line).with_context(|| format!("the {name} said {line:?}"))
    }

    fn unexpected(&self, event: Event) -> Error {
        let cause = match event {
            Event::Corrupt => Error::new(Corrupt),
            Event::Failed(why) => Error::msg(why),
            event => Error::msg(format!("{event:?} came out of turn")),
        };
        cause.context(format!("the {} failed", self.name))
    }
}
