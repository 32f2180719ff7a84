//! Tells the programmer about a node that is only partly wired up.

use std::{
    io::{self, Write},
    sync::atomic::{AtomicU8, Ordering},
};

use tracing::Level;

#[derive(Clone, Copy)]
pub(crate) enum Mistake {
    NoExecutor,
    MuxerAlone,
    NoMuxer,
    BareList,
}

impl Mistake {
    /// Says so once per process: through `tracing`, or on standard error if nobody would see that.
    pub(crate) fn report(self) {
        static REPORTED: AtomicU8 = AtomicU8::new(0);
        let bit = 1 << self as u8;
        if REPORTED.fetch_or(bit, Ordering::Relaxed) & bit != 0 {
            return;
        }
        if tracing::enabled!(Level::WARN) {
            tracing::warn!("{}", self.advice());
        } else {
            let _ = writeln!(io::stderr(), "closecode-libp2p: {}", self.advice());
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::NoExecutor => {
                "peers will not be told why connections end, because the swarm runs on another \
                 executor: add `.with_swarm_config(|_| closecode_libp2p::swarm_config())`, or pass \
                 yours to `closecode_libp2p::swarm_config_with_executor`"
            }
            Self::MuxerAlone => {
                "peers will not be told why connections end: the swarm needs both \
                 `closecode_libp2p::Behaviour` and `closecode_libp2p::swarm_config()`"
            }
            Self::NoMuxer => {
                "this node's first connection carries no codes: unless that is intended, use \
                 `closecode_libp2p::yamux` and `closecode_libp2p::quic` in place of the stock ones"
            }
            Self::BareList => {
                "a peer that is blocked while connected reads CLOSE, not GATED: wrap the allow or \
                 block list in `closecode_libp2p::Gate`"
            }
        }
    }
}

/// Spots the mistakes that only show over several connections.
#[derive(Default)]
pub(crate) struct Checks {
    has_connected: bool,
    has_list: bool,
    lacks_gate: bool,
}

impl Checks {
    pub(crate) fn established(&mut self, is_tagged: bool, has_codes: bool) {
        if !is_tagged {
            Mistake::NoExecutor.report();
        } else if !has_codes && !self.has_connected {
            Mistake::NoMuxer.report();
        }
        self.has_connected = true;
    }

    pub(crate) fn closed(&mut self, is_gated: bool) {
        self.lacks_gate |= !is_gated;
        self.check_gate();
    }

    pub(crate) fn denied_by_list(&mut self) {
        self.has_list = true;
        self.check_gate();
    }

    fn check_gate(&self) {
        if self.has_list && self.lacks_gate {
            Mistake::BareList.report();
        }
    }
}
