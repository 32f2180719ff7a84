//! The counters.

use std::{
    collections::HashSet,
    sync::{Arc, PoisonError, RwLock},
};

use closecode::{CloseInfo, CodeRegistry, Origin, ResetInfo};
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use crate::labels::{self, OTHER};

/// How many protocols can be added, beside those of the registry.
const MAX_PROTOCOLS: usize = 64;
const ENDS: [Origin; 2] = [Origin::Local, Origin::Remote];

/// Counts closes, refusals and resets. Clones share their counters.
///
/// The default one knows libp2p's names alone, and counts an application's codes together.
#[derive(Clone, Debug)]
pub struct Recorder(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    codes: CodeRegistry,
    closed: Counters,
    refused: Counters,
    reset: Counters,
    by_protocol: Option<ByProtocol>,
}

#[derive(Debug)]
struct ByProtocol {
    reset: Counters,
    protocols: RwLock<HashSet<String>>,
    max_protocols: usize,
}

impl Recorder {
    /// One that counts each of these codes under its name, and counts resets by protocol too.
    pub fn new(codes: CodeRegistry) -> Self {
        let scopes = codes.iter().flat_map(|definition| definition.protocols()).cloned();
        let protocols: HashSet<_> = scopes.chain([OTHER.to_owned()]).collect();
        let reset = Counters::by("protocol");
        for protocol in &protocols {
            reset.start(protocol, &ENDS, &labels::all_resets(&codes, Some(protocol)));
        }
        let max_protocols = protocols.len() + MAX_PROTOCOLS;
        Self::with(codes, Some(ByProtocol { reset, protocols: protocols.into(), max_protocols }))
    }

    fn with(codes: CodeRegistry, by_protocol: Option<ByProtocol>) -> Self {
        let [closed, refused, reset] = ["transport"; 3].map(Counters::by);
        Self(Arc::new(Inner { codes, closed, refused, reset, by_protocol }))
    }

    /// Adds the families to a registry. Do that once: a page may not have a family twice, so a program
    /// with a libp2p node uses the node's recorder for its other connections too.
    pub fn register(&self, registry: &mut Registry) {
        let Inner { closed, refused, reset, by_protocol, .. } = &*self.0;
        let registry = registry.sub_registry_with_prefix("libp2p_closecode");
        let mut register = |name, help, counters: &Counters| {
            registry.register(name, help, counters.family.clone());
        };
        register("connections_closed", "Established connections that ended", closed);
        register("connections_refused", "Connections that were turned down", refused);
        register("streams_reset", "Streams that were reset with a code", reset);
        if let Some(ByProtocol { reset, .. }) = by_protocol {
            register("protocol_streams_reset", "The same resets, by the stream's protocol", reset);
        }
    }

    /// Starts a transport's series at zero. Call it before the first scrape, since Prometheus's `rate`
    /// and `increase` miss whatever a series has counted when it appears.
    ///
    /// The usual names are `quic`, `yamux`, `srt` and `webtransport`. `other` is for connections
    /// without codes, and has no series for the peer's.
    pub fn add_transport(&self, transport: &'static str) {
        let Inner { codes, closed, refused, reset, .. } = &*self.0;
        let has_codes = transport != OTHER;
        for counters in [closed, refused] {
            let ends = if has_codes { &ENDS[..] } else { &[Origin::Local] };
            counters.start(transport, ends, &labels::all_closes(codes));
            counters.start(transport, &[Origin::Network], &labels::OF_NETWORK);
        }
        if has_codes {
            reset.start(transport, &ENDS, &labels::all_resets(codes, None));
        }
    }

    /// Starts the series of a protocol that this node speaks. Those to which the registry scopes a code
    /// have theirs already.
    ///
    /// It does nothing for the default recorder, beyond 64 protocols, or for a name that is not up to
    /// 128 characters of printable ASCII without `"` or `\`.
    pub fn add_protocol(&self, protocol: &str) {
        let Some(by_protocol) = &self.0.by_protocol else { return };
        if by_protocol.has(protocol) || !labels::is_safe(protocol) {
            return;
        }
        let mut protocols = by_protocol.protocols.write().unwrap_or_else(PoisonError::into_inner);
        if protocols.len() < by_protocol.max_protocols && protocols.insert(protocol.to_owned()) {
            let codes = labels::all_resets(&self.0.codes, Some(protocol));
            by_protocol.reset.start(protocol, &ENDS, &codes);
        }
    }

    /// Counts the end of an established connection.
    pub fn record_close(&self, transport: &'static str, info: &CloseInfo) {
        self.0.closed.add(transport, info.by(), labels::of_close(&self.0.codes, info), 1);
    }

    /// Counts a connection that either end turned down before it was established.
    pub fn record_refusal(&self, transport: &'static str, info: &CloseInfo) {
        self.0.refused.add(transport, info.by(), labels::of_close(&self.0.codes, info), 1);
    }

    /// Counts a stream's reset. A protocol that was not [added](Self::add_protocol) counts as `other`,
    /// so it may be one that the peer chose.
    pub fn record_reset(&self, transport: &'static str, info: &ResetInfo, protocol: Option<&str>) {
        let code = labels::of_reset(&self.0.codes, info, protocol);
        self.0.reset.add(transport, info.by(), code, 1);
        if let Some(by_protocol) = &self.0.by_protocol {
            let protocol = protocol.filter(|protocol| by_protocol.has(protocol));
            by_protocol.reset.add(protocol.unwrap_or(OTHER), info.by(), code, 1);
        }
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self::with(CodeRegistry::default(), None)
    }
}

impl ByProtocol {
    fn has(&self, protocol: &str) -> bool {
        self.protocols.read().unwrap_or_else(PoisonError::into_inner).contains(protocol)
    }
}

/// A family whose labels are `key`, `side` and `code`.
#[derive(Debug)]
struct Counters {
    key: &'static str,
    family: Family<[(&'static str, String); 3], Counter>,
}

impl Counters {
    fn by(key: &'static str) -> Self {
        Self { key, family: Family::default() }
    }

    fn start(&self, value: &str, sides: &[Origin], codes: &[&str]) {
        for &by in sides {
            codes.iter().for_each(|code| self.add(value, by, code, 0));
        }
    }

    fn add(&self, value: &str, by: Origin, code: &str, count: u64) {
        let labels = [(self.key, value), ("side", labels::side(by)), ("code", code)];
        self.family
            .get_or_create(&labels.map(|(key, value)| (key, value.to_owned())))
            .inc_by(count);
    }
}
