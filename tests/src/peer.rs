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

use crate::drop_in;

const TIME_LIMIT: Duration = Duration::from_secs(120);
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
        Self::start(Command::new(program).args(arguments))
    }

    fn start(command: &mut Command) -> Self {
        let program = command.as_std().get_program().to_owned();
        let mut child = command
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
        let line = tokio::time::timeout(TIME_LIMIT, self.events.next_line()).await;
        match &line {
            Ok(Ok(Some(line))) if line.starts_with(name) => line[name.len()..].trim().to_owned(),
            _ => panic!("expected the event {name:?}, got {line:?}"),
        }
    }

    /// Writes an empty line to the program.
    pub async fn nudge(&mut self) {
        self.tell("").await;
    }

    /// Writes a line to the program.
    pub async fn tell(&mut self, line: &str) {
        self.child
            .stdin
            .as_mut()
            .expect("piped")
            .write_all(format!("{line}\n").as_bytes())
            .await
            .expect("the peer has exited");
    }

    /// Waits for the program to exit, and returns whether it succeeded.
    pub async fn succeeds(&mut self) -> bool {
        let status =
            tokio::time::timeout(TIME_LIMIT, self.child.wait()).await.expect("the peer hangs");
        status.expect("cannot wait for the peer").success()
    }
}

/// A build of libsrt. While [`drop_in::is_on`], our library takes the place of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Libsrt {
    /// The system's, which has neither groups nor AES-GCM.
    Packaged,
    /// One that has both, installed under the prefix that `CLOSECODE_LIBSRT` names.
    Full,
}

impl Libsrt {
    /// Starts the C peer, which is kept in `directory`.
    pub fn spawn(self, directory: &str, arguments: &[&str]) -> Peer {
        if !drop_in::is_on() {
            return Peer::spawn(self.peer(directory), arguments);
        }
        let program = Self::Packaged.peer(directory);
        let search_path = drop_in::search_path(program);
        Peer::start(Command::new(program).args(arguments).env("LD_LIBRARY_PATH", search_path))
    }

    /// Compiles `peers/libsrt_*.c` into `directory` against this build, once per process.
    pub fn peer(self, directory: &str) -> &'static Path {
        static PROGRAMS: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
        PROGRAMS[self as usize].get_or_init(|| {
            let program = Path::new(directory).join(format!("libsrt_peer_{self:?}"));
            // Another run of the suite may be using the program, so it is replaced in one step.
            let draft = program.with_extension(std::process::id().to_string());
            let compiled =
                std::process::Command::new("cc")
                    .args(["-std=c11", "-O2", "-Wall", "-Wextra", "-Werror", "-pthread"])
                    .args(["peer", "orders", "stream", "group"].map(|part| {
                        format!("{}/peers/libsrt_{part}.c", env!("CARGO_MANIFEST_DIR"))
                    }))
                    .args(self.compiler_flags())
                    .args(["-lsrt", "-o"])
                    .arg(&draft)
                    .status();
            assert!(
                compiled.is_ok_and(|status| status.success()),
                "cannot build against libsrt ({self:?}); {INSTALL_HINT}"
            );
            std::fs::rename(draft, &program).expect("cannot put the program in place");
            program
        })
    }

    fn compiler_flags(self) -> Vec<String> {
        if self == Self::Packaged {
            return Vec::new();
        }
        let prefix = std::env::var("CLOSECODE_LIBSRT").unwrap_or_default();
        assert!(
            Path::new(&prefix).is_absolute() && Path::new(&prefix).join("include/srt").is_dir(),
            "set CLOSECODE_LIBSRT to the absolute install prefix of a libsrt 1.5.4 or later that \
             has bonding and the AEAD preview; it is {prefix:?}"
        );
        vec![
            "-DENABLE_AEAD_API_PREVIEW".to_owned(),
            format!("-I{prefix}/include"),
            format!("-L{prefix}/lib"),
            format!("-Wl,-rpath,{prefix}/lib"),
        ]
    }
}
