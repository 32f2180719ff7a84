//! Clicks through the browser examples in Chromium, and tries `monitoring/` on a real Prometheus.

#[path = "../../crates/closecode-webtransport/tests/interop/chromium.rs"]
mod chromium;
#[path = "interop/dashboard.rs"]
mod dashboard;
#[path = "interop/js_libp2p.rs"]
mod js_libp2p;
mod monitored;
#[path = "interop/prometheus.rs"]
mod prometheus;
#[path = "../web.rs"]
mod web;

use std::{process::Stdio, time::Duration};

use closecode::{Advice, CloseCode, ResetCode};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    time::timeout,
};

use crate::chromium::Chromium;

const MARKUP: &str = r#"<img src=x onerror="document.title='run'"> &amp; <b>bold</b>"#;

/// Waits until `expression` has a value, and looks again at each change of the page.
async fn once_there(page: &mut Chromium, expression: &str) -> Value {
    let script = format!(
        "new Promise((resolve) => {{
            const look = () => {{ const value = {expression}; if (value) resolve(value); }};
            new MutationObserver(look).observe(document.body, {{childList: true, subtree: true}});
            look();
        }})"
    );
    page.eval(&script).await
}

/// The name and the facts that the page shows after a click.
async fn click(page: &mut Chromium, kind: &str, name: &str) -> Value {
    let button = format!(
        "[...document.querySelectorAll('#{kind} button')].find((b) => b.textContent === '{name}')"
    );
    page.eval(&format!("endings.replaceChildren(); {button}.click()")).await;
    let texts = "[...endings.querySelectorAll('.name, dd')].map((cell) => cell.textContent)";
    once_there(page, &format!("endings.firstChild && {texts}")).await
}

#[tokio::test]
async fn the_page_explains_every_code_and_shows_markup_as_text() {
    let mut server = Command::new(env!("CARGO_BIN_EXE_browser"));
    let mut server = server.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let first = timeout(Duration::from_secs(30), lines.next_line()).await.unwrap();
    let mut page = Chromium::open(first.unwrap().unwrap().strip_prefix("open ").unwrap()).await;
    once_there(&mut page, "document.getElementById('status').textContent === 'open'").await;
    page.eval(&format!("message.value = {}", json!(MARKUP))).await;

    let facts = |name: &str, meaning: &str, advice: Advice| {
        vec![name.to_owned(), meaning.to_owned(), advice.to_string()]
    };
    for code in ResetCode::NAMED.iter().filter(|code| code.check_sendable().is_ok()) {
        let name = code.to_string();
        let expected = facts(&name, code.description(), code.advice());
        assert_eq!(click(&mut page, "reset", &name).await, json!(expected));
    }
    for code in CloseCode::NAMED.iter().filter(|code| code.check_sendable().is_ok()) {
        let name = code.to_string();
        let expected = [facts(&name, code.description(), code.advice()), vec![MARKUP.into()]];
        assert_eq!(click(&mut page, "close", &name).await, json!(expected.concat()));
    }
    let own = ["SIGNED_OUT", "the user has signed out in another tab", "do not retry", MARKUP];
    assert_eq!(click(&mut page, "close", "SIGNED_OUT").await, json!(own));
    let logged = async {
        let expected = "session closed by this end with SIGNED_OUT";
        while !lines.next_line().await.unwrap().unwrap().starts_with(expected) {}
    };
    timeout(Duration::from_secs(30), logged).await.expect("the server does not name the code");
    assert_eq!(page.eval("document.querySelectorAll('img, b').length").await, 0);
    page.quit().await;
}
