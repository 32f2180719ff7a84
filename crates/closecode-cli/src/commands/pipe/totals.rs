//! A pipe's totals, as JSON.

use serde::{Serialize, Serializer};
use srt_pipe::{Drops, Progress};

#[derive(Serialize)]
pub(super) struct Totals {
    pub(super) bytes: u64,
    pub(super) packets_dropped: u64,
    packets_read: u64,
    packets_written: u64,
    #[serde(serialize_with = "by_cause")]
    drops: Drops,
}

#[derive(Serialize)]
#[serde(tag = "event", rename = "totals")]
pub(super) struct TotalsEvent {
    #[serde(flatten)]
    pub(super) totals: Totals,
}

impl Totals {
    pub(super) fn of(progress: &Progress) -> Self {
        let Progress { bytes, packets_read, packets_written, drops, .. } = *progress;
        Self { bytes, packets_dropped: drops.total(), packets_read, packets_written, drops }
    }
}

fn by_cause<S: Serializer>(drops: &Drops, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(drops.iter().map(|(cause, packets)| (cause.name(), packets)))
}
