//! This program as a child of the harness.

use std::{future, panic, process, thread, time::Duration};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::{
    content,
    peers::Peer,
    protocol::{Job, Side, child},
    relay::{self, Link},
};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Role {
    pub(crate) part: Part,
    /// It exits after this long, should the harness not have killed it.
    pub(crate) lifetime: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Part {
    End { peer: Peer, side: Side, job: Job },
    Relay { link: Link, receiver_port: u16 },
}

pub(crate) async fn play(Role { part, lifetime }: Role) -> Result<()> {
    // Profilers group by this name.
    rustix::thread::set_name(match part {
        Part::End { side, job, .. } if job.is_sender(side) => c"sender",
        Part::End { .. } => c"receiver",
        Part::Relay { .. } => c"relay",
    })?;
    thread::spawn(move || {
        thread::sleep(lifetime);
        process::exit(1);
    });
    // The runtime would carry on without the task, and the figures would be wrong.
    panic::set_hook(Box::new(|panic| child::fail(&anyhow!("{panic}"))));
    content::prepare();

    // As a task, since waking the runtime's main future costs a system call.
    child::spawn_vital(async move {
        match part {
            Part::End { peer, side, job } => peer.run(side, job).await,
            Part::Relay { link, receiver_port } => relay::run(link, receiver_port).await,
        }
    });
    future::pending().await
}
