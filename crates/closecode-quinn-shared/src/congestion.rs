//! Gets the close frame past quinn's congestion control and pacing.
//!
//! With stream data still queued, quinn treats the close packet as if it carried that data. A
//! closed connection reads no acknowledgements, so a full window never opens again.

use std::{
    any::Any,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use quinn::{
    TransportConfig,
    congestion::{Controller, ControllerFactory, ControllerMetrics},
};
use quinn_proto::RttEstimator;

use crate::assumption::Assumption;

static SHARES_CONTROLLER: Assumption = Assumption::new(
    "quinn's congestion window cannot be opened, so a close in the middle of an upload may be lost",
);

/// Makes `transport` use `controller`, wrapped so that [`open_window`] works.
pub fn wrap_congestion_controller(
    transport: &mut TransportConfig,
    controller: Arc<dyn ControllerFactory + Send + Sync>,
) {
    transport.congestion_controller_factory(Arc::new(Factory(controller)));
}

/// Lifts the window of a connection that quinn has been told to close. Any earlier, all queued data
/// would leave in one burst. Returns false if its controller is not wrapped.
///
/// Close it again afterwards. That wakes quinn's driver, in case it has already found the window full.
pub fn open_window(connection: &quinn::Connection) -> bool {
    // quinn hands out only a copy of the controller, but the copy shares the flag.
    let Ok(controller) = connection.congestion_state().into_any().downcast::<Wrapped>() else {
        return false;
    };
    controller.open.store(true, Ordering::Relaxed);
    let is_open = connection.stats().path.cwnd == u64::MAX;
    if !is_open {
        SHARES_CONTROLLER.has_failed();
    }
    is_open
}

/// Says, once, that quinn has sent nothing since it was told to close.
pub fn warn_of_unsent_close() {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        tracing::warn!(
            "quinn held back a close, so the peer may miss its code; unless the network is at \
             fault, pass the transport settings through `wrap_congestion_controller`"
        );
    });
}

struct Factory(Arc<dyn ControllerFactory + Send + Sync>);

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, current_mtu: u16) -> Box<dyn Controller> {
        Box::new(Wrapped { inner: self.0.clone().build(now, current_mtu), open: Arc::default() })
    }
}

struct Wrapped {
    inner: Box<dyn Controller>,
    open: Arc<AtomicBool>,
}

impl Controller for Wrapped {
    fn window(&self) -> u64 {
        // A window above `u32::MAX` also switches off quinn's pacer.
        if self.open.load(Ordering::Relaxed) { u64::MAX } else { self.inner.window() }
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { inner: self.inner.clone_box(), open: self.open.clone() })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }

    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet_number: u64) {
        self.inner.on_sent(now, bytes, last_packet_number);
    }

    fn on_ack(
        &mut self,
        now: Instant,
        sent: Instant,
        bytes: u64,
        app_limited: bool,
        rtt: &RttEstimator,
    ) {
        self.inner.on_ack(now, sent, bytes, app_limited, rtt);
    }

    fn on_end_acks(
        &mut self,
        now: Instant,
        in_flight: u64,
        app_limited: bool,
        largest_packet_num_acked: Option<u64>,
    ) {
        self.inner.on_end_acks(now, in_flight, app_limited, largest_packet_num_acked);
    }

    fn on_congestion_event(
        &mut self,
        now: Instant,
        sent: Instant,
        is_persistent_congestion: bool,
        lost_bytes: u64,
    ) {
        self.inner.on_congestion_event(now, sent, is_persistent_congestion, lost_bytes);
    }

    fn on_mtu_update(&mut self, new_mtu: u16) {
        self.inner.on_mtu_update(new_mtu);
    }

    fn metrics(&self) -> ControllerMetrics {
        self.inner.metrics()
    }

    fn initial_window(&self) -> u64 {
        self.inner.initial_window()
    }
}
