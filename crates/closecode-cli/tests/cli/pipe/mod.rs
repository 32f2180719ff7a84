//! `closecode pipe`, against itself and against peers that are made of the library.

mod codes;
mod endings;
mod files;
mod groups;
mod live;
mod losses;
mod metrics;
mod reconnect;
mod reports;
#[cfg(unix)]
mod same_file;
mod service;
mod stats_file;
mod udp;
mod usage;

use std::{net::SocketAddr, process::Stdio};

use serde_json::{Value, json};
use srt_socket::{Config, Connection, Listener};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStderr, Command},
};

use crate::support::{assert_has, command, in_time};

/// A running `pipe --json`, whose standard input stays open until the test closes it.
struct Pipe {
    child: Child,
    events: Lines<BufReader<ChildStderr>>,
}

impl Pipe {
    fn start(args: &[&str]) -> Self {
        Self::spawn(&mut command(&[&["pipe", "--json"], args].concat()))
    }

    fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let events = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, events }
    }

    async fn next(&mut self) -> Option<Value> {
        let line = in_time(self.events.next_line()).await.unwrap()?;
        Some(serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}")))
    }

    /// Skips to the next event of this kind.
    async fn until(&mut self, kind: &str) -> Value {
        let mut skipped = Vec::new();
        loop {
            match self.next().await {
                Some(event) if event["event"] == kind => return event,
                Some(event) => skipped.push(event),
                None => panic!("no {kind} in {skipped:?}"),
            }
        }
    }

    /// Skips to the next warning that has these words.
    async fn warning(&mut self, words: &str) {
        let has_them = |warning: Value| warning["text"].as_str().unwrap().contains(words);
        in_time(async { while !has_them(self.until("warning").await) {} }).await;
    }

    async fn last_without_a_warning(&mut self) -> Value {
        loop {
            let event = self.next().await.expect("no last line");
            assert_ne!(event["event"], "warning", "{event}");
            if event["event"] == "ended" {
                return event;
            }
        }
    }

    async fn bound(&mut self) -> SocketAddr {
        let event = self.until("listening").await;
        assert_has(&event, &json!({"certificate_sha256": null}));
        event["addr"].as_str().unwrap().split_once("://").unwrap().1.parse().unwrap()
    }

    /// The last line must have these fields, and agree with the exit status.
    async fn ends(&mut self, status: i32, fields: Value) -> Value {
        let last = self.until("ended").await;
        assert_has(&last, &fields);
        assert_has(&last, &json!({"ok": status == 0}));
        assert_eq!(self.next().await, None);
        assert_eq!(in_time(self.child.wait()).await.unwrap().code(), Some(status));
        last
    }

    #[cfg(unix)]
    fn interrupt(&self) {
        self.signal(rustix::process::Signal::INT);
    }

    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        use rustix::process::{Pid, kill_process};
        let pid = Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
    }
}

const LISTEN: &str = "srt://127.0.0.1:0?mode=listener";
const LISTEN_FOR_FILE: &str = "srt://127.0.0.1:0?mode=listener&transtype=file";

/// A listener, and its address up to the options.
fn listener(config: Config) -> (Listener, String) {
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), config).unwrap();
    let url = format!("srt://{}", listener.local_addr());
    (listener, url)
}

async fn call(address: SocketAddr, config: Config) -> Connection {
    in_time(Connection::connect(address, config)).await.unwrap()
}

async fn next_message(connection: &Connection) -> Vec<u8> {
    let mut message = Vec::new();
    in_time(connection.recv(&mut message)).await.unwrap().expect("the stream ended");
    message
}

fn path_in(folder: &TempDir, name: &str) -> String {
    folder.path().join(name).to_str().unwrap().to_owned()
}

fn sample(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}
