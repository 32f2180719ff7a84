//! Runs one trial: starts the processes, gives them a window, and watches what they use in it.

mod libsrt;
mod outcome;
pub(crate) mod pipe;
mod process;
mod usage;
mod wire;

use std::{env, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::{time::timeout, try_join};

use self::process::Child;
pub(crate) use self::{libsrt::Tuning, outcome::Outcome, process::exec_tethered, wire::Wire};
use crate::{
    clock::{self, nanos},
    peers::Peer,
    protocol::{Job, Side, Window},
    relay::Link,
    role::{Part, Role},
};

/// What a trial may take beyond its window, mostly to make its connections.
const TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) warm_up: Duration,
    pub(crate) window: Duration,
    /// How long the window's last live messages get to arrive.
    pub(crate) grace: Duration,
}

impl Timing {
    fn begin_now(&self) -> Window {
        let begin = clock::now();
        let start = begin + nanos(self.warm_up);
        let end = start + nanos(self.window);
        Window { begin, start, end, cutoff: end + nanos(self.grace) }
    }

    fn limit(&self) -> Duration {
        self.warm_up + self.window + self.grace + TIME_LIMIT
    }

    /// A child exits after this long, should the harness not have killed it.
    fn lifetime(&self) -> Duration {
        self.limit() + TIME_LIMIT
    }

    async fn bound<T>(&self, trial: impl Future<Output = Result<T>>) -> Result<T> {
        timeout(self.limit(), trial).await.ok().context("the trial took too long")?
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Program {
    Rust(Peer),
    Libsrt(Tuning),
    /// The same C program, loaded with our library in libsrt's place.
    DropIn,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trial {
    pub(crate) sender: Program,
    pub(crate) receiver: Program,
    pub(crate) job: Job,
    pub(crate) link: Option<Link>,
}

impl Trial {
    /// With the same program at both ends, and no relay.
    pub(crate) fn new(program: Program, job: Job) -> Self {
        Self { sender: program, receiver: program, job, link: None }
    }

    pub(crate) async fn run(self, timing: Timing) -> Result<Outcome> {
        self.run_on(timing, None).await
    }

    /// Without a wire, on loopback.
    pub(crate) async fn run_on(self, timing: Timing, wire: Option<&Wire>) -> Result<Outcome> {
        timing.bound(self.conduct(timing, wire)).await
    }

    async fn conduct(self, timing: Timing, wire: Option<&Wire>) -> Result<Outcome> {
        let mut listener = self.start(Side::Listener, timing, wire).await?;
        let mut ports = vec![listener.ready().await?];
        let memory_before = usage::resident_bytes(listener.id())?;

        let mut relay = None;
        if let Some(link) = self.link {
            let command = role(Part::Relay { link, receiver_port: ports[0] }, timing.lifetime())?;
            ports.push(relay.insert(Child::start("relay", &command)?).ready().await?);
        }
        let mut caller =
            self.start(Side::Caller { port: ports[ports.len() - 1] }, timing, wire).await?;
        caller.ready().await?;
        let listener_id = listener.id();
        let (mut sender, mut receiver) =
            if self.job.is_fan_out() { (listener, caller) } else { (caller, listener) };

        let window = timing.begin_now();
        let watched = usage::watch(sender.id(), receiver.id(), window);
        let relayed = async {
            match &mut relay {
                Some(relay) => relay.work(window).await,
                None => Ok(Default::default()),
            }
        };
        let (received, relayed, sent, usage) =
            try_join!(biased; receiver.work(window), relayed, sender.work(window), watched)?;
        ensure!(sent.verified + received.verified > 0, "neither end has verified anything");

        Ok(Outcome {
            job: self.job,
            window,
            sent,
            received,
            relayed,
            sender_cores: usage.sender_cores,
            receiver_cores: usage.receiver_cores,
            receiver_growth: usage.receiver_resident.saturating_sub(memory_before),
            kernel_drops: usage::udp_drops(listener_id, &ports)?,
        })
    }

    async fn start(&self, side: Side, timing: Timing, wire: Option<&Wire>) -> Result<Child> {
        let (name, program) = if self.job.is_sender(side) {
            ("sender", self.sender)
        } else {
            ("receiver", self.receiver)
        };
        let (job, lifetime) = (self.job, timing.lifetime());
        let mut command = wire.map(|wire| wire.enter(side)).unwrap_or_default();
        match program {
            Program::Rust(peer) => command.extend(role(Part::End { peer, side, job }, lifetime)?),
            Program::Libsrt(tuning) => {
                command.push(libsrt::program().await?.display().to_string());
                command.extend(libsrt::arguments(side, job, tuning, lifetime)?);
            }
            Program::DropIn => {
                command.extend(libsrt::drop_in().await?);
                command.extend(libsrt::arguments(side, job, Tuning::Defaults, lifetime)?);
            }
        }
        Child::start(name, &command)
    }
}

/// The command that runs this program in a role.
fn role(part: Part, lifetime: Duration) -> Result<Vec<String>> {
    let role = serde_json::to_string(&Role { part, lifetime })?;
    Ok(vec![env::current_exe()?.display().to_string(), "role".to_owned(), role])
}
