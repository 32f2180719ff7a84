//! Peers that run as processes of their own.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
    sync::OnceLock,
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

const PATIENCE: Duration = Duration::from_secs(120);
const INSTALL_HINT: &str = "tests/interop.sh installs the outside peers";

/// A running program that prints one event a line, name first. Dropping it kills the program.
#[derive(Debug)]
pub struct Peer {
    child: Child,
    events: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    /// Starts a program, and panics if it is missing.
    pub fn spawn(program: impl AsRef<OsStr>, arguments: &[&str]) -> Self {
        let program = program.as_ref();
        let mut child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {program:?}: {error}; {INSTALL_HINT}"));
        let events = BufReader::new(child.stdout.take().expect("piped")).lines();
        Self { child, events }
    }

    /// Waits for the next event, which must have this name, and returns the rest of its line.
    pub async fn expect(&mut self, name: &str) -> String {
        let line = tokio::time::timeout(PATIENCE, self.events.next_line()).await;
        match &line {
            Ok(Ok(Some(line))) if line.starts_with(name) => line[name.len()..].trim().to_owned(),
            _ => panic!("expected the event {name:?}, got {line:?}"),
        }
    }

    /// Writes an empty line to the program.
    pub async fn nudge(&mut self) {
        self.child
            .stdin
            .as_mut()
            .expect("piped")
            .write_all(b"\n")
            .await
            .expect("the peer has exited");
    }

    /// Waits for the program to exit, and returns whether it succeeded.
    pub async fn succeeds(&mut self) -> bool {
        let status =
            tokio::time::timeout(PATIENCE, self.child.wait()).await.expect("the peer hangs");
        status.expect("cannot wait for the peer").success()
    }
}

/// Compiles `peers/libsrt_peer.c` into `directory` against the installed libsrt, once per process.
pub fn libsrt_peer(directory: &str) -> &'static Path {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let program = Path::new(directory).join("libsrt_peer");
        let compiled = std::process::Command::new("cc")
            .args(["-std=c11", "-O2", "-Wall", "-Wextra", "-Werror"])
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/libsrt_peer.c"))
            .args(["-lsrt", "-o"])
            .arg(&program)
            .status();
        assert!(
            compiled.is_ok_and(|status| status.success()),
            "cannot build against libsrt; {INSTALL_HINT}"
        );
        program
    })
}
