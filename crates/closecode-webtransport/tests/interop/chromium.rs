//! A headless Chromium with one tab, driven through the DevTools protocol on a pipe.

use std::{env, process::Stdio, time::Duration};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    time::timeout,
};

/// Far above what any call needs, the browser's start included.
const TIMEOUT: Duration = Duration::from_secs(60);

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub(crate) struct Chromium {
    child: Child,
    commands: ChildStdin,
    messages: BufReader<ChildStdout>,
    last_id: u64,
    tab: Option<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// Starts `$CLOSECODE_CHROMIUM`, or else `chromium`, and loads `url`.
    pub(crate) async fn open(url: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let mut child = Command::new("sh")
            // The protocol runs on descriptors 3 and 4.
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null"#, "sh"])
            .arg(env::var_os("CLOSECODE_CHROMIUM").unwrap_or("chromium".into()))
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            // As root it does not start otherwise.
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (commands, messages) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let messages = BufReader::new(messages);
        let mut this = Self { child, commands, messages, last_id: 0, tab: None, _profile: profile };

        let target = this.call("Target.createTarget", json!({"url": "about:blank"})).await;
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        this.tab = Some(this.call("Target.attachToTarget", attach).await["sessionId"].take());
        this.call("Page.enable", json!({})).await;
        this.navigate(url).await;
        this
    }

    pub(crate) async fn navigate(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url})).await;
        self.until(|message| message["method"] == "Page.loadEventFired").await;
    }

    /// The value of an expression in the page, awaited if it is a promise.
    pub(crate) async fn eval(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut outcome = self.call("Runtime.evaluate", params).await;
        assert!(outcome["exceptionDetails"].is_null(), "{expression}: {outcome}");
        outcome["result"]["value"].take()
    }

    /// Waits for the exit, so that nothing writes to the profile while it is being removed.
    pub(crate) async fn quit(mut self) {
        self.tab = None;
        self.send("Browser.close", json!({})).await;
        timeout(TIMEOUT, self.child.wait()).await.expect("Chromium does not exit").unwrap();
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params).await;
        let mut answer = self.until(|message| message["id"] == id).await;
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let mut command = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(tab) = &self.tab {
            command["sessionId"] = tab.clone();
        }
        let sent = self.commands.write_all(format!("{command}\0").as_bytes()).await;
        sent.expect("Chromium is missing or has exited");
        self.last_id
    }

    async fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let search = async {
            loop {
                let mut message = Vec::new();
                self.messages.read_until(0, &mut message).await.unwrap();
                assert_eq!(message.pop(), Some(0), "Chromium is missing or has exited");
                let message = serde_json::from_slice(&message).unwrap();
                if is_wanted(&message) {
                    return message;
                }
            }
        };
        timeout(TIMEOUT, search).await.expect("Chromium does not answer")
    }
}
