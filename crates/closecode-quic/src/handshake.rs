//! From a first packet to a connection, dialed or accepted.

use std::{io, sync::Arc};

use closecode::Error;
use closecode_quinn_shared::{
    config::Limits,
    handshake::{dial_error, refuse, within},
};
use quinn::{ConnectError, Connecting, ConnectionError, Incoming};

use crate::{
    Connection, read_refusal,
    socket::Sender,
    tap::{Tap, Taps},
};

pub(crate) struct Handshake {
    connecting: Connecting,
    tap: Arc<Tap>,
}

impl Handshake {
    pub(crate) fn dial(
        taps: &Arc<Taps>,
        start: impl FnOnce() -> Result<Connecting, ConnectError>,
    ) -> io::Result<Self> {
        let tap = taps.add();
        let connecting = Sender::Connection(tap.clone()).starts(start).map_err(dial_error)?;
        Ok(Self { connecting, tap })
    }

    pub(crate) fn answer(
        taps: &Arc<Taps>,
        incoming: Incoming,
        limits: Limits,
    ) -> Result<Self, Error> {
        let Some(tap) = taps.add_within(limits.max_connections) else {
            return Err(refuse(incoming, "too many connections"));
        };
        let connecting =
            Sender::Connection(tap.clone()).starts(|| incoming.accept()).map_err(lost)?;
        Ok(Self { connecting, tap })
    }

    pub(crate) async fn finish(self, limits: Limits) -> Result<Connection, Error> {
        let peer = self.connecting.remote_address();
        let established = async { self.connecting.await.map_err(lost) };
        let quinn = within(limits.handshake_timeout, peer, established).await?;
        // The handshake has shown that the peer receives there.
        self.tap.set_validated(peer);
        let connection = Connection::tapped(quinn, self.tap);
        connection.set_close_timeout(limits.close_timeout);
        Ok(connection)
    }
}

fn lost(error: ConnectionError) -> Error {
    Error::Refused(read_refusal(&error))
}
