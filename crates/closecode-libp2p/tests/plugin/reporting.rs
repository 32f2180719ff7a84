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

on!([tcp, quic, srt]: endings_are_counted_under_a_fixed_set_of_labels);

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

    let mut text = String::new();
    encode(&mut text, &registry).unwrap();
    let mut ours: Vec<_> =
        text.lines().filter_map(|l| l.strip_prefix("libp2p_closecode_")).collect();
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

#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("closecode_libp2p")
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
async fn a_close_is_traced_with_its_message_escaped() {
    let log = Log::default();
    // A subscriber for one thread can miss events whose call sites other tests have reached first.
    tracing::subscriber::set_global_default(log.clone()).unwrap();
    let (client, mut server) = soon(pair(Over::Tcp)).await;
    client.handle.close_peer(server.peer, CloseCode::SHUTDOWN, "\x1b[2J").unwrap();
    let id = soon(server.closed()).await.id;

    let expected = format!(
        "message=connection closed by the peer with SHUTDOWN: \"\\u{{1b}}[2J\" peer={} \
         connection={id} transport=yamux by=remote code=SHUTDOWN",
        client.peer
    );
    assert!(log.0.lock().unwrap().contains(&expected));
}
