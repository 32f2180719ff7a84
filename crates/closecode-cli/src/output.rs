//! Standard output, for people or as JSON lines.

use std::{
    fmt::Display,
    io,
    sync::{Arc, OnceLock},
};

use serde::Serialize;
use tokio::{
    io::{AsyncWriteExt, Stdout},
    sync::Mutex,
};
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;

/// Writes are asynchronous, so a slow reader holds up only those who have something to print.
#[derive(Clone)]
pub(crate) struct Output(Arc<Shared>);

struct Shared {
    json: bool,
    stdout: Mutex<Stdout>,
    error: OnceLock<io::Error>,
    broken: CancellationToken,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        Self(Arc::new(Shared {
            json,
            stdout: Mutex::new(tokio::io::stdout()),
            error: OnceLock::new(),
            broken: CancellationToken::new(),
        }))
    }

    pub(crate) async fn event(&self, event: &(impl Serialize + Display)) {
        self.json_only(event).await;
        self.human_only(event).await;
    }

    pub(crate) async fn json_only(&self, event: &impl Serialize) {
        if self.0.json {
            let json = serde_json::to_string(event).expect("events have only string keys");
            self.write_line(escape_controls(&json)).await;
        }
    }

    pub(crate) async fn human_only(&self, text: &impl Display) {
        if !self.0.json {
            self.write_line(text.to_string()).await;
        }
    }

    /// Waits until a write has failed.
    pub(crate) async fn broken(&self) {
        self.0.broken.cancelled().await;
    }

    /// Fails if output was lost, unless its reader just left, as `head` does.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        match self.0.error.get() {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::job(format!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }

    async fn write_line(&self, mut line: String) {
        line.push('\n');
        let mut stdout = self.0.stdout.lock().await;
        let written = async {
            stdout.write_all(line.as_bytes()).await?;
            stdout.flush().await
        };
        if let Err(error) = written.await {
            self.0.error.get_or_init(|| error);
            self.0.broken.cancel();
        }
    }
}

/// JSON allows these raw, but terminals obey some of them and line splitters break at others.
fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
