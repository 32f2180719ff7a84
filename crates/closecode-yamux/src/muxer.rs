//! The `yamux` crate's connection.

use std::task::{Context, Poll, Waker};

use closecode::Error;

use crate::{
    Config, Role,
    shared::{Shared, lock},
    shim::Shim,
    stream_state::WakerSlot,
    table::{NewStream, Room, Table},
};

/// From this stream number on, asking yamux for another would end the connection.
const LAST_STREAM_ID: u32 = u32::MAX - 3;

/// The yamux connection, which is polled by the driver and by whoever opens a stream.
#[derive(Default)]
pub(crate) struct Muxer {
    yamux: Option<yamux::Connection<Shim>>,
    driver: WakerSlot,
    opener: WakerSlot,
    newest_stream: u32,
}

impl Muxer {
    pub(crate) fn start(&mut self, shim: Shim, role: Role, config: &Config) {
        let mode = match role {
            Role::Client => yamux::Mode::Client,
            Role::Server => yamux::Mode::Server,
        };
        self.yamux = Some(yamux::Connection::new(shim, yamux_config(config), mode));
    }

    /// Lets yamux do what it can, and returns whether it is still running.
    pub(crate) fn run(&mut self, cx: &mut Context<'_>, shared: &Shared) -> bool {
        let Some(yamux) = &mut self.yamux else { return false };
        self.driver.register(cx);
        let is_running = loop {
            match yamux.poll_next_inbound(cx) {
                Poll::Ready(Some(Ok(stream))) => lock(&shared.table).queue_inbound(stream),
                Poll::Ready(Some(Err(_)) | None) => break false,
                Poll::Pending => break true,
            }
        };
        // yamux would wake the opener only for an ACK, though a reset or drop also makes room.
        self.opener.wake();
        is_running
    }

    /// Drops yamux with whatever it has queued. Streams keep their unread data.
    ///
    /// yamux's own close is of no use here: it does not read, and makes that data unreadable.
    pub(crate) fn stop(&mut self) {
        self.opener.wake();
        *self = Self::default();
    }

    pub(crate) fn poll_open(
        &mut self,
        cx: &Context<'_>,
        shared: &Shared,
    ) -> Poll<Result<NewStream, Error>> {
        // Held throughout, so that the new stream cannot miss the end of the connection.
        let mut table = lock(&shared.table);
        if let Some(reason) = shared.reason() {
            return Poll::Ready(Err(Error::Closed(reason.clone())));
        }
        if self.newest_stream >= LAST_STREAM_ID {
            return Poll::Ready(Err(Error::TooManyStreams));
        }
        let opened = match (table.room(), &mut self.yamux) {
            (Room::Full, _) => return Poll::Ready(Err(Error::TooManyStreams)),
            (Room::Free, Some(yamux)) => {
                yamux.poll_new_outbound(&mut Context::from_waker(Waker::noop()))
            }
            _ => Poll::Pending,
        };
        match opened {
            Poll::Ready(Ok(stream)) => {
                self.newest_stream = stream.id().val();
                // yamux hears of a stream's writes only after it has been polled again.
                self.driver.wake();
                Poll::Ready(Ok(table.insert_outbound(stream)))
            }
            // After an error, the driver is about to record the reason.
            Poll::Ready(Err(_)) | Poll::Pending => self.opener.park(cx),
        }
    }
}

/// yamux ends the connection at its limit on streams, so that limit is put out of reach. It
/// forgets a stream a little later than the table does.
fn yamux_config(config: &Config) -> yamux::Config {
    let first_window = yamux::DEFAULT_CREDIT as usize;
    let streams = (2 * Table::capacity(config)).min(usize::MAX / first_window);
    let windows = (streams * first_window).saturating_add(config.max_window_growth);
    let mut yamux = yamux::Config::default();
    // Each setter asserts that the windows suffice for the streams.
    yamux.set_max_connection_receive_window(None);
    yamux.set_max_num_streams(streams);
    yamux.set_max_connection_receive_window(Some(windows));
    yamux
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_out_of_stream_numbers_spares_the_connection() {
        let shared = Shared::new(Role::Client, Config::default());
        let cx = Context::from_waker(Waker::noop());
        // The last numbers that yamux gives to a server and to a client.
        for newest_stream in [u32::MAX - 3, u32::MAX - 2] {
            let opened = Muxer { newest_stream, ..Muxer::default() }.poll_open(&cx, &shared);
            assert!(matches!(opened, Poll::Ready(Err(Error::TooManyStreams))));
        }
        assert!(shared.reason().is_none());
    }
}
