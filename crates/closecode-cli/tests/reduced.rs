//! The command as `--no-default-features` builds it.

#[expect(dead_code, reason = "most of it serves the other suite")]
#[path = "cli/support.rs"]
mod support;

use std::fs;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use self::support::{Finished, assert_has, command, in_time, run};

#[tokio::test]
async fn a_file_goes_through_a_pipe_over_srt_with_aes() {
    const OPTIONS: &str = "?transtype=file&passphrase=correct-horse";
    let directory = tempfile::tempdir().unwrap();
    let [from, to] = ["from", "to"].map(|name| directory.path().join(name).display().to_string());
    let data: Vec<u8> = (0..100_000u32).flat_map(u32::to_be_bytes).collect();
    fs::write(&from, &data).unwrap();

    let source = format!("srt://127.0.0.1:0{OPTIONS}&mode=listener");
    let mut receiver = command(&["pipe", &source, &to, "--json"]).spawn().unwrap();
    let mut events = BufReader::new(receiver.stderr.take().unwrap()).lines();
    let listening = in_time(events.next_line()).await.unwrap().unwrap();
    let listening: Value = serde_json::from_str(&listening).unwrap();
    let target = format!("{}{OPTIONS}", listening["addr"].as_str().unwrap());

    let sender = run(&["pipe", &from, &target]).await;
    assert_eq!(sender.status, Some(0), "{sender:?}");
    assert_eq!(Finished::of(receiver).await.status, Some(0));
    assert!(fs::read(to).unwrap() == data);
}

#[tokio::test]
async fn what_is_missing_names_its_feature() {
    for (line, what, feature) in [
        ("listen quic://127.0.0.1:0", "quic://", "quic"),
        ("listen srt://127.0.0.1:0 --alpn=h3", "--alpn", "quic"),
        ("dial webtransport://127.0.0.1:1/chat", "webtransport://", "quic"),
        ("dial quic://127.0.0.1:1 --insecure", "--insecure", "quic"),
        ("dial quic://127.0.0.1:1 --pin 00", "--pin", "quic"),
        ("explain 403 --from webtransport", "an HTTP status", "quic"),
        ("listen /ip4/127.0.0.1/tcp/0", "a multiaddr", "libp2p"),
        ("dial /ip4/127.0.0.1/udp/1/quic-v1", "a multiaddr", "libp2p"),
        ("dial /ip4/127.0.0.1/tcp/1 --protocol /chat/1", "--protocol", "libp2p"),
        ("dial srt://127.0.0.1:1 --metrics 127.0.0.1:0", "--metrics", "libp2p"),
        ("listen srt://127.0.0.1:0 --key node.key", "--key", "libp2p"),
        ("listen srt://127.0.0.1:0 --deny 12D3KooW", "a peer id", "libp2p"),
    ] {
        let answer = run(&line.split(' ').collect::<Vec<_>>()).await;
        answer.assert_failure(2, &format!("{what} needs the feature `{feature}`"));
    }
    let answer = run(&["dial", "srt://127.0.0.1:1", "--metrics", "127.0.0.1:0"]).await;
    answer.assert_failure(2, "install with `--features libp2p`, and use it with a multiaddr");
}

#[tokio::test]
async fn help_and_completions_offer_only_what_is_there() {
    for args in [["listen", "--help"], ["dial", "--help"], ["completions", "zsh"]] {
        let answer = run(&args).await;
        // zsh escapes each colon.
        let text = answer.assert_success().stdout.replace('\\', "");
        assert!(text.contains("srt+yamux://") && text.contains("--user-data"), "{text}");
        let missing =
            "quic:// webtransport:// multiaddr /ip4 --alpn --insecure --pin --key --protocol";
        for word in missing.split(' ') {
            assert!(!text.contains(word), "{word} in {text}");
        }
    }
}

#[tokio::test]
async fn the_demo_runs_on_yamux_and_srt() {
    let events = run(&["demo", "--json"]).await.assert_success().events();
    assert_eq!(events.len(), 38);
    for (event, transport) in events.iter().zip(["yamux", "srt"].iter().cycle()) {
        assert_has(event, &json!({"transport": transport, "received": event["sent"]}));
    }
}
