//! Turning the states of a group's links into events.

use srt_socket::{CloseRecord, LinkInfo, LinkState};

use crate::{Event, LinkChange, Side};

/// What has happened between `known` and `links`.
pub(super) fn changes(side: Side, known: &[LinkInfo], links: &[LinkInfo]) -> Vec<Event> {
    let mut events = Vec::new();
    for link in links {
        let before = known.iter().find(|before| before.id == link.id);
        let mut tell = |change| {
            let LinkInfo { id, weight, remote_addr, .. } = *link;
            events.push(Event::Link { side, id, remote_addr, weight, change });
        };
        let is_new = |record: &&CloseRecord| {
            before.is_none_or(|before| before.close_record.as_ref() != Some(record))
        };
        let ending = link.close_record.as_ref().filter(is_new);
        if let Some(record) = ending {
            tell(LinkChange::Closed(record.clone()));
        }
        if let Some(error) = link.connect_error
            && before.is_none_or(|before| before.connect_error != Some(error))
        {
            tell(LinkChange::Failed(error));
        }
        let is_up = !matches!(link.state, LinkState::Connecting | LinkState::Down);
        if is_up && (ending.is_some() || before.is_none_or(|before| before.state != link.state)) {
            tell(LinkChange::Up(link.state));
        }
    }
    events
}
