//! What `srt-ffi` needs beyond the public API. It pins this crate's version, and nothing here is stable.

use std::{io, sync::Arc, time::Instant};

use tokio::sync::mpsc;

use crate::{
    Config, Connection, Endpoint, Error, GroupKind, KeyLength, LinkConfig, LinkInfo, Listener,
    admission::{Policy, Registry},
    now,
};
pub use crate::{
    admission::{Caller, Membership},
    socket::Observer,
    udp::{UdpOptions, mapped},
};

/// As many as an endpoint has pending handshakes by default.
const MAX_UNANSWERED_CALLERS: usize = 1024;

/// Lets the links of a group come in on any of several endpoints.
#[derive(Clone, Debug, Default)]
pub struct Groups(Registry);

/// Returns an endpoint, and its task for the current runtime. Dropping the task frees the port.
pub fn adopt(
    socket: std::net::UdpSocket,
    groups: Groups,
) -> io::Result<(Endpoint, impl Future<Output = ()> + Send)> {
    let mut builder = Endpoint::builder();
    builder.groups = Some(groups.0);
    builder.build(socket)
}

/// Listens, and leaves each caller to be answered. The queue ends with the listener.
pub fn listen(
    endpoint: &Endpoint,
    key_length: Option<KeyLength>,
) -> Result<(Listener, mpsc::Receiver<Caller>), Error> {
    endpoint.listening.advertise(key_length);
    let (sender, callers) = mpsc::channel(MAX_UNANSWERED_CALLERS);
    Ok((Listener::new(endpoint.clone(), Policy::Queue(sender))?, callers))
}

/// [`Connection::connect_group`] without the wait for the first link.
pub async fn dial_group(
    kind: GroupKind,
    links: Vec<LinkConfig>,
    config: Config,
) -> Result<Connection, Error> {
    Ok(Connection::dial_group(kind, links, config).await?.0)
}

/// [`Connection::links`], once they have been given what was written.
pub fn current_links(connection: &Connection) -> Vec<LinkInfo> {
    connection.group.iter().for_each(|group| group.exchange());
    connection.links()
}

/// Tells `observer` of the connection's further events.
pub fn observe(connection: &Connection, observer: Arc<dyn Observer>) {
    connection.socket.lock().observer = Some(observer);
}

/// Looks at the engine. The observer hears of any change from what this saw.
pub fn inspect<T>(connection: &Connection, look: impl FnOnce(&srt_proto::Connection) -> T) -> T {
    let state = connection.socket.lock();
    let seen = look(&state.engine);
    state.unlock_and_report();
    seen
}

/// Reads from the engine.
pub fn read<T>(connection: &Connection, read: impl FnOnce(&mut srt_proto::Connection) -> T) -> T {
    let mut state = connection.socket.lock();
    let outcome = read(&mut state.engine);
    if state.needs_earlier_timer() {
        connection.port.schedule(&connection.socket, state);
    }
    outcome
}

/// Writes to the engine.
pub fn write<T>(
    connection: &Connection,
    write: impl FnOnce(&mut srt_proto::Connection, Instant) -> T,
) -> T {
    connection.write_with(|engine| write(engine, now()))
}

/// Changes the engine in any other way, and has the driver look.
pub fn update<T>(
    connection: &Connection,
    change: impl FnOnce(&mut srt_proto::Connection, Instant) -> T,
) -> T {
    connection.update(|state| change(&mut state.engine, now()))
}
