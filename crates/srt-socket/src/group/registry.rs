//! Finds the group that a caller's link belongs to.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::Instant,
};

use srt_proto::{Config, Incoming, RejectCode, SocketId};

use super::{Bond, task};
use crate::{
    lock,
    router::{Router, Shared},
};

/// The caller's id for its group, and its stream id: libsrt counts its ids down from a random start,
/// so those of two callers can meet.
type Key = (SocketId, Option<String>);

/// The groups that one or more endpoints have accepted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registry(Arc<Mutex<HashMap<Key, Weak<Bond>>>>);

/// Takes a group out of the registry when dropped.
#[derive(Debug)]
pub(super) struct Registration {
    registry: Registry,
    key: Key,
    bond: Weak<Bond>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut groups = lock(&self.registry.0);
        if groups.get(&self.key).is_some_and(|known| known.ptr_eq(&self.bond)) {
            groups.remove(&self.key);
        }
    }
}

impl Registry {
    /// Whether a link that names this group would be added to it.
    pub(crate) fn has(&self, group_id: SocketId, stream_id: Option<String>) -> bool {
        open_group(&lock(&self.0), &(group_id, stream_id)).is_some()
    }

    /// Lets a link in, and returns its group if that is new. `room` is the verdict for a new one.
    pub(crate) fn admit(
        &self,
        (port, router): (&Arc<Shared>, &mut Router),
        now: Instant,
        (group_id, incoming): (SocketId, Incoming),
        config: Config,
        room: Result<(), RejectCode>,
    ) -> Result<Option<Arc<Bond>>, RejectCode> {
        let key = (group_id, incoming.stream_id().map(str::to_owned));
        let mut groups = lock(&self.0);
        let known = open_group(&groups, &key);
        let room = match &known {
            Some(bond) if bond.make_room() => Ok(()),
            Some(_) => Err(RejectCode::RESOURCE),
            None => room,
        };
        if let Err(code) = room {
            router.engine.reject(incoming, code);
            return Err(code);
        }
        if let Some(bond) = known {
            let link = router.engine.accept_link(now, incoming, &bond.group.lock().engine)?;
            let added = bond.add(port.clone(), port.register(router, link), None);
            return added.map(|_| None).map_err(|_| RejectCode::GROUP);
        }

        let (group, link) = router.engine.accept_group(now, incoming, config)?;
        let bond = Bond::new(group);
        bond.add(port.clone(), port.register(router, link), None).map_err(|_| RejectCode::GROUP)?;
        groups.insert(key.clone(), Arc::downgrade(&bond));
        drop(groups);
        let registration =
            Registration { registry: self.clone(), key, bond: Arc::downgrade(&bond) };
        task::spawn(bond.clone(), Some(registration));
        Ok(Some(bond))
    }
}

fn open_group(groups: &HashMap<Key, Weak<Bond>>, key: &Key) -> Option<Arc<Bond>> {
    groups.get(key)?.upgrade().filter(|bond| !bond.group.lock().engine.is_drained())
}
