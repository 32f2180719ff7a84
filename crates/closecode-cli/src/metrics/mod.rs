//! `--metrics`: what Prometheus reads of `listen`, `pipe` and a libp2p node.

mod server;
mod sessions;
mod srt;

use closecode_metrics::Recorder;
use prometheus_client::registry::Registry;
use srt_socket::HostPort;

pub(crate) use self::{
    server::MAX_CLIENTS,
    sessions::Sessions,
    srt::{Reading, SrtSide},
};
use crate::{codes::Codes, event::Event, failure::Failure};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "prometheus")]
pub(crate) struct Options {
    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, value_name = "HOST:PORT", help_heading = "Statistics")]
    metrics: Option<HostPort>,
}

impl Options {
    #[cfg_attr(not(feature = "libp2p"), expect(dead_code))]
    pub(crate) fn is_on(&self) -> bool {
        self.metrics.is_some()
    }

    /// Serves in the background from now on, if asked to. Returns the event that says where.
    pub(crate) async fn serve(
        &self,
        registry: Registry,
    ) -> Result<Option<Event<'static>>, Failure> {
        let Some(host_port) = &self.metrics else { return Ok(None) };
        let bound = server::serve(host_port, registry).await.map_err(|error| {
            Failure::job(format!("cannot serve metrics on {host_port}: {error}"))
        })?;
        Ok(Some(Event::Metrics { url: format!("http://{bound}/metrics") }))
    }
}

/// The counters of closes, refusals and resets, for a command without a libp2p node.
pub(crate) fn register_endings(registry: &mut Registry, codes: &Codes) -> Recorder {
    let endings = codes.if_given().map(Recorder::new).unwrap_or_default();
    endings.register(registry);
    endings
}
