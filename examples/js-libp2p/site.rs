//! Hands out the page, and what it needs to know about the node.

use std::{env, fs, path::PathBuf};

use closecode::CloseCode;
use libp2p::Multiaddr;
use serde_json::json;
use tokio::net::TcpListener;

use crate::{FORBIDDEN, web};

/// The page's script with js-libp2p, or else how to make it.
pub(crate) fn read_bundle() -> Result<String, String> {
    let examples = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let folder = PathBuf::from(examples).join("js-libp2p");
    fs::read_to_string(folder.join("bundle.js")).map_err(|error| {
        format!(
            "cannot read the page's bundle.js: {error}\nTo build it, run:\n    \
             (cd {folder:?} && npm ci && npm run build)"
        )
    })
}

pub(crate) async fn serve(listener: TcpListener, bundle: String, node: Multiaddr) {
    // Only numbers travel, so the page is handed the names.
    let codes = CloseCode::NAMED.iter().map(|code| {
        json!({
            "code": code.value(),
            "name": code.to_string(),
            "meaning": code.description(),
            "advice": code.advice().to_string(),
        })
    });
    let codes: Vec<_> = codes.collect();
    let setup =
        json!({ "address": node.to_string(), "forbidden": FORBIDDEN.as_ref(), "codes": codes });
    let files = [
        ("/", "text/html", include_str!("index.html")),
        ("/bundle.js", "text/javascript", &bundle),
        ("/setup.json", "application/json", &setup.to_string()),
    ];
    web::serve(listener, &files).await;
}
