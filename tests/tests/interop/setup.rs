//! The settings of a live connection with libsrt, and what comes of its handshake.

use std::{net::SocketAddr, time::Duration};

use closecode_tests::{
    peer::{Libsrt, Peer},
    relay::{Link, Relay},
};
use srt_socket::{Config, ConnectError, Connection, Error, Listener};

use crate::{
    libsrt::{self, ANY_PORT, Role, Session},
    streams::Streams,
};

/// Outlasts the stalls of a busy machine.
pub(crate) const LATENCY: Duration = Duration::from_secs(2);
pub(crate) const PASSPHRASE: &str = "0123456789";

/// The settings of both ends.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) build: Libsrt,
    pub(crate) config: Config,
    pub(crate) options: String,
    pub(crate) largest: u32,
}

impl Setup {
    pub(crate) fn new(build: Libsrt) -> Self {
        let options = format!("transtype=0 latency={}", LATENCY.as_millis());
        Self {
            build,
            config: Config::live().with_latency(LATENCY).unwrap(),
            options,
            largest: 1316,
        }
    }

    pub(crate) fn ours(self, change: impl FnOnce(Config) -> Config) -> Self {
        Self { config: change(self.config), ..self }
    }

    pub(crate) fn theirs(self, options: &str) -> Self {
        Self { options: format!("{} {options}", self.options), ..self }
    }

    pub(crate) fn encrypted(self, is_encrypted: bool) -> Self {
        if !is_encrypted {
            return self;
        }
        self.ours(|config| config.with_passphrase(PASSPHRASE).unwrap())
            .theirs(&format!("passphrase={PASSPHRASE}"))
    }

    fn arguments(&self) -> String {
        format!("obey {} {}", self.largest, self.options)
    }

    pub(crate) fn libsrt_calls(&self, address: SocketAddr) -> Peer {
        libsrt::call(self.build, address, &words(&self.arguments()))
    }

    pub(crate) async fn libsrt_listens(&self) -> (Peer, SocketAddr) {
        libsrt::listen(self.build, ANY_PORT, &words(&self.arguments())).await
    }

    /// Connects through a relay that does no harm yet.
    pub(crate) async fn open(self, role: Role) -> (Streams, Relay) {
        let (arguments, link) = (self.arguments(), Some(Link::default()));
        let Session { ours, peer, relay } =
            Session::open_on(self.build, role, ANY_PORT, self.config, link, &words(&arguments))
                .await;
        (Streams::new(ours, peer, self.largest), relay.unwrap())
    }

    /// Why our call fails.
    pub(crate) async fn failure_of_our_call(self) -> ConnectError {
        let (_peer, address) = self.libsrt_listens().await;
        connect_error(Connection::connect(address, self.config).await)
    }

    /// The code that our listener turns libsrt down with, and the one that libsrt reports.
    pub(crate) async fn rejection_of_libsrt(self) -> [u32; 2] {
        let listener = Listener::bind(ANY_PORT, self.config.clone()).unwrap();
        let code = self.libsrt_calls(listener.local_addr()).expect("rejected").await;
        [listener.rejected().await.unwrap().code.value(), code.parse().unwrap()]
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

#[track_caller]
pub(crate) fn connect_error(result: Result<Connection, Error>) -> ConnectError {
    match result {
        Err(Error::Connect(error)) => error,
        other => panic!("expected a failed handshake, got {:?}", other.map(|_| "a connection")),
    }
}
