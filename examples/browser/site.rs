//! Hands out the page, and what it needs to know about the server.

use std::{future::ready, net::SocketAddr, time::Duration};

use closecode::{Advice, CloseCode, Code, CodeRegistry, ResetCode};
use closecode_webtransport::tls::Fingerprint;
use futures::{StreamExt, stream};
use hyper::{
    Response, StatusCode, header::CONTENT_TYPE, http, server::conn::http1, service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::timeout};

const MAX_CLIENTS: usize = 32;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn serve(web: TcpListener, setup: Value) {
    let setup = setup.to_string();
    let clients = stream::repeat(()).then(|()| web.accept());
    let answers = clients.for_each_concurrent(MAX_CLIENTS, |accepted| async {
        if let Ok((client, _)) = accepted {
            let service = service_fn(|request| ready(answer(request.uri().path(), &setup)));
            let exchange = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(client), service);
            let _ = timeout(CLIENT_TIMEOUT, exchange).await;
        }
    });
    answers.await;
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

fn answer(path: &str, setup: &str) -> http::Result<Response<String>> {
    let (status, kind, body) = match path {
        "/" => (StatusCode::OK, "text/html", include_str!("index.html")),
        "/page.js" => (StatusCode::OK, "text/javascript", include_str!("page.js")),
        "/setup.json" => (StatusCode::OK, "application/json", setup),
        _ => (StatusCode::NOT_FOUND, "text/plain", "not found"),
    };
    let kind = format!("{kind}; charset=utf-8");
    Response::builder().status(status).header(CONTENT_TYPE, kind).body(body.into())
}
