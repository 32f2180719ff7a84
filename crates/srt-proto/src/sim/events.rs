//! Checks that an application which sleeps until an event comes is never left asleep.

use crate::{Connection, Event};

#[derive(Default)]
pub(crate) struct EventLog {
    pub(crate) events: Vec<Event>,
    /// Those whose conditions were false when the application last looked.
    awaited: Vec<Event>,
}

fn conditions(connection: &Connection) -> [(Event, bool); 9] {
    [
        (Event::Connected, connection.handshake_result() == Some(Ok(()))),
        (Event::Readable, connection.is_readable()),
        (Event::Writable, connection.is_writable()),
        (Event::UserDataReadable, connection.is_user_data_readable()),
        (Event::UserDataWritable, connection.is_user_data_writable()),
        (Event::Acknowledged, connection.unacknowledged_bytes() == 0),
        (Event::Closed, connection.close_record().is_some()),
        (Event::Settled, connection.is_settled()),
        (Event::Drained, connection.is_drained()),
    ]
}

impl EventLog {
    /// Takes the events before the application runs.
    pub(super) fn poll(&mut self, connection: &mut Connection) {
        let known = self.events.len();
        self.events.extend(std::iter::from_fn(|| connection.poll_event()));
        for (event, holds) in conditions(connection) {
            let has_come = self.events[known..].contains(&event);
            assert!(holds || !has_come, "{event:?} came, but does not hold");
            assert!(has_come || !holds || !self.awaited.contains(&event), "{event:?} never came");
        }
    }

    /// Notes what the application waits for once it has run.
    pub(super) fn wait(&mut self, connection: &mut Connection) {
        self.awaited.clear();
        let conditions = conditions(connection).into_iter();
        self.awaited.extend(conditions.filter_map(|(event, holds)| (!holds).then_some(event)));
    }
}
