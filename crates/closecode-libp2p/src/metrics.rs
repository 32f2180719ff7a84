//! Prometheus counters. Every label value is a constant, so a peer cannot add to the set.

use closecode::{CodeRange, Origin, ResetInfo};
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use crate::{Event, TransportKind};

type Labels = [(&'static str, &'static str); 3];

#[derive(Default)]
pub(crate) struct Metrics {
    closed: Family<Labels, Counter>,
    refused: Family<Labels, Counter>,
    reset: Family<Labels, Counter>,
}

impl Metrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("libp2p_closecode");
        for (name, help, family) in [
            ("connections_closed", "Established connections that ended", &self.closed),
            ("connections_refused", "Connections that were turned down", &self.refused),
            ("streams_reset", "Streams that were reset with a code", &self.reset),
        ] {
            registry.register(name, help, family.clone());
        }
    }

    pub(crate) fn count_event(&self, event: &Event) {
        let (family, transport, info) = match event {
            Event::Closed { transport, info, .. } => (&self.closed, transport, info),
            Event::Refused { transport, info, .. } => (&self.refused, transport, info),
            Event::RedialScheduled { .. } | Event::RedialAbandoned { .. } => return,
        };
        let code = info.code().name().unwrap_or(range_name(info.code().range()));
        family.get_or_create(&labels(*transport, info.by(), code)).inc();
    }

    pub(crate) fn count_reset(&self, transport: TransportKind, info: &ResetInfo) {
        let code = match info.wide() {
            Some(_) => range_name(CodeRange::Application),
            None => info.code().name().unwrap_or(range_name(info.code().range())),
        };
        self.reset.get_or_create(&labels(transport, info.by(), code)).inc();
    }
}

fn labels(transport: TransportKind, by: Origin, code: &'static str) -> Labels {
    let side = match by {
        Origin::Local => "local",
        Origin::Remote => "remote",
        Origin::Network => "network",
    };
    [("transport", transport.name()), ("side", side), ("code", code)]
}

fn range_name(range: CodeRange) -> &'static str {
    match range {
        CodeRange::Transport => "transport",
        CodeRange::Libp2p => "reserved",
        CodeRange::Application => "application",
    }
}
