//! `passphrasefile` in the addresses of `listen` and `dial`.

use serde_json::json;

use crate::support::{listen_on, run};

#[tokio::test]
async fn either_end_takes_its_passphrase_from_a_file_and_shows_it_nowhere() {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&file, "\u{feff}open-sesame\r\n").unwrap();
    let from_file = format!("passphrasefile={}", file.display());
    let (mut listener, target) = listen_on(&format!("srt://127.0.0.1:0?{from_file}"), &[]).await;

    for option in [&from_file, "passphrase=open-sesame"] {
        let url = format!("srt://{}?{option}&sealing=required", target.bound);
        let dialed = run(&["dial", &url, "--close=gated", "-vv"]).await;
        assert_eq!(dialed.status, Some(0), "{dialed:?}");
        assert!(dialed.stderr.contains("sealing") && !dialed.stderr.contains("sesame"));
        listener.expect_connected().await;
        listener.expect(json!({"event": "closed", "authenticated": true})).await;
    }
}
