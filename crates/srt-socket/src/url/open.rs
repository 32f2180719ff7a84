//! From a URL to sockets.

use std::{future::poll_fn, io, net::SocketAddr, pin::pin, sync::Arc, task::Poll};

use srt_proto::{CloseNotice, CloseReason, ConnectError, GroupKind};

use super::{DialError, Role, Url, link_address::LinkPlan};
use crate::{Connection, Endpoint, Error, Listener, socket::Socket};

impl Url {
    /// Makes one connection in the URL's role. A listener takes its first caller and stops listening,
    /// except to the further links of a group. The other roles try the host's addresses in turn, until
    /// one of them answers. Cancelling gives up the attempt and frees its ports.
    ///
    /// # Errors
    ///
    /// Those of [`connect_to`](Self::connect_to) or [`bind_all`](Self::bind_all), and
    /// [`ConnectError::TimedOut`] after the [`listen_timeout`](Self::listen_timeout).
    pub async fn open(&self) -> Result<Connection, Error> {
        if self.role == Role::Listener {
            return self.accept_one().await;
        }
        self.dial().await.map_err(|failure| failure.error)
    }

    /// Calls or meets the host's addresses in turn, as [`open`](Self::open) does, and says which of
    /// them failed how. Cancelling gives up the attempt and frees its ports.
    ///
    /// # Errors
    ///
    /// Those of [`connect_to`](Self::connect_to), and [`Error::Io`] if the name does not resolve. A
    /// group then goes on with its further links.
    pub async fn dial(&self) -> Result<Connection, DialError<Error>> {
        let is_final =
            |error: &Error| !matches!(error, Error::Io(_) | Error::Connect(ConnectError::TimedOut));
        let outcome = self.host_port().dial(|remote| self.connect_to(remote), is_final).await;
        match (outcome, self.group_kind) {
            (Err(DialError { remote_addr: None, error: Error::Io(lookup), .. }), Some(kind))
                if !self.further.is_empty() =>
            {
                self.connect_group(kind, Err(lookup)).await.map_err(DialError::unresolved)
            }
            (outcome, _) => outcome,
        }
    }

    async fn accept_one(&self) -> Result<Connection, Error> {
        let endpoints = self.bind_all().await?;
        let listeners = endpoints.iter().map(|endpoint| endpoint.listen(self.config.clone()));
        let listeners = listeners.collect::<Result<Vec<_>, _>>()?;
        let connection = match self.listen_timeout {
            None => accept_any(&listeners).await?,
            Some(limit) => (tokio::time::timeout(limit, accept_any(&listeners)).await)
                .map_err(|_| ConnectError::TimedOut)??,
        };
        if connection.group.is_some() {
            tokio::spawn(admit_links(listeners, connection.socket.clone()));
        }
        Ok(connection)
    }

    /// Binds a listener's first address with the URL's socket options, for [`Endpoint::listen`] or
    /// [`Endpoint::listen_with`]. An empty host takes IPv4 and IPv6. Cancel-safe.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, the address cannot be bound, or the system refuses an option.
    pub async fn bind(&self) -> io::Result<Endpoint> {
        self.link.bind_to_listen(Endpoint::builder()).await
    }

    /// Like [`bind`](Self::bind), followed by an endpoint for each [further link](Self::with_link).
    /// They share their groups. Cancel-safe.
    ///
    /// # Errors
    ///
    /// Those of [`bind`](Self::bind), for any of the links.
    pub async fn bind_all(&self) -> io::Result<Vec<Endpoint>> {
        let mut endpoints = vec![self.bind().await?];
        for link in &self.further {
            let bound = link.bind_to_listen(Endpoint::builder().with_groups_of(&endpoints[0]));
            endpoints.push(bound.await.map_err(|error| link.blame(&error))?);
        }
        Ok(endpoints)
    }

    /// Calls `remote`, or meets it in a rendezvous, with the URL's local end and settings. This is for
    /// a program that resolves the host itself. In a group, `remote` is where the first link goes, and
    /// each other link calls the first address of its host. Cancelling gives up the attempt and frees
    /// its ports.
    ///
    /// # Errors
    ///
    /// Those of [`Endpoint::connect`] or [`Connection::connect_group`], and [`Error::Io`] if the local end
    /// cannot be bound. A group goes on without a link that cannot be bound or resolved, shows it as
    /// [`ConnectError::Unreachable`], and tries it again every 2 s.
    pub async fn connect_to(&self, remote: SocketAddr) -> Result<Connection, Error> {
        let config = self.config.clone();
        if self.role == Role::Rendezvous {
            let endpoint = self.link.bind_to_call(remote, remote.port()).await?;
            return endpoint.rendezvous(remote, config).await;
        }
        match self.group_kind {
            None => self.link.bind_to_call(remote, 0).await?.connect(remote, config).await,
            Some(kind) => self.connect_group(kind, Ok(remote)).await,
        }
    }

    async fn connect_group(
        &self,
        kind: GroupKind,
        first: io::Result<SocketAddr>,
    ) -> Result<Connection, Error> {
        let mut links = vec![LinkPlan::new(&self.link, Some(first))];
        links.extend(self.further.iter().map(|link| LinkPlan::new(link, None)));
        Connection::connect_planned(kind, links, self.config.clone()).await
    }
}

async fn accept_any(listeners: &[Listener]) -> Result<Connection, Error> {
    let mut accepts: Vec<_> = listeners.iter().map(|it| Box::pin(it.accept())).collect();
    poll_fn(|cx| {
        let mut polls = accepts.iter_mut().map(|accept| accept.as_mut().poll(cx));
        polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}

/// Keeps the ports open to a group's links until it ends, and sends any other caller away.
async fn admit_links(listeners: Vec<Listener>, group: Arc<Socket>) {
    let mut ended = pin!(group.wait_for(|state| state.engine.close_record().map(drop)));
    let mut turn_away = pin!(async {
        while let Ok(other) = accept_any(&listeners).await {
            other.abort(CloseNotice::engine(CloseReason::LATE).with_message("the port is taken"));
        }
    });
    poll_fn(|cx| match ended.as_mut().poll(cx) {
        Poll::Pending => turn_away.as_mut().poll(cx),
        ready => ready,
    })
    .await;
}
