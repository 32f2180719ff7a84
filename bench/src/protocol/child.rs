//! A child's end of the conversation.

use std::{future, process};

use anyhow::{Error, Result};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

use super::{Event, Report, Window};
use crate::content::Corrupt;

pub(crate) fn listening(port: u16) {
    say(&Event::Ready(port));
}

pub(crate) fn connected() {
    say(&Event::Ready(0));
}

pub(crate) async fn window() -> Result<Window> {
    let mut line = String::new();
    BufReader::new(stdin()).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

/// Never returns, which keeps the caller's connections open.
pub(crate) async fn conclude<T>(report: Report) -> T {
    say(&Event::Report(report));
    future::pending().await
}

/// Spawns a task whose failure is the whole child's.
pub(crate) fn spawn_vital(task: impl Future<Output = Result<()>> + Send + 'static) {
    tokio::spawn(async {
        if let Err(error) = task.await {
            fail(&error);
        }
    });
}

pub(crate) fn fail(error: &Error) -> ! {
    say(&if error.is::<Corrupt>() { Event::Corrupt } else { Event::Failed(format!("{error:#}")) });
    process::exit(1)
}

fn say(event: &Event) {
    println!("{}", serde_json::to_string(event).expect("events hold only numbers and text"));
}
