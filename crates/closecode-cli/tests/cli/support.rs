//! Starting the binary and reading what it prints. Every wait has a time limit, and a child is
//! killed when its test lets go of it.

use std::{net::SocketAddr, process::Stdio, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::timeout,
};

pub(crate) const ALL_SCHEMES: [&str; 5] = ["quic", "tcp+yamux", "srt+yamux", "srt", "webtransport"];
pub(crate) const STREAM_SCHEMES: [&str; 4] = ["quic", "tcp+yamux", "srt+yamux", "webtransport"];

pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(30), work).await.expect("timed out")
}

pub(crate) fn command(args: &[&str]) -> Command {
    command_of(env!("CARGO_BIN_EXE_closecode"), args)
}

pub(crate) fn command_of(program: &str, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).env_remove("CLICOLOR_FORCE").env_remove("RUST_LOG").kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Finished {
    pub(crate) async fn of(child: Child) -> Self {
        let output = in_time(child.wait_with_output()).await.unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub(crate) fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn assert_success(&self) -> &Self {
        assert_eq!((self.status, &*self.stderr), (Some(0), ""), "{self:?}");
        self
    }

    /// Standard error must be one line that names the cause.
    #[track_caller]
    pub(crate) fn assert_failure(&self, status: i32, cause: &str) {
        assert_eq!((self.status, self.stderr.lines().count()), (Some(status), 1), "{self:?}");
        assert!(self.stderr.contains(cause), "no {cause:?} in {self:?}");
    }
}

pub(crate) async fn run(args: &[&str]) -> Finished {
    Finished::of(command(args).spawn().unwrap()).await
}

pub(crate) struct Running {
    pub(crate) child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub(crate) fn start(args: &[&str]) -> Self {
        Self::spawn(command(args))
    }

    pub(crate) fn spawn(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    pub(crate) async fn line(&mut self) -> String {
        in_time(self.patient_line()).await
    }

    /// For a caller with a time limit of its own.
    pub(crate) async fn patient_line(&mut self) -> String {
        self.lines.next_line().await.unwrap().expect("the output ended")
    }

    /// The very next event must have these fields.
    pub(crate) async fn expect(&mut self, fields: Value) -> Value {
        let event = serde_json::from_str(&self.line().await).unwrap();
        assert_has(&event, &fields);
        event
    }

    pub(crate) async fn expect_connected(&mut self) -> Value {
        self.expect(json!({"event": "connected"})).await
    }

    pub(crate) async fn expect_closed(&mut self, by: &str, name: &str) -> Value {
        self.expect(json!({"event": "closed", "by": by, "name": name})).await
    }

    /// Waits for the exit, with nothing more printed.
    pub(crate) async fn finish(mut self) -> Finished {
        assert_eq!(in_time(self.lines.next_line()).await.unwrap(), None);
        Finished::of(self.child).await
    }

    /// Reads and forgets all further lines, so that the command never waits for its output.
    pub(crate) fn ignore_output(mut self) -> Child {
        tokio::spawn(async move { while let Ok(Some(_)) = self.lines.next_line().await {} });
        self.child
    }

    pub(crate) fn close_output(self) -> Child {
        self.child
    }
}

/// A field that is expected to be null must be present too.
#[track_caller]
pub(crate) fn assert_has(event: &Value, fields: &Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(event.get(name), Some(value), "{name} in {event}");
    }
}

pub(crate) fn transport_of(scheme: &str) -> &str {
    match scheme {
        "tcp+yamux" => "yamux",
        "srt+yamux" => "srt",
        other => other,
    }
}

pub(crate) fn address(scheme: &str, place: &str) -> String {
    let options = if scheme == "srt" { "?transtype=file" } else { "" };
    format!("{scheme}://{place}{options}")
}

/// Where a listener can be reached.
pub(crate) struct Target {
    scheme: String,
    pub(crate) bound: SocketAddr,
    pub(crate) pin: Option<String>,
}

impl Target {
    pub(crate) fn announced_in(event: &Value) -> Self {
        let (scheme, bound) = event["addr"].as_str().unwrap().split_once("://").unwrap();
        let pin = event["certificate_sha256"].as_str().map(str::to_owned);
        Self { scheme: scheme.to_owned(), bound: bound.parse().unwrap(), pin }
    }

    pub(crate) fn address(&self) -> String {
        address(&self.scheme, &self.bound.to_string())
    }

    pub(crate) fn dial(&self, options: &[&str]) -> Running {
        self.dial_as(&self.bound.to_string(), options)
    }

    pub(crate) fn dial_as(&self, place: &str, options: &[&str]) -> Running {
        let address = address(&self.scheme, place);
        let pin: Vec<_> = self.pin.iter().flat_map(|pin| ["--pin", pin]).collect();
        Running::start(&[&["--json", "dial", &address], &*pin, options].concat())
    }
}

pub(crate) async fn listen(scheme: &str, options: &[&str]) -> (Running, Target) {
    listen_on(&address(scheme, "127.0.0.1:0"), options).await
}

pub(crate) async fn listen_on(address: &str, options: &[&str]) -> (Running, Target) {
    let mut listener = Running::start(&[&["listen", address, "--json"], options].concat());
    let event = listener.expect(json!({"event": "listening"})).await;
    (listener, Target::announced_in(&event))
}

/// A listener for one connection and its dialer, each past its `connected` event.
pub(crate) async fn pair(scheme: &str, listening: &[&str], dialing: &[&str]) -> (Running, Running) {
    let (mut listener, target) = listen(scheme, &[&["--once"], listening].concat()).await;
    let mut dialer = target.dial(dialing);
    let transport = transport_of(scheme);
    dialer
        .expect(json!({"event": "connected", "transport": transport, "peer": target.bound}))
        .await;
    let accepted = listener.expect(json!({"event": "connected", "transport": transport})).await;
    assert!(accepted["peer"].as_str().unwrap().starts_with("127.0.0.1:"), "{accepted}");
    (listener, dialer)
}

/// Leaves no room in a stream that nobody reads.
#[cfg(unix)]
pub(crate) fn fill(mut stream: &std::os::unix::net::UnixStream) {
    stream.set_nonblocking(true).unwrap();
    while std::io::Write::write(&mut stream, b"\n").is_ok() {}
    stream.set_nonblocking(false).unwrap();
}

/// Sends `peer` more live messages than its receive buffer holds unless that grows, all due in a
/// minute, and waits until it has said that it is full.
pub(crate) async fn fill_receive_buffer(peer: SocketAddr) {
    let config = srt_socket::Config::live().with_latency(Duration::from_secs(60)).unwrap();
    let caller = in_time(srt_socket::Connection::connect(peer, config)).await.unwrap();
    for _ in 0..10_000 {
        caller.send(b"x").await.unwrap();
    }
    in_time(async {
        let mut ticks = tokio::time::interval(Duration::from_millis(20));
        while caller.stats().bytes_acknowledged < 8000 || caller.stats().peer_window > 100 {
            ticks.tick().await;
        }
    })
    .await;
    assert!(caller.stats().bytes_acknowledged <= 8192, "{:?}", caller.stats());
}
