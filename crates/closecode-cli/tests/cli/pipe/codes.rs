//! `pipe --codes`

use serde_json::json;
use srt_socket::{CloseNotice, Config, Connection, GroupKind};

use super::{LISTEN, Pipe, listener};
use crate::{
    codes::with_codes,
    metrics::{Scraper, ending},
    support::{assert_has, in_time},
};

const WRONG_FORK: CloseNotice = CloseNotice::user(0x10001);
const SYNCING: CloseNotice = CloseNotice::user(0x10002);

#[tokio::test]
async fn a_caller_follows_the_files_advice_and_counts_by_name() {
    let (listener, url) = listener(Config::live());
    for (operands, side) in [(format!("{url} -"), "source"), (format!("- {url}"), "target")] {
        let line = format!("{operands} --reconnect --metrics 127.0.0.1:0");
        let mut pipe = Pipe::start(&with_codes(&line));
        let scraper = Scraper::announced_in(&pipe.until("metrics").await);
        let closes = ending("connections_closed", "srt", "remote", "SYNCING");
        assert_eq!(scraper.scrape().await[&closes], 0.0);

        in_time(async { listener.accept().await.unwrap().close(SYNCING).await }).await.unwrap();
        assert_has(&pipe.until("closed").await, &json!({"name": "SYNCING", "advice": "back_off"}));
        let pause =
            json!({"pause_ms": 1000, "reason": "connection closed by the peer with SYNCING"});
        assert_has(&pipe.until("reconnecting").await, &pause);
        assert_eq!(scraper.scrape().await[&closes], 1.0);

        in_time(async { listener.accept().await.unwrap().close(WRONG_FORK).await }).await.unwrap();
        pipe.ends(1, json!({"by": "remote", "side": side, "name": "WRONG_FORK"})).await;
    }
}

#[tokio::test]
async fn without_the_file_a_caller_reads_the_number_and_calls_again() {
    let (listener, url) = listener(Config::live());
    let mut pipe = Pipe::start(&[&url, "-", "--reconnect"]);
    in_time(async { listener.accept().await.unwrap().close(WRONG_FORK).await }).await.unwrap();
    assert_has(&pipe.until("closed").await, &json!({"code": 0x10001, "name": null}));
    assert_has(&pipe.until("reconnecting").await, &json!({"pause_ms": 250}));
}

#[tokio::test]
async fn a_links_reason_has_the_name() {
    let mut pipe = Pipe::start(&with_codes(&format!("{LISTEN}&groupconnect=1 -")));
    let inlet = pipe.bound().await;
    let group = Connection::connect_group(GroupKind::Broadcast, [inlet], Config::live());
    let group = in_time(group).await.unwrap();
    assert_has(&pipe.until("link").await, &json!({"state": "active"}));
    in_time(group.close(WRONG_FORK)).await.unwrap();
    let down = json!({"name": "WRONG_FORK", "reason": "closed by the peer with WRONG_FORK"});
    assert_has(&pipe.until("link").await, &down);
}
