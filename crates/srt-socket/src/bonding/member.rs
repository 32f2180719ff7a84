//! A link's place in its group, and when it is called again.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use srt_proto::{CloseNotice, CloseReason, CloseRecord, ConnectError, LinkState};

use super::{LinkId, LinkInfo};
use crate::{
    multiplexer::{Handle, Multiplexer},
    now,
    socket::{Socket, State},
};

const REDIAL_DELAY: Duration = Duration::from_millis(250);
/// For an end that has said no, which will hardly change soon.
pub(super) const REDIAL_DELAY_AFTER_REFUSAL: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) port: Arc<Handle>,
    pub(crate) remote: SocketAddr,
    pub(crate) weight: u16,
}

/// One link, through all the times that it is called.
#[derive(Debug)]
pub(super) struct Member {
    pub(super) id: LinkId,
    pub(super) port: Arc<Multiplexer>,
    pub(super) link: Arc<Socket>,
    pub(super) state: LinkState,
    /// Present while the link is to be called again when it fails.
    pub(super) target: Option<Target>,
    pub(super) redial_at: Option<Instant>,
    pub(super) close_record: Option<CloseRecord>,
    pub(super) connect_error: Option<ConnectError>,
}

impl Member {
    pub(super) fn new(
        id: LinkId,
        port: Arc<Multiplexer>,
        link: Arc<Socket>,
        target: Option<Target>,
    ) -> Self {
        let (redial_at, close_record, connect_error) = Default::default();
        let state = LinkState::Connecting;
        Self { id, port, link, state, target, redial_at, close_record, connect_error }
    }

    pub(super) fn on_state(&mut self, now: Instant, state: LinkState, link: &mut State) {
        self.state = state;
        self.connect_error = link.engine.handshake_result().map_or(self.connect_error, Result::err);
        if state != LinkState::Down {
            return;
        }
        link.release();
        let delay = match (self.connect_error, link.engine.close_record()) {
            // `Closed` is a network that is down for now, such as a modem's.
            (Some(ConnectError::TimedOut | ConnectError::Closed), _) => Some(REDIAL_DELAY),
            (Some(_), _) | (None, None) => Some(REDIAL_DELAY_AFTER_REFUSAL),
            (None, Some(record)) => {
                self.close_record = Some(record.clone());
                let mishaps = [CloseReason::PEERIDLE, CloseReason::UNSTABLE, CloseReason::OVERFLOW];
                mishaps.contains(&record.peer.unwrap_or(record.agent)).then_some(REDIAL_DELAY)
            }
        };
        self.target = self.target.take().filter(|_| delay.is_some());
        self.redial_at = delay.filter(|_| self.target.is_some()).map(|delay| now + delay);
    }

    /// Leaves the rest to the next exchange, so that the port lets go of the link only once.
    pub(super) fn close(&mut self, notice: CloseNotice) {
        (self.target, self.redial_at) = (None, None);
        let mut state = self.link.lock();
        state.engine.abort(now(), notice);
        state.wake_group();
    }

    pub(super) fn info(&self) -> LinkInfo {
        let engine = &self.link.lock().engine;
        LinkInfo {
            id: self.id,
            remote_addr: engine.remote_addr(),
            weight: engine.link_weight().unwrap_or(0),
            state: self.state,
            stats: engine.stats(),
            close_record: self.close_record.clone(),
            connect_error: self.connect_error,
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.state == LinkState::Down && self.target.is_none()
    }
}
