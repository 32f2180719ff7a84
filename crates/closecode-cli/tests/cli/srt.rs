//! What `listen` and `dial` have on SRT alone: live mode, user data, and refusals on both sides.

use serde_json::json;

use crate::support::{Running, assert_has, listen_on, run};

#[tokio::test]
async fn a_bare_address_is_live_and_user_data_crosses_both_ways() {
    let (mut listener, target) = listen_on("srt://127.0.0.1:0", &["--user-data", "on air"]).await;
    let url = format!("srt://{}?transtype=live", target.bound);
    let mut dialer = Running::start(&["dial", &url, "--user-data=a\nb", "--user-data-kind=7"]);

    listener.expect_connected().await;
    let expected = json!({"event": "user_data", "kind": 7, "text": "a\nb", "hex": "610a62"});
    assert!(listener.expect(expected).await["timestamp"].is_u64());
    assert!(dialer.line().await.ends_with("connected"));
    assert!(dialer.line().await.ends_with(r#"user data of kind 0: "on air""#));
}

#[tokio::test]
async fn user_data_leaves_before_a_close_at_once() {
    let (mut listener, target) = listen_on("srt+yamux://127.0.0.1:0", &[]).await;
    let _dialer = target.dial(&["--user-data=1", "--user-data=2", "--close=close"]);
    listener.expect_connected().await;
    listener.expect(json!({"event": "user_data", "text": "1"})).await;
    listener.expect(json!({"event": "user_data", "text": "2"})).await;
    listener.expect_closed("remote", "CLOSE").await;
}

#[tokio::test]
async fn user_data_that_cannot_be_sent_is_a_configuration_error() {
    let too_long = "x".repeat(2000);
    for (options, text, cause) in [
        ("", &*too_long, "bytes, not 2000"),
        ("passphrase=open-sesame&sealing=off", "tally", "cleartextcontrol=1"),
    ] {
        let (mut listener, target) = listen_on(&format!("srt://127.0.0.1:0?{options}"), &[]).await;
        let url = format!("srt://{}?{options}", target.bound);
        run(&["dial", &url, "--user-data", text]).await.assert_failure(1, cause);
        listener.expect_connected().await;
        listener.expect(json!({"event": "closed", "by": "remote", "raw": 101})).await;
    }
}

#[tokio::test]
async fn a_passphrase_seals_user_data_and_the_reason_unless_one_end_declines() {
    let url = "srt://127.0.0.1:0?passphrase=open-sesame&groupconnect=1";
    let (mut listener, target) = listen_on(url, &[]).await;
    for options in ["", "cryptomode=2&sealing=required", "grouptype=backup", "sealing=off"] {
        let is_sealed = options != "sealing=off";
        let url = format!("srt://{}?passphrase=open-sesame&{options}", target.bound);
        let mut args = vec!["dial", &url, "--close=gated", "--message=off air"];
        args.extend(is_sealed.then_some("--user-data=tally"));
        run(&args).await.assert_success();

        listener.expect_connected().await;
        if is_sealed {
            listener.expect(json!({"event": "user_data", "text": "tally"})).await;
        }
        let expected =
            json!({"authenticated": is_sealed, "message": is_sealed.then_some("off air")});
        assert_has(&listener.expect_closed("remote", "GATED").await, &expected);
    }
}

#[tokio::test]
async fn a_refusal_is_named_on_both_sides() {
    let mut listener = Running::start(&["listen", "srt://127.0.0.1:0?passphrase=open-sesame"]);
    let address = listener.line().await.strip_prefix("listening on ").unwrap().to_owned();
    for (options, name, cause) in [
        ("passphrase=shut-sesame", "BADSECRET", "the passphrases differ"),
        ("", "UNSECURE", "only one end has a passphrase"),
        ("passphrase=open-sesame&transtype=file", "MESSAGEAPI", "stream (file) mode"),
    ] {
        let dial = run(&["dial", &format!("{address}?{options}"), "--json"]).await;
        dial.assert_failure(1, cause);
        let refusal = json!({"event": "refused", "by": "remote", "transport_reason": name});
        assert_has(&dial.events()[0], &refusal);

        let line = listener.line().await;
        assert!(line.contains("refused by this end") && line.contains(cause), "{line}");
        assert!(!format!("{dial:?}{line}").contains("sesame"));
    }
}

#[tokio::test]
async fn a_listeners_stream_id_is_warned_of_and_keeps_nobody_out() {
    for scheme in ["srt", "srt+yamux"] {
        let address = format!("{scheme}://127.0.0.1:0?transtype=file&streamid=camera");
        let (mut listener, target) = listen_on(&address, &[]).await;
        let warning = listener.expect(json!({"event": "warning"})).await;
        assert!(
            warning["text"].as_str().unwrap().starts_with("streamid does nothing"),
            "{warning}"
        );
        let _dialer = target.dial(&[]);
        listener.expect(json!({"event": "connected", "stream_id": null})).await;
    }
}
