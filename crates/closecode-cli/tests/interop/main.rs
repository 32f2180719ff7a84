//! Video from one ffmpeg to another, through the real binary and a lossy relay.

#[cfg(target_os = "linux")]
mod network;

use std::{net::SocketAddr, path::Path, process::Stdio, time::Duration};

use closecode_tests::relay::{Link, Relay};
use serde_json::Value;
use tempfile::{TempDir, tempdir};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStderr, Command},
    time::timeout,
};

const FRAMES: usize = 75;

fn lossy() -> Link {
    Link { loss: 0.05, reorder: 0.01, delay: Duration::from_millis(5), ..Link::default() }
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    timeout(Duration::from_secs(60), work).await.expect("timed out")
}

fn ffmpeg(folder: &Path, args: &str, input: Stdio) -> Child {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-loglevel", "error"]).args(args.split(' ')).current_dir(folder);
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command.spawn().expect("ffmpeg must be installed")
}

async fn printed_by(child: Child) -> String {
    let output = in_time(child.wait_with_output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn decoder(folder: &Path, from: &str, input: Stdio) -> Child {
    ffmpeg(folder, &format!("-f mpegts -i {from} -f framemd5 -"), input)
}

async fn checksums(decoder: Child) -> Vec<String> {
    let listing = printed_by(decoder).await;
    let frames = listing.lines().filter(|line| !line.starts_with('#'));
    frames.map(|line| line.rsplit(' ').next().unwrap().to_owned()).collect()
}

/// A folder with `source.ts`, and the checksums of its decoded frames.
async fn source() -> (TempDir, Vec<String>) {
    let folder = tempdir().unwrap();
    let args = format!("-f lavfi -i testsrc2=s=320x240:r=25 -frames:v {FRAMES} -b:v 1M source.ts");
    printed_by(ffmpeg(folder.path(), &args, Stdio::null())).await;
    let frames = checksums(decoder(folder.path(), "source.ts", Stdio::null())).await;
    assert_eq!(frames.len(), FRAMES);
    (folder, frames)
}

struct Pipe {
    child: Child,
    events: Lines<BufReader<ChildStderr>>,
}

impl Pipe {
    fn start(from: &str, to: &str, input: Stdio) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_closecode"));
        command.args(["pipe", "--json", from, to]).kill_on_drop(true);
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let events = BufReader::new(child.stderr.take().unwrap()).lines();
        Self { child, events }
    }

    async fn until(&mut self, kind: &str) -> Value {
        loop {
            let line = in_time(self.events.next_line()).await.unwrap().expect(kind);
            let event: Value = serde_json::from_str(&line).unwrap();
            if event["event"] == kind {
                return event;
            }
        }
    }

    async fn bound(&mut self) -> SocketAddr {
        let event = self.until("listening").await;
        event["addr"].as_str().unwrap().strip_prefix("srt://").unwrap().parse().unwrap()
    }

    async fn assert_ends_well(mut self) {
        let last = self.until("ended").await;
        assert!(in_time(self.child.wait()).await.unwrap().success(), "{last}");
    }
}

/// The loss is on the second hop, because libsrt as a sender does not repair the end of a stream.
#[tokio::test]
async fn between_two_ffmpegs_that_speak_srt() {
    let (folder, frames) = source().await;
    let listen = "srt://127.0.0.1:0?mode=listener&latency=1s&passphrase=open-sesame";
    let mut pipe = Pipe::start(listen, listen, Stdio::null());
    let (inlet, outlet) = (pipe.bound().await, pipe.bound().await);
    let relay = Relay::start(outlet, lossy()).unwrap();
    let url = |address| format!("srt://{address}?passphrase=open-sesame&pkt_size=1316&linger=5");

    let player = decoder(folder.path(), &url(relay.addr()), Stdio::null());
    pipe.until("connected").await;
    let args = format!("-re -i source.ts -c copy -f mpegts {}", url(inlet));
    printed_by(ffmpeg(folder.path(), &args, Stdio::null())).await;

    assert_eq!(checksums(player).await, frames);
    assert!(relay.to_client().dropped > 0);
    pipe.assert_ends_well().await;
}

#[tokio::test]
async fn between_two_pipes_on_standard_streams() {
    let (folder, frames) = source().await;
    let mut receiver =
        Pipe::start("srt://127.0.0.1:0?mode=listener&latency=1s", "-", Stdio::null());
    let relay = Relay::start(receiver.bound().await, lossy()).unwrap();
    let received = receiver.child.stdout.take().unwrap().try_into().unwrap();
    let player = decoder(folder.path(), "-", received);

    let mut encoder = ffmpeg(folder.path(), "-re -i source.ts -c copy -f mpegts -", Stdio::null());
    let encoded = encoder.stdout.take().unwrap().try_into().unwrap();
    let sender = Pipe::start("-", &format!("srt://{}", relay.addr()), encoded);

    assert_eq!(checksums(player).await, frames);
    assert!(relay.to_server().dropped > 0);
    sender.assert_ends_well().await;
    receiver.assert_ends_well().await;
}
