//! `closecode demo --loss`: how many close codes get over a path that loses datagrams.

use std::{future::pending, time::Duration};

use closecode::{CloseCode, Connection, Origin};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use tokio::{select, sync::Mutex, time::timeout};

use super::{
    relay::Relay,
    trial::{Attempt, Code, Server, TIME_LIMIT},
};
use crate::{colour::Palette, columns, failure::Failure, output::Output, transport::Transport};

const DEADLINE: Duration = Duration::from_secs(3);
/// Each needs three sockets, and some systems allow a process 256.
const TRIALS_AT_A_TIME: usize = 25;

const TCP_NOTE: &str =
    "yamux ran on TCP with no loss: a user-space relay cannot drop TCP's packets.";

#[derive(Serialize)]
#[serde(tag = "event", rename = "delivery")]
struct Tally {
    transport: Transport,
    /// Absent where none could be applied.
    loss: Option<f64>,
    within_ms: u128,
    sent: usize,
    arrived: usize,
    misread: usize,
    share: f64,
    datagrams: Option<u32>,
    dropped: Option<u32>,
    note: Option<&'static str>,
}

#[derive(Default)]
struct Outcome {
    /// Whether the reason that was read as the peer's is the one that it sent, if one was.
    is_right: Option<bool>,
    datagrams: u32,
    dropped: u32,
}

pub(super) async fn run(loss: f64, trials: usize, output: &Output) -> Result<(), Failure> {
    let mut tallies = Vec::new();
    for &transport in Transport::BUILT {
        let loss = (transport != Transport::Yamux).then_some(loss);
        let cannot = |error| Failure::job(format!("cannot run the trials of {transport}: {error}"));
        let tally = select! {
            tally = Tally::measure(transport, loss, trials) => tally.map_err(cannot)?,
            () = output.broken() => return Ok(()),
        };
        output.json_only(&tally).await;
        tallies.push(tally);
    }
    output.human_only(&render(&tallies, output.palette())).await;
    match tallies.iter().find(|tally| tally.misread > 0) {
        Some(Tally { misread, transport, .. }) => {
            Err(Failure::job(format!("{misread} codes over {transport} were read as another")))
        }
        None => Ok(()),
    }
}

impl Tally {
    async fn measure(transport: Transport, loss: Option<f64>, sent: usize) -> Attempt<Self> {
        let codes = CloseCode::NAMED.iter().filter(|code| code.check_sendable().is_ok());
        // Handshakes that compete for the processor look like a long path, and slow every timer.
        let handshaking = Mutex::new(());
        let outcomes: Vec<_> = stream::iter(codes.cycle().take(sent))
            .map(|&code| trial(code, transport, loss, &handshaking))
            .buffer_unordered(TRIALS_AT_A_TIME)
            .try_collect()
            .await?;

        let count = |is_right| outcomes.iter().filter(|it| it.is_right == Some(is_right)).count();
        Ok(Self {
            transport,
            loss,
            within_ms: DEADLINE.as_millis(),
            sent,
            arrived: count(true),
            misread: count(false),
            share: count(true) as f64 / sent as f64,
            datagrams: loss.map(|_| outcomes.iter().map(|outcome| outcome.datagrams).sum()),
            dropped: loss.map(|_| outcomes.iter().map(|outcome| outcome.dropped).sum()),
            note: loss.is_none().then_some(TCP_NOTE),
        })
    }

    fn row(&self) -> Vec<String> {
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        let dropped = self.dropped.zip(self.datagrams);
        vec![
            self.transport.to_string(),
            self.loss.map_or("none".to_owned(), percent),
            dropped.map_or("-".to_owned(), |(dropped, all)| format!("{dropped} of {all}")),
            format!("{} of {}", self.arrived, self.sent),
            percent(self.share),
        ]
    }
}

async fn trial(
    code: CloseCode,
    transport: Transport,
    loss: Option<f64>,
    handshaking: &Mutex<()>,
) -> Attempt<Outcome> {
    let turn = handshaking.lock().await;
    let mut server = Server::start(Code::Close(code), transport).await?;
    let Some(loss) = loss else {
        let (sender, reader) = timeout(TIME_LIMIT, server.pair(server.addr())).await??;
        let is_right = close(code, &*sender, &*reader).await;
        return Ok(Outcome { is_right, ..Outcome::default() });
    };

    let relay = Relay::bind(server.addr()).await?;
    let exchange = async {
        let (sender, reader) = timeout(TIME_LIMIT, server.pair(relay.addr()?)).await??;
        drop(turn);
        relay.lose(loss);
        let is_right = close(code, &*sender, &*reader).await;
        Ok(Outcome { is_right, datagrams: relay.datagrams.get(), dropped: relay.dropped.get() })
    };
    select! {
        outcome = exchange => outcome,
        Err(error) = relay.run() => Err(error.into()),
    }
}

async fn close(code: CloseCode, sender: &dyn Connection, reader: &dyn Connection) -> Option<bool> {
    let send = async {
        // Only what the reader gets counts.
        let _ = sender.close(code, "").await;
        pending().await
    };
    let read = select! {
        read = timeout(DEADLINE, reader.closed()) => read.ok()?,
        never = send => never,
    };
    (read.by() == Origin::Remote).then(|| read.code() == code)
}

fn render(tallies: &[Tally], palette: Palette) -> String {
    let heading = ["transport", "loss each way", "datagrams dropped", "reasons arrived", "share"];
    let rows = [columns::heading(heading, palette)].into_iter();
    let rows: Vec<_> = rows.chain(tallies.iter().map(Tally::row)).collect();
    format!(
        "{}\n\nEach trial connects without loss, turns the loss on, and closes with a code.\n\
         A reason arrived if the other side read that code within {DEADLINE:?}.\n{TCP_NOTE}",
        columns::align(&rows),
    )
}
