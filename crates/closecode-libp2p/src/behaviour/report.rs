//! Sends every ending to `tracing`, and to the counters if there are any.

use std::fmt::Display;

use closecode::{Definition, ResetInfo};
#[cfg(feature = "metrics")]
use closecode_metrics::Recorder;

use super::{config::Config, event::Event};
use crate::connection::TransportKind;

pub(crate) struct Reporter {
    #[cfg(feature = "metrics")]
    pub(crate) metrics: Recorder,
}

#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
impl Reporter {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            #[cfg(feature = "metrics")]
            metrics: config.codes.clone().map(Recorder::new).unwrap_or_default(),
        }
    }

    pub(crate) fn event(&self, event: &Event) {
        match event {
            Event::Closed { peer_id, connection_id, transport, info } => tracing::debug!(
                peer = %peer_id, connection = %connection_id, %transport,
                by = %info.by(), code = name(info.definition(), info.code()), "connection {info}"
            ),
            Event::Refused { peer_id, connection_id, transport, info } => tracing::debug!(
                peer = peer_id.map(tracing::field::display), connection = %connection_id,
                %transport, by = %info.by(), code = name(info.definition(), info.code()),
                "connection refused: {info}"
            ),
            Event::RedialScheduled { peer_id, attempt, delay } => {
                tracing::debug!(peer = %peer_id, attempt, ?delay, "redial scheduled");
            }
            Event::RedialAbandoned { peer_id } => {
                tracing::debug!(peer = %peer_id, "redial abandoned");
            }
        }
        #[cfg(feature = "metrics")]
        match event {
            Event::Closed { transport, info, .. } => {
                self.metrics.record_close(transport.name(), info)
            }
            Event::Refused { transport, info, .. } => {
                self.metrics.record_refusal(transport.name(), info)
            }
            Event::RedialScheduled { .. } | Event::RedialAbandoned { .. } => {}
        }
    }

    pub(crate) fn reset(&self, transport: TransportKind, info: &ResetInfo, protocol: Option<&str>) {
        tracing::debug!(
            %transport, protocol, by = %info.by(), code = name(info.definition(), info.code()),
            "stream {info}"
        );
        #[cfg(feature = "metrics")]
        self.metrics.record_reset(transport.name(), info, protocol);
    }

    pub(crate) fn protocol(&self, protocol: &str) {
        #[cfg(feature = "metrics")]
        self.metrics.add_protocol(protocol);
    }
}

fn name(definition: Option<&Definition>, code: impl Display) -> impl tracing::Value {
    tracing::field::display(definition.map_or_else(|| code.to_string(), |it| it.name().to_owned()))
}
