//! The application's handle on a connection or a group.

mod async_io;

use std::{io, net::SocketAddr, sync::Arc, task::Poll};

use srt_proto::{
    CloseNotice, CloseReason, CloseRecord, Config, ConfigError, GroupKind, MessageInfo, Mode,
    OptionValue, SendOptions, SocketId, SocketOption, Stats, TransferError, UserData,
};
use tokio::io::ReadBuf;

use crate::{
    Endpoint, Error, LinkConfig, LinkId, LinkInfo, StreamId, StreamIdError,
    bonding::Group,
    error::{invalid_input, transfer_failure},
    group::{self, MAX_LINKS, Plan},
    multiplexer::Multiplexer,
    now,
    socket::{Guard, Socket, State},
};

/// An SRT connection, which carries data in both directions in one of three [modes](Mode).
///
/// `Connection` and `&Connection` both read and write, so one task can do each. Reads and writes are
/// cancel-safe. Data leaves without being flushed. Outside stream mode each write is one message, cut
/// to the largest size, and reads join the messages up; [`send`](Self::send) and [`recv`](Self::recv)
/// keep their boundaries.
///
/// # Ending
///
/// A reader gets everything that arrived in order, in live mode each message at its time. It then gets
/// end-of-file if the peer closed plainly with nothing missing, and otherwise an error that holds a
/// [`TransferError`].
///
/// SRT has no half-close: `AsyncWrite`'s shutdown is a plain [`close`](Self::close) of both directions.
///
/// A connection that is dropped without a close still delivers what was written, in the background.
/// But nobody has said that this was all, so the peer reads `INTERNAL` instead of end-of-file. If
/// nothing was ever written, the close is [unstated](CloseNotice::unstated).
#[derive(Debug)]
pub struct Connection {
    endpoint: Endpoint,
    /// The worker that drives it.
    pub(crate) port: Arc<Multiplexer>,
    pub(crate) socket: Arc<Socket>,
    pub(crate) group: Option<Arc<Group>>,
}

impl Connection {
    pub(crate) fn new(
        endpoint: Endpoint,
        port: Arc<Multiplexer>,
        socket: Arc<Socket>,
        group: Option<Arc<Group>>,
    ) -> Self {
        Self { endpoint, port, socket, group }
    }

    /// Calls a listener from a port of its own. Cancelling gives up the attempt and frees the port.
    ///
    /// # Errors
    ///
    /// Those of [`Endpoint::connect`], and [`Error::Io`] if no port can be bound.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub async fn connect(remote: SocketAddr, config: Config) -> Result<Self, Error> {
        Endpoint::for_calling(remote)?.connect(remote, config).await
    }

    /// This end's socket id; see [`Endpoint::close_record`], which does not know a group's.
    pub fn id(&self) -> SocketId {
        self.socket.id
    }

    /// The address that its [endpoint](Self::endpoint) is bound to, which may be a wildcard.
    pub fn local_addr(&self) -> SocketAddr {
        self.endpoint.local_addr()
    }

    /// The peer's address; for a group, that of its first link.
    pub fn remote_addr(&self) -> SocketAddr {
        self.socket.lock().engine.remote_addr()
    }

    /// The stream id that the caller sent. It is decoded lossily, and [`option`](Self::option) has it
    /// unchanged. Escape it before printing.
    pub fn stream_id(&self) -> Option<String> {
        self.socket.lock().engine.stream_id().map(str::to_owned)
    }

    /// The stream id that the caller sent, read as `#!::` keys and values.
    ///
    /// # Errors
    ///
    /// If there is none, or it has another form.
    pub fn parsed_stream_id(&self) -> Result<StreamId, StreamIdError> {
        self.stream_id().unwrap_or_default().parse()
    }

    /// What the connection carries.
    pub fn mode(&self) -> Mode {
        self.socket.lock().engine.mode()
    }

    /// The peer's SRT version, as major, minor and patch.
    pub fn peer_version(&self) -> [u8; 3] {
        self.socket.lock().engine.peer_version().unwrap_or_default()
    }

    /// The FEC settings that the ends have agreed on, with every field given.
    pub fn packet_filter(&self) -> Option<String> {
        self.socket.lock().engine.packet_filter()
    }

    /// Whether the ends have agreed on [sealed control](Config::with_sealing).
    pub fn is_sealed(&self) -> bool {
        self.socket.lock().engine.is_sealed()
    }

    /// Whether close messages and user data may be sent. With a passphrase, that takes a seal or
    /// [`Config::with_cleartext_control`].
    pub fn is_control_payload_allowed(&self) -> bool {
        self.socket.lock().engine.is_control_payload_allowed()
    }

    /// The endpoint that it runs on; for a group, that of its first link.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The position of its worker among those of [`with_workers`](crate::EndpointBuilder::with_workers),
    /// and else 0; for a group, that of its first link. A task that reads or writes the connection
    /// costs least on that worker's runtime.
    pub fn worker(&self) -> usize {
        self.port.worker
    }

    /// The counters so far. A group counts each message once; retransmissions show in its [links](Self::links).
    pub fn stats(&self) -> Stats {
        self.socket.lock().engine.stats()
    }

    /// An option's value, as for [`Config::option`]. The latencies, the MSS and the key length are those
    /// that were negotiated.
    pub fn option(&self, option: SocketOption) -> Option<OptionValue> {
        self.socket.lock().engine.option(option)
    }

    /// Changes an option that [can change once connected](SocketOption::can_change_once_connected), with
    /// effect at once. On a group it holds for every link.
    ///
    /// # Errors
    ///
    /// Of kind [`Connected`](crate::ConfigErrorKind::Connected) for any other option, and those of
    /// [`Config::set_option`]. Nothing has changed then.
    pub fn set_option(&self, option: SocketOption, value: OptionValue) -> Result<(), ConfigError> {
        self.update(|state| state.engine.set_option(now(), option, value))
    }

    /// Waits until no written data is unacknowledged, and leaves the connection open. A live message
    /// that was given up as too late counts as acknowledged. A peer that stays but does not read can
    /// keep this waiting for ever. Cancel-safe.
    ///
    /// # Errors
    ///
    /// [`Error::Undelivered`] if the connection ends first, and [`Error::PeerError`].
    pub async fn acknowledged(&self) -> Result<(), Error> {
        let outcome = |state: &mut State| {
            if let Some(error) = state.engine.peer_error() {
                return state.engine.is_writable().then_some(Err(Error::PeerError(error)));
            }
            if state.engine.unacknowledged_bytes() == 0 {
                return Some(Ok(()));
            }
            state.awaits_acknowledgement = true;
            delivery(state).err().map(Err)
        };
        self.socket.wait_for(outcome).await
    }

    /// Ends the wait of [`Config::with_deferred_ack`]. Once the connection has ended, this does nothing.
    pub fn resume_acks(&self) {
        self.update(|state| state.engine.resume_acks(now()));
    }

    /// Tells the peer that what it sends cannot be written to its file: Peer Error 4000, which libsrt's
    /// `srt_recvfile` sends. Like that, it goes out once and leaves the connection open, so follow it
    /// with a [`close`](Self::close) that gives a reason.
    ///
    /// It does nothing unless the connection is open, and nothing for a peer older than SRT 1.4.0.
    pub fn send_peer_error(&self) {
        self.update(|state| state.engine.send_peer_error());
    }

    /// Delivers what was written, within [`Config::with_linger`], and then tells the peer why it is over. In
    /// live mode that includes waiting until the peer has played it. When this returns, the program may exit.
    ///
    /// The reason is recorded when this is first polled, and cancelling does not stop the close. If
    /// the connection has already ended, the first reason stands and this only waits for it to be sent.
    ///
    /// # Errors
    ///
    /// [`Error::Undelivered`] or [`Error::PeerError`]. The peer then reads `INTERNAL` in place of a plain
    /// or unstated close.
    pub async fn close(&self, notice: CloseNotice) -> Result<(), Error> {
        self.update(|state| state.engine.close(now(), notice));
        self.socket.settled().await;
        delivery(&self.socket.lock())
    }

    /// Tells the peer at once, without waiting for written data. It also cuts short a
    /// [`close`](Self::close), whose reason stands.
    ///
    /// The sending happens in the background: before the program exits, await `close`.
    pub fn abort(&self, notice: CloseNotice) {
        self.update(|state| state.engine.abort(now(), notice));
    }

    /// Waits until the connection has ended, and returns why. Data may still be left to read.
    /// Cancel-safe.
    pub async fn closed(&self) -> CloseRecord {
        self.socket.wait_for(|state| state.engine.close_record().cloned()).await
    }

    /// Why the connection ended, or `None` while it is open.
    pub fn close_record(&self) -> Option<CloseRecord> {
        self.socket.lock().engine.close_record().cloned()
    }

    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.socket.lock();
        let outcome = change(&mut state);
        self.port.schedule(&self.socket, state);
        outcome
    }

    /// Like [`update`](Self::update), for a change that only writes.
    pub(crate) fn write_with<T>(&self, write: impl FnOnce(&mut srt_proto::Connection) -> T) -> T {
        let mut state = self.socket.lock();
        let outcome = write(&mut state.engine);
        if state.needs_turn_to_send() {
            self.port.schedule(&self.socket, state);
        }
        outcome
    }

    /// Repeats `attempt` until the engine takes or gives data, or fails.
    async fn transfer<T>(
        &self,
        mut attempt: impl FnMut(&mut srt_proto::Connection) -> Result<T, TransferError>,
        needs_driver: impl FnOnce(&State) -> bool,
    ) -> io::Result<T> {
        let unblocked = |state: &mut State| match attempt(&mut state.engine) {
            Err(TransferError::Blocked) => None,
            result => Some(result),
        };
        let (result, state) = self.socket.lock_when(unblocked).await;
        self.finish_transfer(result, needs_driver(&state), state)
    }

    fn poll_transfer<T>(
        &self,
        attempt: impl FnOnce(&mut srt_proto::Connection) -> Result<T, TransferError>,
        needs_driver: impl FnOnce(&State) -> bool,
        on_blocked: impl FnOnce(&mut State),
    ) -> Poll<io::Result<T>> {
        let mut state = self.socket.lock();
        match attempt(&mut state.engine) {
            Err(TransferError::Blocked) => {
                on_blocked(&mut state);
                Poll::Pending
            }
            result => Poll::Ready(self.finish_transfer(result, needs_driver(&state), state)),
        }
    }

    /// Its `WouldBlock` holds no [`TransferError`], which would cost an allocation at every attempt.
    fn try_transfer<T>(
        &self,
        attempt: impl FnOnce(&mut srt_proto::Connection) -> Result<T, TransferError>,
        needs_driver: impl FnOnce(&State) -> bool,
    ) -> io::Result<T> {
        match self.poll_transfer(attempt, needs_driver, |_| {}) {
            Poll::Ready(result) => result,
            Poll::Pending => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    /// A write needs the driver unless it is held for a batch. A read does only if the room that it made brings an ACK forward.
    fn finish_transfer<T>(
        &self,
        result: Result<T, TransferError>,
        needs_driver: bool,
        state: Guard<'_>,
    ) -> io::Result<T> {
        if needs_driver {
            self.port.schedule(&self.socket, state);
        }
        result.map_err(transfer_failure)
    }
}

/// # Messages and user data
///
/// Any number of tasks may call these at once, and all are cancel-safe.
impl Connection {
    /// Sends one message of up to [`max_message_len`](Self::max_message_len) bytes, in live or message
    /// mode. It waits only while the send buffer is full.
    ///
    /// # Errors
    ///
    /// Kind `InvalidInput` for an empty or oversized message, and `Unsupported` in stream mode. Once the
    /// connection has ended, `TimedOut` if the peer fell silent, and else `ConnectionAborted`, which is
    /// also the kind of a [`TransferError::PeerError`].
    pub async fn send(&self, message: &[u8]) -> io::Result<()> {
        self.send_with(message, SendOptions::default()).await
    }

    /// Like [`send`](Self::send), with a time to live, a source time or leave to overtake.
    ///
    /// # Errors
    ///
    /// Those of [`send`](Self::send).
    pub async fn send_with(&self, message: &[u8], options: SendOptions) -> io::Result<()> {
        self.transfer(
            |engine| engine.send_message(now(), message, options),
            State::needs_turn_to_send,
        )
        .await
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
        self.write_with(|engine| engine.send_message(now(), message, options))
            .map_err(transfer_failure)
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
        self.transfer(
            |engine| engine.receive_message(|part| message.extend_from_slice(part)),
            State::needs_earlier_timer,
        )
        .await
    }

    /// Like [`recv`](Self::recv), but it never waits.
    ///
    /// # Errors
    ///
    /// Those of [`recv`](Self::recv), and a bare `WouldBlock` while no message is due.
    pub fn try_recv(&self, message: &mut Vec<u8>) -> io::Result<Option<MessageInfo>> {
        message.clear();
        self.try_transfer(
            |engine| engine.receive_message(|part| message.extend_from_slice(part)),
            State::needs_earlier_timer,
        )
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
        self.transfer(|engine| engine.send_user_data(kind, data), |_| true).await
    }

    /// Waits for the peer's next user data. `None` once the connection has ended and none is left.
    ///
    /// Not calling this holds nothing up: [the latest](Config::with_user_data_queue) wait, and
    /// older ones are counted in [`Stats::user_data_dropped`].
    pub async fn recv_user_data(&self) -> Option<UserData> {
        self.socket
            .wait_for(|state| match state.engine.receive_user_data() {
                None => state.engine.close_record().map(|_| None),
                data => Some(data),
            })
            .await
    }

    /// The largest message: the payload size in live mode, and else what both ends' buffers hold.
    pub fn max_message_len(&self) -> usize {
        self.socket.lock().engine.max_message_len()
    }

    /// The most user data that fits a packet.
    pub fn max_user_data_len(&self) -> usize {
        self.socket.lock().engine.max_user_data_len()
    }
}

/// # Readiness
///
/// These serve an event loop over many connections, as `srt_epoll` does. Readiness is level-triggered
/// and takes nothing. Any number of tasks may wait and all are woken, so a `try_` call that follows
/// can still find that another was first. Polling a future once asks without waiting, and
/// [`closed`](Self::closed) is the wait for an error. All are cancel-safe.
impl Connection {
    /// Waits until [`try_recv`](Self::try_recv) or [`try_read`](Self::try_read) has data, the end or an
    /// error to give. A live message counts from its play time.
    pub async fn readable(&self) {
        self.socket.wait_for(|state| state.engine.is_readable().then_some(())).await;
    }

    /// Waits until the send buffer is at most half full, or the connection has ended.
    pub async fn writable(&self) {
        self.socket.wait_for(|state| state.engine.is_writable().then_some(())).await;
    }

    /// Reads as `AsyncRead` does, in any mode, but never waits. 0 is end-of-file, unless `buf` is empty.
    ///
    /// # Errors
    ///
    /// Those of a read, and a bare `WouldBlock` while nothing is due.
    pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
        let mut buf = ReadBuf::new(buf);
        self.try_transfer(
            |engine| engine.read(buf.remaining(), |part| buf.put_slice(part)),
            State::needs_earlier_timer,
        )
    }

    /// Writes as `AsyncWrite` does, in any mode, but never waits. Returns how many bytes it took.
    ///
    /// # Errors
    ///
    /// Those of a write, and a bare `WouldBlock` while the send buffer is full.
    pub fn try_write(&self, data: &[u8]) -> io::Result<usize> {
        self.try_transfer(|engine| engine.write(now(), data), State::needs_turn_to_send)
    }
}

/// # Groups
///
/// A group sends one live stream over up to 16 links and delivers each message, and each packet of
/// user data, once. It ends when it is closed or its last link does, with the reason of the link
/// that was heard from last. A link that gets nothing through for the idle timeout, while another
/// does, is closed with `UNSTABLE`.
///
/// A listener hands out groups if its settings [accept them](Config::with_groups). It has to be kept
/// for as long as links are to join or come back.
impl Connection {
    /// Calls all `links`, and returns when the first has connected. For as long as the group lasts,
    /// a link that cannot be bound, cannot connect, times out or is unstable is tried again. Cancelling
    /// gives up the attempt and frees its ports.
    ///
    /// ```
    /// # use srt_socket::{Config, Connection, GroupKind, LinkConfig, Listener};
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let listener = Listener::bind("127.0.0.1:0".parse()?, Config::live().with_groups(true)?)?;
    /// # let (fibre, mobile) = (listener.local_addr(), listener.local_addr());
    ///
    /// let links = [LinkConfig::new(fibre).with_weight(1), LinkConfig::new(mobile)];
    /// let group = Connection::connect_group(GroupKind::Backup, links, Config::live()).await?;
    /// group.send(b"a frame").await?;
    ///
    /// let (accepted, mut frame) = (listener.accept().await?, Vec::new());
    /// accepted.recv(&mut frame).await?;
    /// assert_eq!(frame, b"a frame");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If every link fails, one of their errors, as for [`Endpoint::connect`]. [`Error::Config`] for settings
    /// that no group can have. [`Error::Io`] of kind `InvalidInput` for no link, more than 16, or one whose
    /// address could never be called.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime that has I/O and time enabled.
    pub async fn connect_group(
        kind: GroupKind,
        links: impl IntoIterator<Item = impl Into<LinkConfig>>,
        config: Config,
    ) -> Result<Self, Error> {
        let links: Vec<LinkConfig> =
            links.into_iter().take(MAX_LINKS + 1).map(Into::into).collect();
        Self::connect_planned(kind, links, config).await
    }

    pub(crate) async fn connect_planned(
        kind: GroupKind,
        plans: Vec<impl Plan>,
        config: Config,
    ) -> Result<Self, Error> {
        // Made before the wait, so that cancelling closes the group.
        let (connection, group) = Self::dial_group(kind, plans, config).await?;
        group.connected().await?;
        Ok(connection)
    }

    pub(crate) async fn dial_group(
        kind: GroupKind,
        plans: Vec<impl Plan>,
        config: Config,
    ) -> Result<(Self, Arc<Group>), Error> {
        let (endpoint, port, group) = group::dial(kind, plans, config).await?;
        Ok((Self::new(endpoint, port, group.socket.clone(), Some(group.clone())), group))
    }

    /// How it uses its links, if it is a group.
    pub fn group_kind(&self) -> Option<GroupKind> {
        self.group.as_ref().map(|group| group.socket.lock().engine.group().kind())
    }

    /// Begins to call a further link, of a group that this end has called.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] if the link cannot be bound, and of kind `InvalidInput` if this is no such group or it has
    /// 16 links. [`Error::Connect`] once the group has ended.
    ///
    /// # Panics
    ///
    /// For a link without an endpoint, outside a tokio runtime that has I/O and time enabled.
    pub fn add_link(&self, link: impl Into<LinkConfig>) -> Result<LinkId, Error> {
        let group = self.group.as_ref().filter(|group| group.is_callers);
        let group =
            group.ok_or_else(|| invalid_input("only the caller of a group can add a link"))?;
        link.into().add_to(group)
    }

    /// Ends one link at once and for good, and tells the peer why. The other links take over what
    /// it had not delivered. Returns false if the group has no such link.
    pub fn close_link(&self, id: LinkId, notice: CloseNotice) -> bool {
        self.group.as_ref().is_some_and(|group| group.close_link(id, notice))
    }

    /// The links of a group, with those that have ended until their places are needed. One that is
    /// closed before it could be called leaves at once. Any other connection has none.
    pub fn links(&self) -> Vec<LinkInfo> {
        self.group.as_ref().map_or_else(Vec::new, |group| group.links())
    }

    /// Waits until the [`links`](Self::links), their states or their reasons differ from `known`, and
    /// returns them. A state that has come and gone in between is not seen. On a connection that is
    /// no group, it waits for ever. Cancel-safe.
    pub async fn links_changed(&self, known: &[LinkInfo]) -> Vec<LinkInfo> {
        let Some(group) = &self.group else { return std::future::pending().await };
        group.links_changed(known).await
    }
}

fn delivery(state: &State) -> Result<(), Error> {
    if let Some(error) = state.engine.peer_error() {
        return Err(Error::PeerError(error));
    }
    let bytes = state.engine.unacknowledged_bytes();
    if state.engine.is_cut_short() { Err(Error::Undelivered { bytes }) } else { Ok(()) }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.update(|state| {
            let engine = &mut state.engine;
            let stats = engine.stats();
            let notice =
                if (stats.send_buffer_bytes, stats.bytes_acknowledged, stats.packets_expired)
                    == (0, 0, 0)
                {
                    CloseNotice::unstated()
                } else {
                    CloseNotice::engine(CloseReason::INTERNAL)
                        .with_message("dropped without a close")
                };
            engine.close(now(), notice);
            state.release();
        });
    }
}
