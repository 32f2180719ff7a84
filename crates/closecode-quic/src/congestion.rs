//! Gets the close frame past quinn's congestion control and pacing.
//!
//! With stream data still queued, quinn treats the close packet as if it carried that data. A
//! closed connection reads no acknowledgements, so a full window never opens again.

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use quinn::{
    TransportConfig,
    congestion::{Controller, ControllerFactory, ControllerMetrics},
};
use quinn_proto::RttEstimator;

/// Makes `transport` use `controller`, wrapped so that it never holds back a close.
///
/// Without this, closing in the middle of an upload often sends nothing, and the code is lost.
/// Until the close, the wrapper changes nothing. [`transport_config`](crate::transport_config)
/// has already done this for Cubic.
///
/// ```
/// use std::sync::Arc;
/// use closecode_quic::quinn::{TransportConfig, congestion::BbrConfig};
///
/// let mut transport = TransportConfig::default();
/// closecode_quic::wrap_congestion_controller(&mut transport, Arc::new(BbrConfig::default()));
/// ```
pub fn wrap_congestion_controller(
    transport: &mut TransportConfig,
    controller: Arc<dyn ControllerFactory + Send + Sync>,
) {
    transport.congestion_controller_factory(Arc::new(Factory(controller)));
}

/// Lifts the window of a connection whose controller is wrapped. Does nothing to others.
pub(crate) fn open_window(connection: &quinn::Connection) {
    // quinn hands out only a copy of the controller, but the copy shares the flag.
    if let Ok(controller) = connection.congestion_state().into_any().downcast::<Wrapped>() {
        controller.open.store(true, Ordering::Relaxed);
    }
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
