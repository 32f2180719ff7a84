//! Runs one trial: starts the processes, gives them a window, and watches what they use in it.

mod libsrt;
mod outcome;
pub(crate) mod pipe;
mod process;
mod usage;

use std::{env, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use tokio::{time::timeout, try_join};

use self::process::Child;
pub(crate) use self::{libsrt::Tuning, outcome::Outcome, process::exec_tethered};
use crate::{
    clock::{self, nanos},
    peers::Peer,
    protocol::{Job, Side, Window},
    relay::Link,
    role::{Part, Role},
};

/// What a trial may take beyond its window, mostly to make its connections.
const PATIENCE: Duration = Duration::from_secs(30);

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
        self.warm_up + self.window + self.grace + PATIENCE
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
        timing.bound(self.conduct(timing)).await
    }

    async fn conduct(self, timing: Timing) -> Result<Outcome> {
        let lifetime = timing.limit() + PATIENCE;
        let mut receiver = self.start("receiver", self.receiver, Side::Receiver, lifetime).await?;
        let mut ports = vec![receiver.ready().await?];
        let memory_before = usage::resident_bytes(receiver.id())?;

        let mut relay = None;
        if let Some(link) = self.link {
            let part = Part::Relay { link, receiver_port: ports[0] };
            ports.push(relay.insert(start_role("relay", part, lifetime)?).ready().await?);
        }
        let side = Side::Sender { port: ports[ports.len() - 1] };
        let mut sender = self.start("sender", self.sender, side, lifetime).await?;
        sender.ready().await?;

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
            kernel_drops: usage::udp_drops(&ports)?,
        })
    }

    async fn start(
        &self,
        name: &'static str,
        program: Program,
        side: Side,
        lifetime: Duration,
    ) -> Result<Child> {
        match program {
            Program::Rust(peer) => {
                start_role(name, Part::End { peer, side, job: self.job }, lifetime)
            }
            Program::Libsrt(tuning) => {
                let arguments = libsrt::arguments(side, self.job, tuning, lifetime)?;
                Child::start(name, libsrt::program().await?, &arguments)
            }
            Program::DropIn => {
                let mut arguments = libsrt::drop_in().await?;
                arguments.extend(libsrt::arguments(side, self.job, Tuning::Defaults, lifetime)?);
                Child::start(name, Path::new("env"), &arguments)
            }
        }
    }
}

fn start_role(name: &'static str, part: Part, lifetime: Duration) -> Result<Child> {
    let role = serde_json::to_string(&Role { part, lifetime })?;
    Child::start(name, &env::current_exe()?, &["role".to_owned(), role])
}
