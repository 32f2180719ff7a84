//! Lets several tasks receive from one channel.
//!
//! Behind an async mutex, each would wake the next, so a burst would come out one item for each pass
//! through the runtime's queue. Here an item wakes them all.

use std::{
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll, Wake, Waker},
};

use tokio::{
    sync::{Notify, mpsc},
    task::unconstrained,
};

#[derive(Debug)]
pub(super) struct SharedReceiver<T> {
    receiver: Mutex<mpsc::Receiver<T>>,
    waiters: Arc<Waiters>,
}

impl<T> SharedReceiver<T> {
    pub(super) fn new(receiver: mpsc::Receiver<T>) -> Self {
        Self { receiver: Mutex::new(receiver), waiters: Arc::default() }
    }

    /// `None` once the channel is empty and has no sender. Cancel-safe.
    pub(super) async fn recv(&self) -> Option<T> {
        let waker = Waker::from(self.waiters.clone());
        loop {
            // Made first, so that it sees a wake that comes right after the poll.
            let woken = self.waiters.0.notified();
            // A spent budget would wake `waker` at once, and this loop would never yield to refill it.
            match unconstrained(async { self.poll_recv(&waker) }).await {
                Poll::Ready(item) => return item,
                Poll::Pending => woken.await,
            }
        }
    }

    fn poll_recv(&self, waker: &Waker) -> Poll<Option<T>> {
        let mut receiver = self.receiver.lock().unwrap_or_else(PoisonError::into_inner);
        receiver.poll_recv(&mut Context::from_waker(waker))
    }
}

#[derive(Debug, Default)]
struct Waiters(Notify);

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        self.0.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_waiter_does_not_depend_on_those_before_it() {
        let (sender, receiver) = mpsc::channel(2);
        let receiver = SharedReceiver::new(receiver);
        let mut waiters = [(); 4].map(|()| Box::pin(receiver.recv()));
        assert!(waiters.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        let [cancelled, mut second, third, fourth] = waiters;

        sender.try_send(1).unwrap();
        sender.try_send(2).unwrap();
        drop(cancelled);
        assert_eq!(fourth.now_or_never(), Some(Some(1)));
        assert_eq!(third.now_or_never(), Some(Some(2)));
        assert_eq!((&mut second).now_or_never(), None);
        drop(sender);
        assert_eq!(second.now_or_never(), Some(None));
    }

    /// As in the body of `#[tokio::main]`, which has a budget but no scheduler.
    #[test]
    fn a_burst_beyond_tokios_budget_comes_out_at_once() {
        let (sender, receiver) = mpsc::channel(1000);
        (0..1000).for_each(|item| sender.try_send(item).unwrap());
        let (receiver, (done, outcome)) =
            (SharedReceiver::new(receiver), std::sync::mpsc::channel());
        std::thread::spawn(move || {
            let drain = async { std::iter::from_fn(|| receiver.recv().now_or_never()?).count() };
            done.send(tokio::runtime::Runtime::new().unwrap().block_on(drain))
        });
        assert_eq!(outcome.recv_timeout(std::time::Duration::from_secs(60)), Ok(1000));
    }
}
