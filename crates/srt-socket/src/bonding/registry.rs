//! Finds the group that a caller's link belongs to.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::Instant,
};

use srt_proto::{Config, Incoming, RejectCode, SocketId};

use super::{Group, task};
use crate::{lock, multiplexer::Multiplexer};

/// The caller's id for its group, and its stream id: libsrt counts its ids down from a random start,
/// so those of two callers can meet.
type Key = (SocketId, Option<String>);

/// The groups that one or more endpoints have accepted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registry(Arc<Mutex<HashMap<Key, Weak<Group>>>>);

/// Takes a group out of the registry when dropped.
#[derive(Debug)]
pub(super) struct Registration {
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

impl Registry {
    /// Whether a link that names this group would be added to it.
    pub(crate) fn has(&self, group_id: SocketId, stream_id: Option<String>) -> bool {
        open_group(&lock(&self.0), &(group_id, stream_id)).is_some()
    }

    /// Lets a link in, and returns its group if that is new. `has_room` is whether the backlog takes one.
    pub(crate) fn accept(
        &self,
        port: &Arc<Multiplexer>,
        now: Instant,
        (group_id, incoming): (SocketId, Incoming),
        config: Config,
        has_room: bool,
    ) -> Result<Option<Arc<Group>>, RejectCode> {
        let key = (group_id, incoming.stream_id().map(str::to_owned));
        let mut groups = lock(&self.0);
        let known = open_group(&groups, &key);
        let room = match &known {
            Some(group) if group.make_room() => Ok(()),
            Some(_) => Err(RejectCode::RESOURCE),
            None if has_room => Ok(()),
            None => Err(RejectCode::BACKLOG),
        };
        if let Err(code) = room {
            return Err(port.reject(incoming, code));
        }
        if let Some(group) = known {
            let (state, mut router) = (group.socket.lock(), port.router());
            let link = router.engine.accept_link(now, incoming, &state.engine)?;
            drop(state);
            let added = group.add(port.clone(), port.insert(router, link), None);
            return added.map(|_| None).map_err(|_| RejectCode::GROUP);
        }

        let mut router = port.router();
        let (group, link) = router.engine.accept_group(now, incoming, config)?;
        let group = Group::new(group);
        group.add(port.clone(), port.insert(router, link), None).map_err(|_| RejectCode::GROUP)?;
        groups.insert(key.clone(), Arc::downgrade(&group));
        drop(groups);
        let registration =
            Registration { registry: self.clone(), key, group: Arc::downgrade(&group) };
        task::spawn(group.clone(), Some(registration));
        Ok(Some(group))
    }
}

fn open_group(groups: &HashMap<Key, Weak<Group>>, key: &Key) -> Option<Arc<Group>> {
    groups.get(key)?.upgrade().filter(|group| !group.socket.lock().engine.is_drained())
}
