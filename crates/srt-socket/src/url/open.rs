//! From a URL to sockets.

use std::{
    collections::VecDeque, fmt, future::poll_fn, io, net::SocketAddr, pin::pin, sync::Arc,
    task::Poll,
};

use srt_proto::{CloseNotice, CloseReason, ConnectError, GroupKind};

use super::{
    Role, Url,
    link_plan::{LinkPlan, Remote},
};
use crate::{Connection, Endpoint, Error, Listener, endpoint::FailedSend, socket::Socket};

impl Url {
    /// Makes one connection in the URL's role. A listener takes its first caller and stops listening,
    /// except to the further links of a group. The other roles try the host's addresses in turn, until
    /// one of them answers, and pass over those without a route if another has one. Outside a group, one
    /// that a local firewall refuses is put last. Cancelling gives up the attempt and frees its ports.
    ///
    /// # Errors
    ///
    /// Those of [`connect_to`](Self::connect_to) or [`bind_all`](Self::bind_all), and
    /// [`ConnectError::TimedOut`] after the [`listen_timeout`](Self::listen_timeout).
    pub async fn open(&self) -> Result<Connection, Error> {
        if self.role == Role::Listener {
            return self.accept_one().await;
        }
        self.dial().await.map_err(DialError::into_last)
    }

    /// Calls or meets the host's addresses in turn, as [`open`](Self::open) does, and says which of
    /// them failed how. Cancelling gives up the attempt and frees its ports.
    ///
    /// # Errors
    ///
    /// Those of [`connect_to`](Self::connect_to). [`Error::Io`] if the name does not resolve, unless a
    /// group has further links to go on with, and with kind `InvalidInput` for a listener.
    pub async fn dial(&self) -> Result<Connection, DialError> {
        let unattempted = |error| DialError(Failure::Unattempted(error));
        if self.role == Role::Listener {
            let error = io::Error::new(io::ErrorKind::InvalidInput, "a listener does not dial");
            return Err(unattempted(error.into()));
        }
        let Some(kind) = self.group_kind.filter(|_| !self.further.is_empty()) else {
            let remotes = self.host_port().resolve().await.map_err(|it| unattempted(it.into()))?;
            return self.try_in_turn(remotes, Vec::new()).await;
        };
        // The further links do not wait for this host's lookup.
        let first = LinkPlan::new(&self.link, Remote::Host);
        let error = match self.connect_group(kind, first.clone()).await {
            Ok(connection) => return Ok(connection),
            Err(error) => error,
        };
        let remotes = first.remotes();
        drop(first);
        match remotes.split_first() {
            Some((&called, others)) => self.try_in_turn(others.into(), vec![(called, error)]).await,
            None => Err(unattempted(error)),
        }
    }

    /// Goes on from the `attempts` that have failed. The two are not both empty.
    async fn try_in_turn(
        &self,
        remotes: Vec<SocketAddr>,
        mut attempts: Vec<(SocketAddr, Error)>,
    ) -> Result<Connection, DialError> {
        let (mut routes, has_choice) = (Vec::new(), attempts.len() + remotes.len() > 1);
        for &remote in &remotes {
            routes.push(if has_choice { self.link.check_route(remote).await } else { Ok(()) });
        }
        // An address without a route would use up a connect timeout. That is worth it only when there
        // is nothing else to try, since the route may come meanwhile.
        let has_other = !attempts.is_empty() || routes.iter().any(Result::is_ok);
        let mut queue: VecDeque<_> = remotes.into_iter().zip(routes).collect();
        let mut put_off = VecDeque::new();
        while final_attempt(&attempts).is_none() {
            let Some((remote, route)) = queue.pop_front().or_else(|| put_off.pop_front()) else {
                break;
            };
            let may_put_off = queue.iter().any(|(_, route)| route.is_ok());
            let attempt = match (route, self.group_kind) {
                (Err(error), _) if has_other => Err(error.into()),
                (_, Some(kind)) => {
                    self.connect_group(kind, LinkPlan::new(&self.link, Remote::Resolved(remote)))
                        .await
                }
                // A firewall shows only in a send, and may pass too.
                _ if may_put_off => match self.connect_alone(remote, FailedSend::EndsIt).await {
                    Err(Error::Io(_)) => {
                        put_off.push_back((remote, Ok(())));
                        continue;
                    }
                    attempt => attempt,
                },
                _ => self.connect_alone(remote, FailedSend::IsLoss).await,
            };
            match attempt {
                Ok(connection) => return Ok(connection),
                Err(error) => attempts.push((remote, error)),
            }
        }
        Err(DialError(Failure::Attempts(attempts)))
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
        self.link.bind_to_listen(Endpoint::builder()).await.inspect(|it| self.advertise(it))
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
            let bound = bound.await.inspect(|it| self.advertise(it));
            endpoints.push(bound.map_err(|error| link.blame(&error))?);
        }
        Ok(endpoints)
    }

    /// Calls `remote`, or meets it in a rendezvous, with the URL's local end and settings. This is for
    /// a program that resolves the host itself. In a group, `remote` is where the first link goes, and
    /// each other link looks its host up whenever it is called. Cancelling gives up the attempt and frees
    /// its ports.
    ///
    /// # Errors
    ///
    /// Those of [`Endpoint::connect`] or [`Connection::connect_group`], and [`Error::Io`] if the local end
    /// cannot be bound. A group goes on without a link that cannot be bound or resolved, shows it as
    /// [`ConnectError::Unreachable`], and tries it again every 2 s.
    pub async fn connect_to(&self, remote: SocketAddr) -> Result<Connection, Error> {
        match self.group_kind {
            None => self.connect_alone(remote, FailedSend::IsLoss).await,
            Some(kind) => {
                self.connect_group(kind, LinkPlan::new(&self.link, Remote::Fixed(remote))).await
            }
        }
    }

    async fn connect_alone(
        &self,
        remote: SocketAddr,
        failed_send: FailedSend,
    ) -> Result<Connection, Error> {
        let (port, begin): (_, fn(&mut _, _, _, _) -> _) = match self.role {
            Role::Rendezvous => (remote.port(), srt_proto::Endpoint::rendezvous),
            _ => (0, srt_proto::Endpoint::connect),
        };
        let endpoint = self.link.bind_to_call(remote, port).await?;
        let attempt = endpoint.open(remote, self.config.clone(), begin, failed_send).await;
        // The attempt at the host's next address may need the same local port.
        if attempt.as_ref().is_err_and(may_pass) {
            endpoint.unbind().await;
        }
        attempt
    }

    async fn connect_group(
        &self,
        kind: GroupKind,
        first: Arc<LinkPlan>,
    ) -> Result<Connection, Error> {
        let mut links = vec![first];
        links.extend(self.further.iter().map(|link| LinkPlan::new(link, Remote::Host)));
        Connection::connect_planned(kind, links, self.config.clone()).await
    }
}

/// Why [`Url::dial`] made no connection.
///
/// It displays as, and converts into, the failure that says the most: one that no other address could
/// mend, such as a rejection, or else that of the first address, which is the likeliest.
#[derive(Debug)]
pub struct DialError(Failure);

#[derive(Debug)]
enum Failure {
    Unattempted(Error),
    /// At least one.
    Attempts(Vec<(SocketAddr, Error)>),
}

impl DialError {
    /// The host's addresses that were tried, in order, each with its failure. A rejection is the last.
    /// There are none if the name did not resolve, or the URL is a listener's.
    pub fn attempts(&self) -> impl Iterator<Item = (SocketAddr, &Error)> {
        let attempts = match &self.0 {
            Failure::Unattempted(_) => &[][..],
            Failure::Attempts(attempts) => attempts,
        };
        attempts.iter().map(|(remote, error)| (*remote, error))
    }

    fn cause(&self) -> &Error {
        match &self.0 {
            Failure::Unattempted(error) => error,
            Failure::Attempts(all) => &all[final_attempt(all).unwrap_or(0)].1,
        }
    }

    fn into_last(mut self) -> Error {
        if let Failure::Attempts(all) = &mut self.0 {
            all.drain(..all.len() - 1);
        }
        self.into()
    }
}

impl From<DialError> for Error {
    fn from(error: DialError) -> Self {
        match error.0 {
            Failure::Unattempted(error) => error,
            Failure::Attempts(mut all) => all.swap_remove(final_attempt(&all).unwrap_or(0)).1,
        }
    }
}

impl fmt::Display for DialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause().fmt(f)
    }
}

impl std::error::Error for DialError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause().source()
    }
}

/// The index of a failure that no other address could mend.
fn final_attempt(attempts: &[(SocketAddr, Error)]) -> Option<usize> {
    attempts.iter().position(|(_, error)| !may_pass(error))
}

fn may_pass(error: &Error) -> bool {
    matches!(error, Error::Io(_) | Error::Connect(ConnectError::TimedOut))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    /// No name has several addresses on every machine, so they are given here.
    #[tokio::test]
    async fn a_dial_goes_on_until_a_rejection_and_shows_that_or_the_first_failure() {
        let rejecting = Listener::bind("127.0.0.1:0".parse().unwrap(), Config::stream()).unwrap();
        let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let (rejecting, silent) = (rejecting.local_addr(), socket.local_addr().unwrap());
        // It fails at once and sends nothing, since the local end is IPv4.
        let other_family = SocketAddr::from((std::net::Ipv6Addr::LOCALHOST, silent.port()));
        let fail = async |timeout, remotes| {
            let url = format!("srt://{silent}?bind=127.0.0.1&conntimeo={timeout}");
            url.parse::<Url>().unwrap().try_in_turn(remotes, Vec::new()).await.unwrap_err()
        };

        let failure = fail(30_000, vec![other_family, rejecting, silent]).await;
        let (tried, errors): (Vec<_>, Vec<_>) = failure.attempts().unzip();
        assert_eq!(tried, [other_family, rejecting]);
        assert_eq!(failure.to_string(), errors[1].to_string());
        assert!(matches!(failure.into(), Error::Connect(ConnectError::Rejected(_))));

        let failure = fail(100, vec![silent, other_family]).await;
        assert_eq!(failure.to_string(), ConnectError::TimedOut.to_string());
        assert!(matches!(failure.into(), Error::Connect(ConnectError::TimedOut)));
        assert!(matches!(fail(100, vec![silent, other_family]).await.into_last(), Error::Io(_)));
    }

    /// The system has no route to a broadcast address for a socket that has not asked for one.
    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_dial_waits_for_a_route_only_if_no_address_has_one() {
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), Config::live()).unwrap();
        let (routed, unrouted) = (listener.local_addr(), "127.255.255.255:9".parse().unwrap());
        let url = |timeout| format!("srt://{routed}?conntimeo={timeout}").parse::<Url>().unwrap();

        let patient = url(600_000);
        let dial = patient.try_in_turn(vec![unrouted, routed], Vec::new());
        let connection = tokio::time::timeout(std::time::Duration::from_secs(60), dial).await;
        assert_eq!(connection.unwrap().unwrap().remote_addr(), routed);

        let failure = url(300).try_in_turn(vec![unrouted; 2], Vec::new()).await.unwrap_err();
        let waited =
            failure.attempts().filter(|(_, it)| it.to_string().contains("connect timeout"));
        assert_eq!(waited.count(), 2, "{failure:?}");
    }
}
