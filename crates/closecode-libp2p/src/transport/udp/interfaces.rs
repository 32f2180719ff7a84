//! The IP addresses at which a bound socket can be reached, as they come and go.

use std::{
    collections::HashSet,
    io,
    net::IpAddr,
    task::{Context, Poll, ready},
};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use if_watch::{IfEvent, IpNet, tokio::IfWatcher};

#[derive(Debug, PartialEq)]
pub(super) enum Change {
    Up(IpAddr),
    Down(IpAddr),
}

pub(super) struct Interfaces {
    events: Option<BoxStream<'static, io::Result<IfEvent>>>,
    is_ipv4: bool,
    /// One address can be up several times, with different prefix lengths.
    up: HashSet<IpNet>,
}

impl Interfaces {
    pub(super) fn of(bound: IpAddr) -> io::Result<Self> {
        let events = if bound.is_unspecified() {
            IfWatcher::new()?.boxed()
        } else {
            stream::iter([Ok(IfEvent::Up(bound.into()))]).boxed()
        };
        Ok(Self { events: Some(events), is_ipv4: bound.is_ipv4(), up: HashSet::new() })
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Change>> {
        while let Some(events) = &mut self.events {
            match ready!(events.poll_next_unpin(cx)) {
                Some(Ok(event)) => {
                    if let Some(change) = self.apply(event) {
                        return Poll::Ready(Ok(change));
                    }
                }
                Some(Err(error)) => {
                    // The watcher has lost its socket, and would say so at every poll.
                    if error.kind() == io::ErrorKind::BrokenPipe {
                        self.events = None;
                    }
                    return Poll::Ready(Err(error));
                }
                None => self.events = None,
            }
        }
        Poll::Pending
    }

    fn apply(&mut self, event: IfEvent) -> Option<Change> {
        let (IfEvent::Up(net) | IfEvent::Down(net)) = event;
        let ip = net.addr();
        let is_up = |up: &HashSet<IpNet>| up.iter().any(|net| net.addr() == ip);
        let was_up = is_up(&self.up);
        match event {
            IfEvent::Up(_) if ip.is_ipv4() == self.is_ipv4 => self.up.insert(net),
            _ => self.up.remove(&net),
        };
        match (was_up, is_up(&self.up)) {
            (false, true) => Some(Change::Up(ip)),
            (true, false) => Some(Change::Down(ip)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{iter, task::Waker};

    use super::*;

    fn changes(events: BoxStream<'static, io::Result<IfEvent>>) -> Vec<Option<Change>> {
        let mut interfaces = Interfaces { events: Some(events), is_ipv4: true, up: HashSet::new() };
        let next = || match interfaces.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(change) => Some(change.ok()),
            Poll::Pending => None,
        };
        iter::from_fn(next).take(10).collect()
    }

    #[test]
    fn each_address_of_the_family_comes_and_goes_once() {
        let [wide, narrow, v6] =
            ["127.0.0.2/8", "127.0.0.2/32", "::1/128"].map(|net| net.parse::<IpNet>().unwrap());
        let ups = [wide, v6, narrow].map(IfEvent::Up);
        let downs = [v6, wide, narrow].map(IfEvent::Down);
        assert_eq!(
            changes(stream::iter(ups.into_iter().chain(downs).map(Ok)).boxed()),
            [Some(Change::Up(wide.addr())), Some(Change::Down(wide.addr()))]
        );
    }

    #[test]
    fn a_broken_watcher_is_reported_once() {
        let broken = stream::repeat_with(|| Err(io::ErrorKind::BrokenPipe.into()));
        assert_eq!(changes(broken.boxed()), [None]);
    }
}
