//! What only `webtransport://` has.

use closecode::CloseCode;
use closecode_webtransport::{Config, Endpoint, tls::Identity};
use serde_json::json;

use crate::support::{assert_has, in_time, listen, run};

#[tokio::test]
async fn the_path_reaches_the_server_and_its_status_is_a_refusal() {
    let config = Config::default().with_admission(|request| match request.path() {
        "/chat" => Ok(()),
        _ => Err(CloseCode::GATED),
    });
    let tls = Identity::generate().unwrap().server_config().unwrap();
    let server = Endpoint::listen("127.0.0.1:0".parse().unwrap(), tls, config).unwrap();
    let address = format!("webtransport://{}", server.local_addr().unwrap());

    let refused = run(&["dial", &address, "--insecure", "--json"]).await;
    refused.assert_failure(1, "GATED (HTTP status 403)");
    let expected = json!({"event": "refused", "transport": "webtransport", "raw": 403});
    assert_has(&refused.events()[0], &expected);

    let chat = format!("{address}/chat?room=1");
    run(&["dial", &chat, "--insecure", "--close", "close"]).await.assert_success();
    assert_eq!(in_time(server.accept()).await.unwrap().request().query(), Some("room=1"));
}

#[tokio::test]
async fn a_wrong_pin_is_a_refusal() {
    let (_listener, target) = listen("webtransport", &[]).await;
    let dial = run(&["dial", &target.address(), "--pin", &"0".repeat(64)]).await;
    dial.assert_failure(1, "certificate not trusted");
}
