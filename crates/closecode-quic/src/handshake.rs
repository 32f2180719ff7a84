//! From a first packet to a connection, dialed or accepted.

use std::{io, sync::Arc};

use closecode::{CloseCode, CloseInfo, Error};
use quinn::{ConnectError, Connecting, ConnectionError, Incoming};
use tokio::time;

use crate::{
    Config, Connection,
    endpoint::canonical,
    reason,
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
        match Sender::Connection(tap.clone()).starts(start) {
            Ok(connecting) => Ok(Self { connecting, tap }),
            Err(error @ (ConnectError::EndpointStopping | ConnectError::CidsExhausted)) => {
                Err(io::Error::other(error))
            }
            Err(error) => Err(io::Error::new(io::ErrorKind::InvalidInput, error)),
        }
    }

    pub(crate) fn answer(
        taps: &Arc<Taps>,
        caller: Incoming,
        config: &Config,
    ) -> Result<Self, Error> {
        let Some(tap) = taps.add_within(config.max_connections) else {
            caller.refuse();
            let info = CloseInfo::local(CloseCode::REJECTED);
            return Err(Error::Refused(info.with_transport_reason("too many connections")));
        };
        match Sender::Connection(tap.clone()).starts(|| caller.accept()) {
            Ok(connecting) => Ok(Self { connecting, tap }),
            Err(error) => Err(Error::Refused(reason::refusal(&error))),
        }
    }

    pub(crate) async fn finish(self, config: &Config) -> Result<Connection, Error> {
        let peer = canonical(self.connecting.remote_address());
        match time::timeout(config.handshake_timeout, self.connecting).await {
            Ok(Ok(connection)) => {
                let connection = Connection::tapped(connection, self.tap);
                connection.set_close_timeout(config.close_timeout);
                Ok(connection)
            }
            Ok(Err(ConnectionError::TimedOut)) | Err(_) => {
                let text = format!("the handshake with {peer} timed out");
                Err(io::Error::new(io::ErrorKind::TimedOut, text).into())
            }
            Ok(Err(error)) => Err(Error::Refused(reason::refusal(&error))),
        }
    }
}
