//! Stands between quinn and its runtime, to see what a closing connection sends last, and to
//! give that connection a clock of its own.
//!
//! A datagram does not say whose it is. But quinn sends from one task per connection and one per
//! endpoint, and spawns each through the [`Runtime`] while it is being set up. So each task is
//! marked with its [`Sender`].

use std::{
    io,
    net::UdpSocket,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Instant,
};

use closecode_quinn_shared::socket;
use futures_util::future::BoxFuture;
use quinn::{AsyncTimer, AsyncUdpSocket, TokioRuntime, udp::Transmit};

use crate::{
    clock::Clock,
    tap::{Tap, Taps},
};

/// In the first byte of a QUIC packet.
const LONG_HEADER: u8 = 0x80;

tokio::task_local! {
    static SENDER: Sender;
}

#[derive(Clone)]
pub(crate) enum Sender {
    Endpoint(Arc<Taps>),
    Connection(Arc<Tap>),
}

impl Sender {
    /// Marks the task that quinn spawns during `start`.
    pub(crate) fn starts<T>(self, start: impl FnOnce() -> T) -> T {
        SENDER.sync_scope(self, start)
    }
}

#[derive(Debug)]
pub(crate) struct Runtime(pub(crate) socket::Observer);

impl quinn::Runtime for Runtime {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        match SENDER.try_with(Sender::clone) {
            Ok(sender) => drop(tokio::spawn(SENDER.scope(sender, task))),
            Err(_) => TokioRuntime.spawn(task),
        }
    }

    fn wrap_udp_socket(&self, socket: UdpSocket) -> io::Result<Arc<dyn AsyncUdpSocket>> {
        socket::wrap_observed(socket, try_send, self.0.clone())
    }

    fn new_timer(&self, deadline: Instant) -> Pin<Box<dyn AsyncTimer>> {
        Box::pin(Timer(TokioRuntime.new_timer(deadline)))
    }

    fn now(&self) -> Instant {
        with_clock(Clock::paused_at).flatten().unwrap_or_else(|| TokioRuntime.now())
    }
}

/// Gives `call` the clock of the connection whose task this is.
fn with_clock<T>(call: impl FnOnce(&Clock) -> T) -> Option<T> {
    let called = SENDER.try_with(|sender| match sender {
        Sender::Connection(tap) => Some(call(&tap.clock)),
        Sender::Endpoint(_) => None,
    });
    called.ok().flatten()
}

#[derive(Debug)]
struct Timer(Pin<Box<dyn AsyncTimer>>);

impl AsyncTimer for Timer {
    fn reset(mut self: Pin<&mut Self>, deadline: Instant) {
        self.0.as_mut().reset(deadline);
    }

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.0.as_mut().poll(cx));
        with_clock(|clock| clock.poll_running(cx)).unwrap_or(Poll::Ready(()))
    }
}

fn try_send(socket: &Arc<dyn AsyncUdpSocket>, transmit: &Transmit<'_>) -> io::Result<()> {
    let is_withheld = SENDER.try_with(|sender| match sender {
        Sender::Connection(tap) => {
            tap.observe(socket, transmit);
            false
        }
        // Of an endpoint's own packets, only a stateless reset has a short header.
        Sender::Endpoint(taps) => {
            transmit.contents.first().is_some_and(|first| first & LONG_HEADER == 0)
                && taps.has_closed_lately(transmit.destination)
        }
    });
    if is_withheld.unwrap_or(false) { Ok(()) } else { socket.try_send(transmit) }
}
