//! A caller that the application answers itself.

use std::sync::Arc;

use srt_proto::{Config, Incoming, RejectCode, SocketId};

use super::{Admission, Decision, Key, Policy};
use crate::{LinkId, now};

/// One that is dropped unanswered gets `BACKLOG`, or `DOWN` if the listener is gone.
#[derive(Debug)]
pub struct Caller {
    admission: Arc<Admission>,
    policy: Option<Arc<Policy>>,
    /// Present until it is answered.
    incoming: Option<Incoming>,
}

/// The group that an accepted caller is a link of.
#[derive(Clone, Copy, Debug)]
pub struct Membership {
    /// The id of the group's connection.
    pub group: SocketId,
    /// The caller's link.
    pub link: LinkId,
}

impl Caller {
    pub(super) fn new(
        admission: Arc<Admission>,
        incoming: Incoming,
        policy: Option<Arc<Policy>>,
    ) -> Self {
        Self { admission, policy, incoming: Some(incoming) }
    }

    /// What it has sent.
    pub fn incoming(&self) -> &Incoming {
        self.incoming.as_ref().expect("answering consumes the caller")
    }

    /// As [`Request::is_further_link`](crate::Request::is_further_link).
    pub fn is_further_link(&self) -> bool {
        let key = Key::of(self.incoming());
        key.and_then(|key| self.admission.shared.groups.lock().find(&key)).is_some()
    }

    /// Accepts it with these settings, or rejects it with this code. A new connection or group then
    /// waits in the listener's backlog. The error is what the caller was told.
    pub fn answer(
        mut self,
        decision: Result<Config, RejectCode>,
    ) -> Result<Option<Membership>, RejectCode> {
        self.conclude(decision)
    }

    fn conclude(&mut self, decision: Decision) -> Result<Option<Membership>, RejectCode> {
        let incoming = self.incoming.take().ok_or(RejectCode::IPE)?;
        self.admission.conclude(now(), incoming, &self.policy, decision)
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.conclude(Err(RejectCode::BACKLOG)).ok();
    }
}
