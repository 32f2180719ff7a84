//! Where events go, for people or as JSON lines.

use std::{
    env,
    fmt::Display,
    io::{self, IsTerminal},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::SystemTime,
};

use futures::{FutureExt, future::BoxFuture};
use serde::Serialize;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::Mutex,
};
use tokio_util::sync::CancellationToken;

use crate::{
    colour::{Palette, Style},
    failure::Failure,
    hang_up,
};

/// Removes a status line.
pub(crate) const ERASE_LINE: &str = "\r\x1b[K";

/// An event that is one line in either form.
pub(crate) trait Line: Serialize + Display {
    fn style(&self) -> Style;
}

/// Writes are asynchronous, so a slow reader holds up only those who have something to print.
#[derive(Clone)]
pub(crate) struct Output(Arc<Shared>);

struct Shared {
    json: bool,
    palette: Palette,
    is_hushed: AtomicBool,
    screen: Mutex<Screen>,
    error: OnceLock<io::Error>,
    broken: CancellationToken,
}

struct Screen {
    stream: Box<dyn AsyncWrite + Send + Unpin>,
    /// Whether a status line is showing, which the next line replaces.
    has_status: bool,
    /// Starts with the first write, so that a job which has nothing to say yet is not cut short.
    hang_up: Option<BoxFuture<'static, ()>>,
}

impl Output {
    pub(crate) fn standard_output(json: bool) -> Self {
        let hang_up = hang_up::watch(io::stdout()).boxed();
        Self::new(tokio::io::stdout(), Some(hang_up), json, Palette::of(io::stdout(), json))
    }

    pub(crate) fn standard_error(json: bool) -> Self {
        let hang_up = hang_up::watch(io::stderr()).boxed();
        Self::new(tokio::io::stderr(), Some(hang_up), json, Palette::of(io::stderr(), json))
    }

    #[cfg(test)]
    pub(crate) fn file(file: tokio::fs::File) -> Self {
        Self::new(file, None, false, Palette::default())
    }

    fn new(
        stream: impl AsyncWrite + Send + Unpin + 'static,
        hang_up: Option<BoxFuture<'static, ()>>,
        json: bool,
        palette: Palette,
    ) -> Self {
        Self(Arc::new(Shared {
            json,
            palette,
            is_hushed: AtomicBool::new(false),
            screen: Mutex::new(Screen { stream: Box::new(stream), has_status: false, hang_up }),
            error: OnceLock::new(),
            broken: CancellationToken::new(),
        }))
    }

    pub(crate) fn is_json(&self) -> bool {
        self.0.json
    }

    pub(crate) fn palette(&self) -> Palette {
        self.0.palette
    }

    pub(crate) async fn event(&self, event: &impl Line) {
        self.json_only(event).await;
        self.human_only(&self.0.palette.paint(event.style(), event)).await;
    }

    pub(crate) async fn json_only(&self, event: &impl Serialize) {
        if self.0.json {
            self.write_line(to_json(event)).await;
        }
    }

    pub(crate) async fn human_only(&self, text: &str) {
        if !self.0.json && !self.0.is_hushed.load(Ordering::Relaxed) {
            self.write_line(text.to_owned()).await;
        }
    }

    /// Drops the text for people from now on.
    pub(crate) fn hush(&self) {
        self.0.is_hushed.store(true, Ordering::Relaxed);
    }

    /// Shows a line on a terminal until the next one.
    pub(crate) async fn status(&self, text: &str) {
        // With wrapping off, so that a narrow terminal does not scroll.
        self.write(format!("\x1b[?7l{text}\x1b[?7h"), true).await;
    }

    pub(crate) async fn clear_status(&self) {
        self.write(String::new(), false).await;
    }

    /// Waits until a write has failed, or the reader has left.
    pub(crate) async fn broken(&self) {
        self.0.broken.cancelled().await;
    }

    pub(crate) fn error(&self) -> Option<&io::Error> {
        self.0.error.get()
    }

    /// Fails if output was lost, unless its reader just left, as `head` does.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        match self.error() {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::job(format!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// The same line, whether for people or not.
    pub(crate) async fn write_line(&self, line: String) {
        self.write(line + "\n", false).await;
    }

    async fn write(&self, mut text: String, is_status: bool) {
        let mut screen = self.0.screen.lock().await;
        if std::mem::replace(&mut screen.has_status, is_status) {
            text.insert_str(0, ERASE_LINE);
        }
        let written = async {
            screen.stream.write_all(text.as_bytes()).await?;
            screen.stream.flush().await
        };
        if let Err(error) = written.await {
            self.fail(error);
        } else if let Some(hang_up) = screen.hang_up.take() {
            let output = self.clone();
            tokio::spawn(hang_up.map(move |()| output.fail(io::ErrorKind::BrokenPipe.into())));
        }
    }

    fn fail(&self, error: io::Error) {
        self.0.error.get_or_init(|| error);
        self.0.broken.cancel();
    }
}

/// Whether standard error is a terminal that can show a status line.
pub(crate) fn can_redraw() -> bool {
    io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// In seconds, to the millisecond.
pub(crate) fn unix_time() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as f64 / 1e3
}

/// Whether it does something to the text around it: terminals obey these, line splitters break at
/// them, or they turn the direction of writing.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that stays on one line, and that a terminal only shows.
pub(crate) fn escape(text: &str) -> String {
    let escape = |c: char| if is_active(c) { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// With those characters escaped too that JSON allows raw.
pub(crate) fn to_json(event: &impl Serialize) -> String {
    let json = serde_json::to_string(event).expect("events have only string keys");
    let mut escaped = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if is_active(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}
