//! Runs of the binary that between them print every kind of event, and fill their fields.

use std::{fs, net::SocketAddr, process::Stdio};

use futures::future::join_all;
use serde_json::Value;
use srt_socket::{CloseNotice, Config, Connection, GroupKind, LinkState, Listener};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader, Lines},
    net::UdpSocket,
    process::Child,
};

use crate::support::{command, in_time};

const SRT_LISTENER: &str = "srt://127.0.0.1:0?mode=listener";
const GROUP: (&str, &str) = ("groupconnect=1", "grouptype=broadcast");
const FEC: (&str, &str) = ("packetfilter=fec", "packetfilter=fec,cols:5");

/// A running command, and all that has been read from it.
struct Recording {
    child: Child,
    lines: Lines<Box<dyn AsyncBufRead + Unpin>>,
    events: Vec<Value>,
}

impl Recording {
    fn start(line: &str) -> Self {
        let args: Vec<_> = line.split_whitespace().chain(["--json"]).collect();
        let mut child = command(&args).stdin(Stdio::piped()).spawn().unwrap();
        let output: Box<dyn AsyncRead + Unpin> = match args[0] {
            "pipe" => Box::new(child.stderr.take().unwrap()),
            _ => Box::new(child.stdout.take().unwrap()),
        };
        let output: Box<dyn AsyncBufRead + Unpin> = Box::new(BufReader::new(output));
        Self { child, lines: output.lines(), events: Vec::new() }
    }

    async fn next(&mut self) -> Option<&Value> {
        let line = in_time(self.lines.next_line()).await.unwrap()?;
        self.events.push(serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line}")));
        self.events.last()
    }

    async fn until(&mut self, field: &str, value: &str) -> Value {
        while let Some(event) = self.next().await {
            if event[field] == value {
                return event.clone();
            }
        }
        panic!("no {field} is {value} in {:?}", self.events)
    }

    async fn address(&mut self) -> String {
        self.until("event", "listening").await["addr"].as_str().unwrap().to_owned()
    }

    async fn up_to(mut self, kind: &str) -> Vec<Value> {
        self.until("event", kind).await;
        self.events
    }

    async fn all(mut self) -> Vec<Value> {
        while self.next().await.is_some() {}
        self.events
    }
}

pub(super) async fn events() -> Vec<Value> {
    let alone = [
        "explain",
        "explain --stream",
        "explain 1403 --from srt",
        "explain 70000 --from quic --stream",
        "completions bash",
        "demo",
        "demo --loss 0 --trials 1",
    ];
    let sessions = [
        ("quic://127.0.0.1:0", "", "--insecure --close gated --message banned"),
        ("/ip4/127.0.0.1/tcp/0", "--metrics 127.0.0.1:0", "--reset gated"),
        ("srt://127.0.0.1:0", "", "?streamid=camera --user-data tally --close close"),
    ];
    let (alone, sessions, refusal, redial, group, statistics) = tokio::join!(
        join_all(alone.map(|line| Recording::start(line).all())),
        join_all(sessions.map(session)),
        refusal(),
        redial(),
        group(),
        join_all([GROUP, FEC].map(|keys| statistics(keys, ""))),
    );
    [alone.concat(), sessions.concat(), refusal, redial, group, statistics.concat()].concat()
}

async fn session((address, listening, dialing): (&str, &str, &str)) -> Vec<Value> {
    let mut listener = Recording::start(&format!("listen {address} --once {listening}"));
    let gap = if dialing.starts_with('?') { "" } else { " " };
    let dialer = Recording::start(&format!("dial {}{gap}{dialing}", listener.address().await));
    [dialer.all().await, listener.all().await].concat()
}

async fn refusal() -> Vec<Value> {
    let mut listener = Recording::start("listen srt://127.0.0.1:0?passphrase=open-sesame");
    let dialer = Recording::start(&format!("dial {}", listener.address().await));
    [dialer.all().await, listener.up_to("refused").await].concat()
}

/// A datagram is too long for the target, which then closes.
async fn redial() -> Vec<Value> {
    let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), Config::live()).unwrap();
    let target = listener.local_addr();
    let mut pipe = Recording::start(&format!("pipe udp://127.0.0.1:0 srt://{target} --reconnect"));
    let inlet = pipe.address().await.replace("udp://", "");
    let server = in_time(listener.accept()).await.unwrap();
    pipe.until("event", "connected").await;
    UdpSocket::bind("127.0.0.1:0").await.unwrap().send_to(&[0; 1500], inlet).await.unwrap();
    pipe.until("event", "warning").await;
    server.abort(CloseNotice::plain());
    pipe.up_to("reconnecting").await
}

async fn group() -> Vec<Value> {
    let mut pipe = Recording::start(&format!("pipe {SRT_LISTENER}&groupconnect=1 -"));
    let inlet: SocketAddr = pipe.address().await.replace("srt://", "").parse().unwrap();
    let group = Connection::connect_group(GroupKind::Broadcast, [inlet; 2], Config::live());
    let group = in_time(group).await.unwrap();
    let mut links = group.links();
    while links.iter().any(|link| link.state != LinkState::Active) {
        links = in_time(group.links_changed(&links)).await;
    }
    pipe.until("event", "connected").await;
    group.close_link(links[0].id, CloseNotice::plain().with_message("maintenance"));
    pipe.until("message", "maintenance").await;
    in_time(group.close(CloseNotice::plain())).await.unwrap();
    pipe.all().await
}

/// The sender's events, with these URL keys at each end.
async fn statistics((listening, calling): (&str, &str), options: &str) -> Vec<Value> {
    let secret = "passphrase=open-sesame";
    let mut far = Recording::start(&format!("pipe {SRT_LISTENER}&{secret}&{listening} -"));
    let target = format!("{}?{secret}&{calling}", far.address().await);
    let mut near = Recording::start(&format!("pipe - {target} --stats 1h {options}"));
    near.child.stdin.take().unwrap().write_all(&[0; 1316]).await.unwrap();
    near.all().await
}

/// The statistics of a group, whose last row is a link's.
pub(super) async fn csv() -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.csv");
    statistics(GROUP, &format!("--stats-file {}", path.display())).await;
    fs::read_to_string(path).unwrap()
}
