//! `pipe --metrics`.

use srt_socket::{CloseNotice, Config, Connection};
use tokio::net::UdpSocket;

use super::{LISTEN, Pipe, call};
use crate::{
    metrics::{METRICS, Scraper, ending},
    support::in_time,
};

#[tokio::test]
async fn counters_start_at_zero_and_go_on_over_reconnections() {
    let player = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let to = format!("udp://{}", player.local_addr().unwrap());
    let from = format!("{LISTEN}&tlpktdrop=0");
    let mut pipe = Pipe::start(&[&[&from, &to, "--reconnect"][..], &METRICS].concat());
    let scraper = Scraper::announced_in(&pipe.until("metrics").await);
    let address = pipe.bound().await;
    let source = |name: &str| format!(r#"closecode_srt_{name}{{side="source"}}"#);
    let closes = ending("connections_closed", "srt", "remote", "CLOSE");

    let first = scraper.scrape().await;
    assert!(first.values().all(|value| *value == 0.0), "{first:?}");
    for name in ["packets_lost_total", "packets_retransmitted_total", "packets_dropped_total"] {
        assert!(first.contains_key(&source(name)), "{name} in {first:?}");
    }
    assert!(first.contains_key(r#"closecode_pipe_packets_dropped_total{cause="lost"}"#));
    for round in [1.0, 2.0] {
        let encoder = call(address, Config::live()).await;
        encoder.send(b"frame").await.unwrap();
        in_time(player.recv(&mut [0; 16])).await.unwrap();
        let page = scraper.scrape().await;
        assert_eq!(page[&source("bytes_received_total")], 5.0 * round);
        assert_eq!(page[&source("connections")], 1.0);
        in_time(async { while !scraper.scrape().await.contains_key(&source("rtt_seconds")) {} })
            .await;

        in_time(Connection::connect(address, Config::live())).await.unwrap_err();
        let name = pipe.until("refused").await["name"].take();
        in_time(encoder.close(CloseNotice::plain())).await.unwrap();
        pipe.until("closed").await;
        let page = scraper.scrape().await;
        let refusals = ending("connections_refused", "srt", "local", name.as_str().unwrap());
        assert_eq!(page[&closes], round);
        // A repeated handshake may be refused again.
        assert!(page[&refusals] >= round);
        assert_eq!(page[&source("packets_received_total")], round);
        assert_eq!(page["closecode_pipe_bytes_total"], 5.0 * round);
        assert_eq!(page["closecode_pipe_packets_written_total"], round);
        assert_eq!(page[r#"closecode_pipe_packets_dropped_total{cause="send_failed"}"#], 0.0);
        assert!(page.keys().eq(first.keys()), "{page:?}");
    }
}
