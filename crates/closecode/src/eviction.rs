//! A limit on things that wait for a peer, where one address's flood takes nothing from the others.
//!
//! It is public only for the adapters and the command.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    future::poll_fn,
    net::IpAddr,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
};

use crate::FirstCause;

/// Evicts the oldest entry of the address that has the most. Each entry holds a `T`, such as a
/// permit.
#[derive(Debug)]
pub struct Pool<T = ()> {
    limit: usize,
    state: Arc<Mutex<State<T>>>,
}

#[derive(Debug)]
struct State<T> {
    next_id: u64,
    len: usize,
    addresses: HashMap<IpAddr, BTreeMap<u64, Place<T>>>,
    /// Each address's number of entries and its oldest, so that a flood costs no search.
    ranking: BTreeSet<(usize, Reverse<u64>, IpAddr)>,
}

#[derive(Debug)]
struct Place<T> {
    held: T,
    evicted: Arc<FirstCause<()>>,
}

/// Leaves its pool when it is dropped.
#[derive(Debug)]
pub struct Entry<T = ()> {
    peer: IpAddr,
    id: u64,
    evicted: Arc<FirstCause<()>>,
    state: Arc<Mutex<State<T>>>,
}

impl<T> Pool<T> {
    /// An empty one, for `limit` entries.
    pub fn new(limit: usize) -> Self {
        let (addresses, ranking) = Default::default();
        Self {
            limit,
            state: Arc::new(Mutex::new(State { next_id: 0, len: 0, addresses, ranking })),
        }
    }

    /// Always adds an entry, and evicts one if that makes too many.
    pub fn insert(&self, peer: IpAddr, held: T) -> Entry<T> {
        let (mut state, evicted) = (lock(&self.state), Arc::<FirstCause<()>>::default());
        let id = state.next_id;
        state.next_id += 1;
        state.change(peer, |places| places.insert(id, Place { held, evicted: evicted.clone() }));
        if state.len > self.limit {
            state.evict();
        }
        Entry { peer, id, evicted, state: self.state.clone() }
    }

    /// Whether some address has at least two entries more than `peer`. So addresses with equal
    /// shares never undo each other's work.
    pub fn can_evict_for(&self, peer: IpAddr) -> bool {
        lock(&self.state).can_evict_for(peer)
    }

    /// Evicts an entry if it [can](Self::can_evict_for), and returns what that held.
    pub fn evict_for(&self, peer: IpAddr) -> Option<T> {
        let mut state = lock(&self.state);
        if state.can_evict_for(peer) { state.evict() } else { None }
    }
}

impl<T> Clone for Pool<T> {
    fn clone(&self) -> Self {
        Self { limit: self.limit, state: self.state.clone() }
    }
}

impl<T> State<T> {
    fn can_evict_for(&self, peer: IpAddr) -> bool {
        let own = self.addresses.get(&peer).map_or(0, BTreeMap::len);
        self.ranking.last().is_some_and(|(most, ..)| *most > own + 1)
    }

    fn evict(&mut self) -> Option<T> {
        let &(_, Reverse(id), peer) = self.ranking.last()?;
        let place = self.change(peer, |places| places.remove(&id))?;
        place.evicted.record(());
        Some(place.held)
    }

    /// Keeps the count and the ranking in step with a change to one address's entries.
    fn change<R>(
        &mut self,
        peer: IpAddr,
        change: impl FnOnce(&mut BTreeMap<u64, Place<T>>) -> R,
    ) -> R {
        let rank =
            |places: &BTreeMap<u64, _>| Some((places.len(), Reverse(*places.keys().next()?), peer));
        let mut places = self.addresses.remove(&peer).unwrap_or_default();
        if let Some(rank) = rank(&places) {
            self.len -= places.len();
            self.ranking.remove(&rank);
        }
        let outcome = change(&mut places);
        if let Some(rank) = rank(&places) {
            self.len += places.len();
            self.ranking.insert(rank);
            self.addresses.insert(peer, places);
        }
        outcome
    }
}

impl<T> Entry<T> {
    /// Gives `work` up, and returns `None`, once this is evicted. It is polled once even then.
    pub async fn run<R>(&self, work: impl Future<Output = R>) -> Option<R> {
        let (mut work, mut evicted) = (pin!(work), pin!(self.evicted.wait()));
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending => evicted.as_mut().poll(cx).map(|()| None),
        })
        .await
    }

    /// Leaves the pool with what it held, unless it has been evicted.
    pub fn leave(&self) -> Option<T> {
        let place = lock(&self.state).change(self.peer, |places| places.remove(&self.id));
        place.map(|place| place.held)
    }
}

impl<T> Drop for Entry<T> {
    fn drop(&mut self) {
        self.leave();
    }
}

fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(number: u8) -> IpAddr {
        [127, 0, 0, number].into()
    }

    #[test]
    fn the_busiest_address_loses_its_oldest_entry() {
        let pool = Pool::new(3);
        let insert = |number| pool.insert(host(number), ());
        let is_evicted = |entry: &Entry| entry.evicted.get().is_some();
        drop([1, 1, 1].map(insert));
        let entries = [1, 2, 2, 2, 3, 4].map(insert);
        assert_eq!(entries.each_ref().map(is_evicted), [true, true, true, false, false, false]);
        let entries = [5, 6, 6, 6, 6].map(insert);
        assert!(!is_evicted(&entries[0]) && is_evicted(&entries[1]));
    }

    #[test]
    fn a_place_is_handed_over_only_to_an_address_with_a_smaller_share() {
        let pool = Pool::new(3);
        let entries = [(1, 'a'), (2, 'b'), (2, 'c')].map(|(at, held)| pool.insert(host(at), held));
        let handed_over = [2, 1, 3, 4].map(|number| pool.evict_for(host(number)));
        assert_eq!(handed_over, [None, None, Some('b'), None]);
        assert_eq!(entries.each_ref().map(Entry::leave), [Some('a'), None, Some('c')]);
        let state = lock(&pool.state);
        assert_eq!((state.len, state.addresses.len(), state.ranking.len()), (0, 0, 0));
    }
}
