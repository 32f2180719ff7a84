//! A headless Firefox with one page, which fetches its orders from the test and posts the outcomes.

use std::{env, fs, process::Stdio, time::Duration};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
    select,
    time::timeout,
};

/// Far above what any call needs, the browser's start included.
const TIMEOUT: Duration = Duration::from_secs(60);

const PAGE: &str = r#"<!doctype html><link rel="icon" href="data:,"><script type="module">
for (let outcome = {}; ; ) {
  const order = await fetch("/", { method: "POST", body: JSON.stringify(outcome) });
  outcome = await order.json().then(eval).then((value) => ({ value }), (e) => ({ error: `${e}` }));
}
</script>"#;

/// No name resolves, and nothing runs in the background that would ask for one. Nor is there a spare
/// connection, which would hold up a server that takes one at a time.
const PREFERENCES: &[(&str, &str)] = &[
    ("network.dns.disabled", "true"),
    ("network.trr.mode", "5"),
    ("network.proxy.type", "0"),
    ("network.captive-portal-service.enabled", "false"),
    ("network.connectivity-service.enabled", "false"),
    ("network.http.connection-retry-timeout", "0"),
    ("network.http.speculative-parallel-limit", "0"),
    ("app.normandy.enabled", "false"),
    ("app.update.disabledForTesting", "true"),
    ("browser.aboutwelcome.enabled", "false"),
    ("browser.newtab.preload", "false"),
    ("browser.newtabpage.enabled", "false"),
    ("browser.preonboarding.enabled", "false"),
    ("browser.region.network.url", r#""""#),
    ("browser.safebrowsing.blockedURIs.enabled", "false"),
    ("browser.safebrowsing.downloads.enabled", "false"),
    ("browser.safebrowsing.malware.enabled", "false"),
    ("browser.safebrowsing.phishing.enabled", "false"),
    ("browser.safebrowsing.update.enabled", "false"),
    ("browser.search.update", "false"),
    ("browser.startup.homepage_override.mstone", r#""ignore""#),
    ("browser.topsites.contile.enabled", "false"),
    ("datareporting.healthreport.uploadEnabled", "false"),
    ("datareporting.policy.dataSubmissionEnabled", "false"),
    ("datareporting.usage.uploadEnabled", "false"),
    ("dom.push.connection.enabled", "false"),
    ("extensions.getAddons.cache.enabled", "false"),
    ("extensions.systemAddon.update.enabled", "false"),
    ("extensions.update.enabled", "false"),
    ("media.gmp-manager.updateEnabled", "false"),
    ("services.settings.server", r#""data:,#remote-settings-dummy/v1""#),
    ("telemetry.fog.test.localhost_port", "-1"),
    ("toolkit.telemetry.unified", "false"),
];

pub(crate) struct Firefox {
    child: Child,
    listener: TcpListener,
    /// The page's request for its next order.
    waiting: Option<TcpStream>,
    _profile: TempDir,
}

impl Firefox {
    /// Starts `$CLOSECODE_FIREFOX`, or else `firefox-esr`.
    pub(crate) async fn open() -> Self {
        let profile = TempDir::new().unwrap();
        let lines = PREFERENCES.iter().map(|(name, to)| format!("user_pref({name:?}, {to});\n"));
        fs::write(profile.path().join("user.js"), lines.collect::<String>()).unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let child = Command::new(env::var_os("CLOSECODE_FIREFOX").unwrap_or("firefox-esr".into()))
            .args(["--headless", "--no-remote", "--profile"])
            .arg(profile.path())
            .arg(format!("http://{}/", listener.local_addr().unwrap()))
            .env("HOME", profile.path())
            .env("MOZ_CRASHREPORTER_DISABLE", "1")
            // Mozilla's own switch for tests: Firefox exits sooner than leave the machine.
            .env("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("Firefox is missing");
        let mut this = Self { child, listener, waiting: None, _profile: profile };
        this.outcome().await;
        this
    }

    pub(crate) fn origin(&self) -> String {
        format!("http://{}", self.listener.local_addr().unwrap())
    }

    /// The value of an expression in the page, awaited if it is a promise.
    pub(crate) async fn eval(&mut self, expression: &str) -> Value {
        let request = self.waiting.take().expect("an earlier call was cancelled");
        respond(request, "application/json", &json!(expression).to_string()).await;
        let mut outcome = self.outcome().await;
        assert!(outcome["error"].is_null(), "{expression}: {outcome}");
        outcome["value"].take()
    }

    /// Waits for the exit, so that nothing writes to the profile while it is being removed.
    pub(crate) async fn quit(mut self) {
        self.child.kill().await.unwrap();
    }

    async fn outcome(&mut self) -> Value {
        let posted = async {
            loop {
                let mut socket = BufReader::new(self.listener.accept().await.unwrap().0);
                match read_body(&mut socket).await {
                    Some(body) => return (socket.into_inner(), body),
                    None => respond(socket.into_inner(), "text/html", PAGE).await,
                }
            }
        };
        let (request, body) = select! {
            posted = timeout(TIMEOUT, posted) => posted.expect("Firefox does not answer"),
            status = self.child.wait() => panic!("Firefox has exited: {status:?}"),
        };
        self.waiting = Some(request);
        serde_json::from_slice(&body).unwrap()
    }
}

/// Reads a request. One without a body asks for the page.
async fn read_body(socket: &mut BufReader<TcpStream>) -> Option<Vec<u8>> {
    let mut length = None;
    let mut lines = (&mut *socket).lines();
    while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
        if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length: ") {
            length = Some(value.parse().unwrap());
        }
    }
    let mut body = vec![0; length?];
    socket.read_exact(&mut body).await.unwrap();
    Some(body)
}

async fn respond(mut socket: TcpStream, kind: &str, body: &str) {
    let head =
        format!("Content-Type: {kind}\r\nContent-Length: {}\r\nConnection: close", body.len());
    // Firefox may have given up a connection that it opened ahead of need.
    let _ = socket.write_all(format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}").as_bytes()).await;
}
