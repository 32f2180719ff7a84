use std::{collections::BTreeMap, sync::Arc};

use crate::link::{Link, LinkState};

/// The connections that the application has dropped and whose close is still running. Peers decide
/// how long that takes, so their number needs a limit of its own.
#[derive(Debug)]
pub(super) struct Closing {
    limit: usize,
    /// Oldest first.
    links: BTreeMap<u64, Arc<Link>>,
    entered: u64,
}

impl Closing {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, links: BTreeMap::new(), entered: 0 }
    }

    /// Returns the connection that has to make room, if one does.
    pub(super) fn enter(&mut self, link: &Arc<Link>, state: &mut LinkState) -> Option<Arc<Link>> {
        state.closing_place.get_or_insert_with(|| {
            self.entered += 1;
            self.links.insert(self.entered, link.clone());
            self.entered
        });
        (self.links.len() > self.limit).then(|| self.links.pop_first())?.map(|(_, oldest)| oldest)
    }

    pub(super) fn leave(&mut self, state: &LinkState) {
        state.closing_place.and_then(|place| self.links.remove(&place));
    }
}
