//! Prometheus counters and `tracing` events.

use std::{
    fmt::{Debug, Write},
    sync::{Arc, Mutex},
};

use libp2p::{
    StreamProtocol,
    metrics::{Metrics, Registry},
};
use prometheus_client::encoding::text::encode;
use tracing::{Metadata, Subscriber, field::Field, span};

use crate::support::*;

on!([tcp, quic, srt, webtransport]: endings_are_counted_under_a_fixed_set_of_labels);

async fn endings_are_counted_under_a_fixed_set_of_labels(over: Over) {
    let (mut client, mut server) = pair(over).await;
    let (address, peer) = (server.listen().await, client.peer);
    let mut registry = Registry::default();
    let _beside = Metrics::new(&mut registry);
    let registry = server.with(|swarm| {
        swarm.behaviour().codes.register_metrics(&mut registry);
        registry
    });
    let registry = registry.await;
    let at_first = samples(&registry);
    assert!(at_first.iter().all(|line| line.ends_with(" 0")));

    let unknown = client.control.open_stream(server.peer, StreamProtocol::new("/unknown"));
    unknown.await.unwrap_err();
    for code in [128, 129] {
        let (mut near, mut far) = stream_between(&mut client, &mut server).await;
        near.reset(ResetCode::new(code)).unwrap();
        read_error(&mut far).await;
    }
    for code in [0x1_0000, 0x1_0001, 0x2000, 0x2001] {
        client.handle.close_peer(server.peer, CloseCode::new(code), "chosen by the peer").unwrap();
        tokio::join!(client.closed(), server.closed());
        client.connect(&address, &mut server).await;
    }
    server.with(move |swarm| swarm.behaviour_mut().blocked.block_peer(peer)).await;
    server.closed().await;
    client.dial(&address).await;
    server.refused().await;

    let mut ours = samples(&registry);
    assert_eq!(ours.len(), at_first.len(), "a series did not start at zero");
    ours.retain(|line| !line.ends_with(" 0"));
    ours.sort_unstable();
    let line = |name, side, code, count| {
        let transport = over.kind();
        format!(r#"{name}_total{{transport="{transport}",side="{side}",code="{code}"}} {count}"#)
    };
    let expected = [
        line("connections_closed", "local", "GATED", 1),
        line("connections_closed", "remote", "application", 2),
        line("connections_closed", "remote", "reserved", 2),
        line("connections_refused", "local", "GATED", 1),
        line("streams_reset", "remote", "PROTOCOL_NEGOTIATION_FAILED", 1),
        line("streams_reset", "remote", "application", 2),
    ];
    assert_eq!(ours, expected);
}

#[test]
fn a_node_without_a_registry_has_as_many_series_as_the_manual_says() {
    let mut registry = Registry::default();
    closecode_libp2p::Behaviour::default().register_metrics(&mut registry);
    let all = samples(&registry);
    let count = |transport| all.iter().filter(|line| line.contains(transport)).count();
    assert_eq!([r#""quic""#, r#""yamux""#, r#""srt""#, r#""webtransport""#].map(count), [84; 4]);
    assert_eq!(all.len(), 4 * 84 + 32);
}

pub(crate) fn samples(registry: &Registry) -> Vec<String> {
    let mut text = String::new();
    encode(&mut text, registry).unwrap();
    text.lines().filter_map(|line| line.strip_prefix("libp2p_closecode_")).map(Into::into).collect()
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("closecode")
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut log = self.0.lock().unwrap();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(log, "{field}={value:?} ").unwrap();
        });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[tokio::test]
async fn a_peers_message_stays_plain_text_in_logs_events_and_metrics() {
    const SENT: &str = "=1+1\x1b[2J\r\n\",\u{202e}";
    const SHOWN: &str = r#""=1+1\u{1b}[2J\r\n\",\u{202e}""#;
    let is_plain = |text: &str| !text.contains(|c: char| c.is_control() || c == '\u{202e}');

    let log = Log::default();
    // A subscriber for one thread can miss events whose call sites other tests have reached first.
    tracing::subscriber::set_global_default(log.clone()).unwrap();
    for over in [Over::Tcp, Over::Quic, Over::Srt, Over::WebTransport] {
        let (client, mut server) = soon(pair(over)).await;
        let registry = server.with(|swarm| {
            let mut registry = Registry::default();
            swarm.behaviour().codes.register_metrics(&mut registry);
            registry
        });
        let registry = registry.await;
        client.handle.close_peer(server.peer, CloseCode::SHUTDOWN, SENT).unwrap();
        let ended = soon(server.closed()).await;
        assert_eq!(message_of(&ended.info), Some(SENT));

        let expected = format!(
            "message=connection closed by the peer with SHUTDOWN: {SHOWN} peer={} connection={} \
             transport={} by=remote code=SHUTDOWN",
            client.peer, ended.id, ended.transport
        );
        assert!(log.0.lock().unwrap().contains(&expected));

        let event = server.take(|e| matches!(e, SwarmEvent::ConnectionClosed { .. })).await;
        let reason = server.handle.reason(&event).unwrap();
        for text in [format!("{event:?}"), format!("{reason:?}"), reason.to_string()] {
            assert!(text.contains(SHOWN) && is_plain(&text), "{text:?}");
        }

        let mut metrics = String::new();
        encode(&mut metrics, &registry).unwrap();
        assert!(metrics.contains(r#"code="SHUTDOWN"} 1"#) && !metrics.contains("1+1"), "{metrics}");
    }
    assert!(is_plain(&log.0.lock().unwrap()));
}
