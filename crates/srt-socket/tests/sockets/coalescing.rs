//! A port with many viewers sends each several messages at once.

use std::time::Duration;

use srt_socket::{CloseNotice, Config, Connection, Listener};

use crate::{bounded, content, loopback};

fn unsent(sender: &Connection, written: u64) -> u64 {
    let stats = sender.stats();
    written - (stats.packets_sent - stats.packets_retransmitted)
}

/// Sends up to `limit` messages to each viewer, until some have been seen to wait. Returns whether any did.
async fn holds_messages(viewers: usize, limit: u64) -> bool {
    let config = Config::live().with_latency(Duration::from_secs(1)).unwrap();
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let mut pairs = Vec::new();
    for _ in 0..viewers {
        let viewer = Connection::connect(listener.local_addr(), config.clone()).await.unwrap();
        pairs.push((listener.accept().await.unwrap(), viewer));
    }

    let (mut written, mut is_held) = (0, false);
    let mut ticks = tokio::time::interval(Duration::from_millis(2));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    while written < limit && !is_held {
        pairs.iter().for_each(|(sender, _)| sender.try_send(&content(100)).unwrap());
        written += 1;
        ticks.tick().await;
        // The driver may not have had its turn for the last message.
        tokio::task::yield_now().await;
        is_held = pairs.iter().any(|(sender, _)| unsent(sender, written) > 1);
    }

    // An abort sends what waits, and the viewer plays it.
    pairs.iter().for_each(|(sender, _)| sender.abort(CloseNotice::plain()));

    let mut message = Vec::new();
    for (_, viewer) in &pairs {
        for _ in 0..written {
            viewer.recv(&mut message).await.unwrap().unwrap();
            assert_eq!(message, content(100));
        }
    }
    is_held
}

#[tokio::test]
async fn from_32_connections_messages_wait_for_a_batch() {
    assert!(bounded(holds_messages(32, u64::MAX)).await);
}

#[tokio::test]
async fn on_a_port_with_fewer_none_does() {
    assert!(!bounded(holds_messages(31, 200)).await);
}
