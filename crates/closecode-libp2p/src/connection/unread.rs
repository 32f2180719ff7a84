//! Refuses an inbound stream that its protocol dropped without using it.

use std::sync::Arc;

use closecode::{ResetCode, Stream};

use super::MuxedConnection;
use crate::workarounds::deferred_drop::Owner;

pub(super) struct Unread {
    pub(super) muxed: Arc<MuxedConnection>,
    pub(super) protocol: Box<str>,
}

impl Owner for Unread {
    fn release(&self, mut stream: Box<dyn Stream>) {
        // One that went down with its connection is to fail with the connection's code.
        let is_open = !self.muxed.is_abandoned() && self.muxed.close_info().is_none();
        if is_open
            && stream.reset_info().is_none()
            && stream.reset(ResetCode::REJECTED).is_ok()
            && let Some(reset) = stream.reset_info()
        {
            self.muxed.report_reset(reset, Some(&self.protocol));
        }
        self.muxed.release(stream);
    }
}
