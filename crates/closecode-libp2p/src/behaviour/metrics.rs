//! Prometheus counters. Every label value is a constant, so a peer cannot add to the set.

use closecode::{CloseCode, CloseInfo, CodeRange, Origin, ResetCode, ResetInfo};
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use super::event::Event;
use crate::connection::TransportKind;

// The values of `code` that are not a code's name.
const APPLICATION: &str = "application";
const RESERVED: &str = "reserved";
const TRANSPORT: &str = "transport";
const TIMEOUT: &str = "timeout";
const IO_ERROR: &str = "io_error";

type Counters = Family<[(&'static str, &'static str); 3], Counter>;

/// The counters of endings. Clones share them.
///
/// It is public only for the `closecode` command, which counts connections outside a swarm in the
/// same families, and may change in any release.
#[derive(Clone, Debug, Default)]
pub struct Recorder {
    closed: Counters,
    refused: Counters,
    reset: Counters,
}

impl Recorder {
    /// One that has no series yet.
    pub fn registered(registry: &mut Registry) -> Self {
        let recorder = Self::default();
        recorder.register_families(registry);
        recorder
    }

    /// With the series of a swarm.
    pub(crate) fn register(&self, registry: &mut Registry) {
        TransportKind::built().for_each(|transport| self.start_at_zero(transport.name()));
        self.register_families(registry);
    }

    fn register_families(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("libp2p_closecode");
        for (name, help, family) in [
            ("connections_closed", "Established connections that ended", &self.closed),
            ("connections_refused", "Connections that were turned down", &self.refused),
            ("streams_reset", "Streams that were reset with a code", &self.reset),
        ] {
            registry.register(name, help, family.clone());
        }
    }

    /// Prometheus's `rate` and `increase` miss whatever a series has counted by its first scrape.
    pub fn start_at_zero(&self, transport: &'static str) {
        let closes = CloseCode::NAMED.iter().filter_map(|code| code.name());
        let closes: Vec<_> = closes.chain([APPLICATION, RESERVED, TRANSPORT]).collect();
        let resets = ResetCode::NAMED.iter().filter_map(|code| code.name());
        let resets: Vec<_> = resets.chain([APPLICATION, RESERVED]).collect();
        let create = |family, by, codes: &[&'static str]| {
            for code in codes {
                add(family, transport, by, code, 0);
            }
        };
        let has_codes = transport != TransportKind::Other.name();
        for family in [&self.closed, &self.refused] {
            create(family, Origin::Local, &closes);
            create(family, Origin::Network, &[TIMEOUT, IO_ERROR]);
            if has_codes {
                create(family, Origin::Remote, &closes);
            }
        }
        if has_codes {
            create(&self.reset, Origin::Local, &resets);
            create(&self.reset, Origin::Remote, &resets);
        }
    }

    pub(crate) fn count_event(&self, event: &Event) {
        match event {
            Event::Closed { transport, info, .. } => self.count_close(transport.name(), info),
            Event::Refused { transport, info, .. } => self.count_refusal(transport.name(), info),
            Event::RedialScheduled { .. } | Event::RedialAbandoned { .. } => {}
        }
    }

    /// Counts the end of an established connection.
    pub fn count_close(&self, transport: &'static str, info: &CloseInfo) {
        add(&self.closed, transport, info.by(), close_name(info), 1);
    }

    /// Counts a handshake that either end turned down.
    pub fn count_refusal(&self, transport: &'static str, info: &CloseInfo) {
        add(&self.refused, transport, info.by(), close_name(info), 1);
    }

    /// Counts a stream's reset.
    pub fn count_reset(&self, transport: &'static str, info: &ResetInfo) {
        add(&self.reset, transport, info.by(), reset_name(info), 1);
    }
}

fn add(family: &Counters, transport: &'static str, by: Origin, code: &'static str, count: u64) {
    let side = match by {
        Origin::Local => "local",
        Origin::Remote => "remote",
        Origin::Network => "network",
    };
    let labels = [("transport", transport), ("side", side), ("code", code)];
    family.get_or_create(&labels).inc_by(count);
}

/// A lost connection's code is `NONE`, which a graph would add to the peers that gave no reason.
fn close_name(info: &CloseInfo) -> &'static str {
    match info.by() {
        Origin::Network if info.is_timeout() => TIMEOUT,
        Origin::Network => IO_ERROR,
        _ => info.code().name().unwrap_or(range_name(info.code().range())),
    }
}

fn reset_name(info: &ResetInfo) -> &'static str {
    match info.wide() {
        Some(_) => APPLICATION,
        None => info.code().name().unwrap_or(range_name(info.code().range())),
    }
}

fn range_name(range: CodeRange) -> &'static str {
    match range {
        CodeRange::Transport => TRANSPORT,
        CodeRange::Libp2p => RESERVED,
        CodeRange::Application => APPLICATION,
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use libp2p_swarm::ConnectionId;
    use prometheus_client::encoding::text::encode;

    use super::*;

    fn refusal(transport: TransportKind, info: CloseInfo) -> Event {
        let connection_id = ConnectionId::new_unchecked(0);
        Event::Refused { peer_id: None, connection_id, transport, info }
    }

    fn registered() -> (Recorder, impl Fn() -> String) {
        let (metrics, mut registry) = (Recorder::default(), Registry::default());
        metrics.register(&mut registry);
        let page = move || {
            let mut text = String::new();
            encode(&mut text, &registry).unwrap();
            text
        };
        (metrics, page)
    }

    #[test]
    fn no_number_that_a_peer_sends_makes_a_new_series() {
        let (metrics, page) = registered();
        let at_first = page().lines().count();
        assert!(at_first < 300, "{at_first}");
        for transport in TransportKind::built().filter(|kind| *kind != TransportKind::Other) {
            for raw in (0..0x1200).chain(0xff00..0x1_0200).chain([u32::MAX]) {
                metrics.count_event(&refusal(transport, CloseInfo::remote(CloseCode::new(raw))));
                metrics.count_reset(
                    transport.name(),
                    &ResetInfo::from_wire(Origin::Remote, raw.into()),
                );
            }
        }
        assert_eq!(page().lines().count(), at_first);
    }

    #[test]
    fn a_lost_connection_counts_under_its_cause() {
        let (metrics, page) = registered();
        let broken = CloseInfo::network(&io::ErrorKind::ConnectionReset.into());
        for (info, code) in [(CloseInfo::timeout(), "timeout"), (broken, "io_error")] {
            let series =
                format!(r#"refused_total{{transport="other",side="network",code="{code}"}}"#);
            assert!(page().contains(&format!("{series} 0")));
            metrics.count_event(&refusal(TransportKind::Other, info));
            assert!(page().contains(&format!("{series} 1")));
        }
    }
}
