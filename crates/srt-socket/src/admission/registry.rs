//! Finds the group that a caller's link belongs to (draft-sharabayko-srt, 3.2.1.4 "Group Membership
//! Extension").

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, Weak},
};

use srt_proto::{Incoming, SocketId};

use crate::{
    bonding::{Group, Task},
    lock,
};

/// The caller's id for its group, and its stream id: libsrt counts its ids down from a random start,
/// so those of two callers can meet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key(SocketId, Option<Vec<u8>>);

impl Key {
    /// `None` unless the caller is a link of a group.
    pub(super) fn of(incoming: &Incoming) -> Option<Self> {
        Some(Self(incoming.group_id()?, incoming.stream_id_bytes().map(<[u8]>::to_vec)))
    }
}

/// The groups that one or more endpoints have accepted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registry(Arc<Mutex<HashMap<Key, Weak<Group>>>>);

impl Registry {
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { registry: self, groups: lock(&self.0) }
    }
}

pub(super) struct Locked<'a> {
    registry: &'a Registry,
    groups: MutexGuard<'a, HashMap<Key, Weak<Group>>>,
}

impl Locked<'_> {
    /// The group that a link with this key would be added to.
    pub(super) fn find(&self, key: &Key) -> Option<Arc<Group>> {
        self.groups.get(key)?.upgrade().filter(|group| !group.socket.lock().engine.is_drained())
    }

    /// Starts a new group's task. The group is registered for as long as that runs.
    pub(super) fn spawn(mut self, key: Key, group: &Arc<Group>) {
        self.groups.insert(key.clone(), Arc::downgrade(group));
        // A runtime that is stopping drops the task at once, which locks the registry.
        drop(self.groups);
        let registration =
            Registration { registry: self.registry.clone(), key, group: Arc::downgrade(group) };
        let task = Task::new(group.clone());
        tokio::spawn(async move {
            let _registration = registration;
            task.run().await;
        });
    }
}

/// Takes a group out of the registry when dropped.
struct Registration {
    registry: Registry,
    key: Key,
    group: Weak<Group>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut groups = lock(&self.registry.0);
        if groups.get(&self.key).is_some_and(|known| known.ptr_eq(&self.group)) {
            groups.remove(&self.key);
        }
    }
}
