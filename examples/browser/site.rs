//! Hands out the page, and what it needs to know about the server.

use std::net::SocketAddr;

use closecode::{Advice, CloseCode, Code, CodeRegistry, ResetCode};
use closecode_webtransport::tls::Fingerprint;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::web;

pub(crate) async fn serve(listener: TcpListener, setup: Value) {
    let files = [
        ("/", "text/html", include_str!("index.html")),
        ("/page.js", "text/javascript", include_str!("page.js")),
        ("/setup.json", "application/json", &setup.to_string()),
    ];
    web::serve(listener, &files).await;
}

/// The page has no table of its own. It gets libp2p's definitions, and those of the registry.
pub(crate) fn setup(webtransport: SocketAddr, hash: Fingerprint, codes: &CodeRegistry) -> Value {
    macro_rules! table {
        ($space:ident, $kind:path, $unnamed:literal) => {{
            let builtin = $space::NAMED.iter().copied().chain([$space::new($unnamed)]);
            let builtin = builtin.filter(|code| code.check_sendable().is_ok()).map(|code| {
                row(code.value(), &code.to_string(), Some(code.description()), code.advice())
            });
            let own = codes.iter().filter_map(|own| match own.code() {
                $kind(code) => Some(row(code.value(), own.name(), own.meaning(), own.advice())),
                _ => None,
            });
            builtin.chain(own).collect::<Vec<_>>()
        }};
    }
    json!({
        "url": format!("https://{webtransport}/"),
        "hash": hash.as_bytes(),
        "close": table!(CloseCode, Code::Close, 0x1_0000),
        "reset": table!(ResetCode, Code::Reset, 128),
    })
}

fn row(code: impl Into<u32>, name: &str, meaning: Option<&str>, advice: Advice) -> Value {
    let meaning = meaning.unwrap_or_default();
    json!({ "code": code.into(), "name": name, "meaning": meaning, "advice": advice.to_string() })
}
