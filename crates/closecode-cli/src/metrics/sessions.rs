//! What `listen` counts of its connections.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use closecode::{CloseInfo, ResetInfo};
use closecode_metrics::Recorder;
use closecode_srt::Connection;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::{Reading, SrtSide};
use crate::{event::Subject, lock, transport::Transport};

/// The open SRT connections, by where each is in memory.
type OpenSrt = Mutex<HashMap<usize, Arc<Connection>>>;

pub(crate) struct Sessions {
    endings: Recorder,
    open: Family<[(&'static str, &'static str); 1], Gauge>,
    open_srt: Arc<OpenSrt>,
    srt: Arc<SrtSide>,
}

impl Sessions {
    /// `endings` is in `registry` already. `bare` are the transports that no node runs.
    pub(crate) fn register(
        registry: &mut Registry,
        endings: Recorder,
        bare: &[Transport],
        all: impl Iterator<Item = Transport>,
    ) -> Self {
        bare.iter().for_each(|transport| endings.add_transport(transport.name()));

        let open_srt = Arc::<OpenSrt>::default();
        let connections = open_srt.clone();
        let srt = SrtSide::new("listener", move || lock(&connections).values().map(read).collect());
        if bare.contains(&Transport::Srt) {
            SrtSide::register(registry, vec![srt.clone()]);
        }

        let this = Self { endings, open: Family::default(), open_srt, srt };
        all.for_each(|transport| this.add_open(transport, 0));
        registry.register("closecode_connections", "Open connections", this.open.clone());
        this
    }

    pub(crate) fn connected(&self, subject: Subject, srt: Option<&Arc<Connection>>) {
        self.add_open(subject.transport, 1);
        lock(&self.open_srt).extend(srt.map(|srt| (key(srt), srt.clone())));
    }

    pub(crate) fn closed(&self, subject: Subject, srt: Option<&Arc<Connection>>, info: &CloseInfo) {
        self.add_open(subject.transport, -1);
        if let Some(srt) = srt {
            lock(&self.open_srt).remove(&key(srt));
            self.srt.add_ended(&read(srt));
        }
        // A node counts its own.
        if subject.peer_id.is_none() {
            self.endings.record_close(subject.transport.name(), info);
        }
    }

    pub(crate) fn reset(&self, subject: Subject, info: &ResetInfo) {
        if subject.peer_id.is_none() {
            self.endings.record_reset(subject.transport.name(), info, None);
        }
    }

    /// Not for a node's, which it counts itself.
    pub(crate) fn refused(&self, subject: Subject, info: &CloseInfo) {
        self.endings.record_refusal(subject.transport.name(), info);
    }

    fn add_open(&self, transport: Transport, change: i64) {
        self.open.get_or_create(&[("transport", transport.name())]).inc_by(change);
    }
}

fn key(connection: &Arc<Connection>) -> usize {
    Arc::as_ptr(connection).addr()
}

fn read(connection: &Arc<Connection>) -> Reading {
    let (stats, links) = (connection.srt().stats(), connection.srt().links());
    Reading { stats, packets_dropped: stats.packets_dropped + stats.packets_expired, links }
}
