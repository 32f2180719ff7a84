//! A program in a host, and what it prints on standard error.

use std::{
    env,
    ffi::OsString,
    io::{BufRead, BufReader},
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::clock;

/// For what takes a moment unless something is wrong.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(30);
const LINES_SHOWN: usize = 15;

pub(super) fn closecode() -> OsString {
    env::var_os("CLOSECODE_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_closecode").into())
}

#[derive(Default)]
struct Log {
    /// All but the statistics. A line that is not JSON is a string.
    events: Vec<Value>,
    totals: Value,
}

/// Dropping it kills the program.
pub(super) struct Program {
    command: String,
    child: Child,
    log: Arc<Mutex<Log>>,
}

impl Program {
    pub(super) fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let program = Self { command: format!("{command:?}"), child, log: Arc::default() };
        let log = program.log.clone();
        thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let event = serde_json::from_str(&line).unwrap_or(Value::String(line));
                match event["event"].as_str() {
                    Some("stats" | "link_stats") => {}
                    Some("totals") => log.lock().unwrap().totals = event,
                    _ => log.lock().unwrap().events.push(event),
                }
            }
        });
        program
    }

    pub(super) fn output(&mut self) -> ChildStdout {
        self.child.stdout.take().unwrap()
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn events(&self, kind: &str) -> Vec<Value> {
        let log = self.log.lock().unwrap();
        log.events.iter().filter(|event| event["event"] == kind).cloned().collect()
    }

    /// The latest `totals` event, or null.
    pub(super) fn totals(&self) -> Value {
        self.log.lock().unwrap().totals.clone()
    }

    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(super) fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub(super) fn end(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        clock::find(TIME_LIMIT, || self.exit_status()).expect("the program ignores the signal")
    }

    pub(super) fn show(&self) {
        let log = self.log.lock().unwrap();
        println!("{}", self.command);
        let latest = &log.events[log.events.len().saturating_sub(LINES_SHOWN)..];
        for event in latest.iter().chain([&log.totals]).filter(|event| !event.is_null()) {
            println!("    {event}");
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            self.show();
        }
    }
}
