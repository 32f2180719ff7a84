//! Prometheus counters of who ended connections and streams, and why.
//!
//! `closecode-libp2p` and the `closecode` command count with this crate, so one query covers them and
//! any program that uses an adapter by itself. The repository's `docs/monitoring.md` has the families,
//! their labels, alerting rules and a dashboard.
//!
//! ```
//! use closecode::{CloseCode, CloseInfo};
//! use closecode_metrics::Recorder;
//! use prometheus_client::{encoding::text::encode, registry::Registry};
//!
//! let (recorder, mut registry) = (Recorder::default(), Registry::default());
//! recorder.register(&mut registry);
//! recorder.add_transport("srt");
//!
//! // What `connection.closed().await` returns.
//! let info = CloseInfo::remote(CloseCode::SHUTDOWN);
//! recorder.record_close("srt", &info);
//!
//! let mut page = String::new();
//! encode(&mut page, &registry)?;
//! assert!(page.contains(r#"closed_total{transport="srt",side="remote",code="SHUTDOWN"} 1"#));
//! # Ok::<(), std::fmt::Error>(())
//! ```

mod labels;
mod recorder;

pub use recorder::Recorder;
