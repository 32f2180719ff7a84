//! What `--metrics` shows of a pipe.

use std::{fmt, sync::Arc};

use closecode_metrics::Recorder;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, counter::ConstCounter},
    registry::Registry,
};
use srt_pipe::{ConnectionInfo, Event, Monitor, Side};

use super::side_name;
use crate::{
    codes::Codes,
    metrics::{self, Reading, SrtSide},
    transport::Transport,
};

const SRT: &str = Transport::Srt.name();

pub(super) struct Metrics {
    endings: Recorder,
    sides: Vec<(Side, Arc<SrtSide>)>,
}

impl Metrics {
    pub(super) fn new(monitor: &Monitor, srt_sides: &[Side], codes: &Codes) -> (Self, Registry) {
        let mut registry = Registry::default();
        let endings = metrics::register_endings(&mut registry, codes);
        endings.add_transport(SRT);
        let watch = |&side: &Side| {
            let monitor = monitor.clone();
            let open = move || monitor.connections(side).iter().map(read).collect();
            (side, SrtSide::new(side_name(side), open))
        };
        let sides: Vec<_> = srt_sides.iter().map(watch).collect();
        SrtSide::register(&mut registry, sides.iter().map(|(_, side)| side.clone()).collect());
        let progress = Box::new(Progress(monitor.clone()));
        registry.sub_registry_with_prefix("closecode_pipe").register_collector(progress);
        (Self { endings, sides }, registry)
    }

    /// Call it before the event is printed, which may have to wait.
    pub(super) fn count(&self, event: &Event) {
        match event {
            Event::Refused { info, .. } => self.endings.record_refusal(SRT, info),
            Event::Closed { connection, info, .. } => {
                self.endings.record_close(SRT, info);
                if let Some((_, side)) = self.sides.iter().find(|it| it.0 == connection.side) {
                    side.add_ended(&read(connection));
                }
            }
            _ => {}
        }
    }
}

fn read(connection: &ConnectionInfo) -> Reading {
    let ConnectionInfo { stats, packets_dropped, .. } = *connection;
    Reading { stats, packets_dropped, links: connection.links.clone() }
}

#[derive(Debug)]
struct Progress(Monitor);

impl Collector for Progress {
    fn encode(&self, mut page: DescriptorEncoder<'_>) -> fmt::Result {
        let progress = self.0.progress().unwrap_or_default();
        for (name, help, count) in [
            ("bytes", "What the target has taken", progress.bytes),
            ("packets_read", "Packets taken from the source", progress.packets_read),
            ("packets_written", "Packets that the target has taken", progress.packets_written),
        ] {
            ConstCounter::new(count).encode(page.encode_descriptor(
                name,
                help,
                None,
                MetricType::Counter,
            )?)?;
        }
        let mut family = page.encode_descriptor(
            "packets_dropped",
            "Packets dropped",
            None,
            MetricType::Counter,
        )?;
        progress.drops.iter().try_for_each(|(cause, count)| {
            ConstCounter::new(count).encode(family.encode_family(&[("cause", cause.name())])?)
        })
    }
}
