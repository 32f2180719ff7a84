//! Whole messages, and user data.

use std::io;

use srt_proto::{MessageInfo, SendOptions, TransferError, UserData};

use crate::{Connection, error::transfer_failure, link::LinkState, now};

/// Any number of tasks may call these at once, and all are cancel-safe.
impl Connection {
    /// Sends one message of up to [`max_message_len`](Self::max_message_len) bytes, in live or message
    /// mode. It waits only while the send buffer is full.
    ///
    /// # Errors
    ///
    /// Kind `InvalidInput` for an empty or oversized message, and `Unsupported` in stream mode. Once the
    /// connection has ended, `TimedOut` if the peer fell silent, and else `ConnectionAborted`.
    pub async fn send(&self, message: &[u8]) -> io::Result<()> {
        self.send_with(message, SendOptions::default()).await
    }

    /// Like [`send`](Self::send), with a time to live, a source time or leave to overtake.
    ///
    /// # Errors
    ///
    /// Those of [`send`](Self::send).
    pub async fn send_with(&self, message: &[u8], options: SendOptions) -> io::Result<()> {
        self.until_unblocked(|engine| engine.send_message(now(), message, options), |_| true).await
    }

    /// Like [`send`](Self::send), but it never waits, so that one task can feed many peers.
    ///
    /// # Errors
    ///
    /// Those of [`send`](Self::send), and kind `WouldBlock` while the send buffer is full.
    pub fn try_send(&self, message: &[u8]) -> io::Result<()> {
        self.try_send_with(message, SendOptions::default())
    }

    /// Like [`send_with`](Self::send_with), but it never waits.
    ///
    /// # Errors
    ///
    /// Those of [`try_send`](Self::try_send).
    pub fn try_send_with(&self, message: &[u8], options: SendOptions) -> io::Result<()> {
        let sent = self.update(|state| state.engine.send_message(now(), message, options));
        sent.map_err(transfer_failure)
    }

    /// Replaces the contents of `message` with the next one, in live or message mode. `None` is the
    /// end of a complete transfer.
    ///
    /// ```
    /// # use srt_socket::{Connection, SendOptions};
    /// async fn relay(from: &Connection, to: &Connection) -> std::io::Result<()> {
    ///     let mut message = Vec::new();
    ///     while let Some(info) = from.recv(&mut message).await? {
    ///         to.send_with(&message, SendOptions::default().with_source_time(info.time)).await?;
    ///     }
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// Kind `Unsupported` in stream mode. After the last message of any other ending, `TimedOut` if the peer
    /// fell silent, `UnexpectedEof` if it closed plainly with data missing, and else `ConnectionAborted`.
    pub async fn recv(&self, message: &mut Vec<u8>) -> io::Result<Option<MessageInfo>> {
        message.clear();
        // The driver is needed only if the room that this makes is news for the sender.
        self.until_unblocked(
            |engine| engine.receive_message(|part| message.extend_from_slice(part)),
            LinkState::needs_earlier_timer,
        )
        .await
    }

    /// Sends one unreliable packet of up to [`max_user_data_len`](Self::max_user_data_len) bytes, in any
    /// mode, ahead of all queued data and outside the pacing. `kind` is the application's to choose.
    /// Stock peers ignore it.
    ///
    /// # Errors
    ///
    /// Kind `Unsupported` for a peer older than SRT 1.4.0, and unless the connection
    /// [allows it](Self::is_control_payload_allowed). A wrong size and an ending are as for
    /// [`send`](Self::send).
    pub async fn send_user_data(&self, kind: u32, data: &[u8]) -> io::Result<()> {
        self.until_unblocked(|engine| engine.send_user_data(kind, data), |_| true).await
    }

    /// Waits for the peer's next user data. `None` once the connection has ended and none is left.
    ///
    /// Not calling this holds nothing up: [the latest](crate::Config::with_user_data_queue) wait, and
    /// older ones are counted in [`Stats::user_data_dropped`](crate::Stats::user_data_dropped).
    pub async fn recv_user_data(&self) -> Option<UserData> {
        self.link
            .wait_for(|state| match state.engine.receive_user_data() {
                None => state.engine.close_record().map(|_| None),
                data => Some(data),
            })
            .await
    }

    /// The largest message: the payload size in live mode, and else what both ends' buffers hold.
    pub fn max_message_len(&self) -> usize {
        self.link.lock().engine.max_message_len()
    }

    /// The most user data that fits a packet.
    pub fn max_user_data_len(&self) -> usize {
        self.link.lock().engine.max_user_data_len()
    }

    async fn until_unblocked<T>(
        &self,
        mut attempt: impl FnMut(&mut srt_proto::Connection) -> Result<T, TransferError>,
        needs_driver: impl Fn(&LinkState) -> bool,
    ) -> io::Result<T> {
        let unblocked = |state: &mut LinkState| match attempt(&mut state.engine) {
            Err(TransferError::Blocked) => None,
            result => Some(result),
        };
        let (result, state) = self.link.lock_when(unblocked).await;
        if needs_driver(&state) {
            self.schedule(state);
        }
        result.map_err(transfer_failure)
    }
}
