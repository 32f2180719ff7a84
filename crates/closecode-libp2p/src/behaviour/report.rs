//! Sends every ending to `tracing`, and to the counters if there are any.

use closecode::ResetInfo;

use super::event::Event;
use crate::connection::TransportKind;

#[derive(Default)]
pub(crate) struct Reporter {
    #[cfg(feature = "metrics")]
    pub(crate) metrics: super::metrics::Recorder,
}

impl Reporter {
    pub(crate) fn event(&self, event: &Event) {
        match event {
            Event::Closed { peer_id, connection_id, transport, info } => tracing::debug!(
                peer = %peer_id, connection = %connection_id, %transport,
                by = %info.by(), code = %info.code(), "connection {info}"
            ),
            Event::Refused { peer_id, connection_id, transport, info } => tracing::debug!(
                peer = peer_id.map(tracing::field::display), connection = %connection_id,
                %transport, by = %info.by(), code = %info.code(), "connection refused: {info}"
            ),
            Event::RedialScheduled { peer_id, attempt, delay } => {
                tracing::debug!(peer = %peer_id, attempt, ?delay, "redial scheduled");
            }
            Event::RedialAbandoned { peer_id } => {
                tracing::debug!(peer = %peer_id, "redial abandoned");
            }
        }
        #[cfg(feature = "metrics")]
        self.metrics.count_event(event);
    }

    pub(crate) fn reset(&self, transport: TransportKind, info: &ResetInfo) {
        tracing::debug!(%transport, by = %info.by(), code = %info.code(), "stream {info}");
        #[cfg(feature = "metrics")]
        self.metrics.count_reset(transport.name(), info);
    }
}
