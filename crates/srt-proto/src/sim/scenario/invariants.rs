//! What must hold. The nodes themselves check that every byte read is the one that was written.

use std::time::Instant;

use super::{Action, End, Network, Scenario, nodes};
use crate::{
    CloseReason, CloseRecord, Config, Connection, Group, LinkId, LinkState, Mode, SocketId,
    config::FULL_PAYLOAD,
    packet::Packet,
    sim::{Node, Sim, ms},
};

/// Remembers what has to stay as it is.
#[derive(Default)]
pub(super) struct Monitor {
    records: Vec<(SocketId, CloseRecord)>,
    /// The caller's links that have failed and are yet to be dialed again, and since when.
    failed_links: Vec<(LinkId, Instant)>,
    pub(super) has_link_returned: bool,
}

impl Monitor {
    pub(super) fn check_step(&mut self, scenario: &Scenario, sim: &Sim) {
        for (node, end) in [&sim.caller, &sim.listener].into_iter().zip(&scenario.ends) {
            for connection in node.connections() {
                check_buffers(connection, &end.config);
                let known = self.records.iter().find(|(id, _)| *id == connection.id());
                match (known, connection.close_record()) {
                    (Some((_, known)), record) => {
                        assert_eq!(record, Some(known), "a reason changed")
                    }
                    (None, Some(record)) => self.records.push((connection.id(), record.clone())),
                    (None, None) => {}
                }
            }
            node.group.iter().for_each(|group| check_membership(node, group));
        }
        sim.caller.group.iter().for_each(|group| self.check_redialing(&sim.caller, group, sim.now));
    }

    /// A link that has failed is dialed again in time, and one that was closed on purpose never.
    fn check_redialing(&mut self, caller: &Node, group: &Group, now: Instant) {
        let failures = [CloseReason::PEERIDLE, CloseReason::UNSTABLE, CloseReason::OVERFLOW];
        let is_open = group.connection().handshake_result() == Some(Ok(()))
            && group.connection().close_record().is_none();
        for link in group.links() {
            let closed = caller.closed_links.iter().find(|&&(id, _)| id == link.id);
            let last_dial = caller.dials.iter().rfind(|&&(id, _)| id == link.id);
            assert!(
                closed.zip(last_dial).is_none_or(|(closed, dial)| dial.1 <= closed.1),
                "{link:?}"
            );
            let record = link.close_record.as_ref();
            let is_deliberate =
                record.is_some_and(|it| !failures.contains(&it.peer.unwrap_or(it.agent)));
            let is_down = link.state == LinkState::Down;
            assert!(is_down || !is_deliberate, "{link:?}");
            self.has_link_returned |=
                record.is_some() && !is_down && link.state != LinkState::Connecting;

            let known = self.failed_links.extract_if(.., |&mut (id, _)| id == link.id).last();
            if is_open && is_down && closed.is_none() && !is_deliberate {
                let since = known.map_or(now, |(_, since)| since);
                assert!(now - since < ms(5100), "never dialed again: {link:?}");
                self.failed_links.push((link.id, since));
            }
        }
    }
}

/// Each link that is up has one connection, and no other is left running.
fn check_membership(node: &Node, group: &Group) {
    let up = group.links().filter(|link| link.state != LinkState::Down).count();
    let running = node.links.iter().filter(|it| it.link_state() != Some(LinkState::Down)).count();
    assert_eq!(up, running, "{:?}", group.links().collect::<Vec<_>>());
    assert!(group.links().is_sorted_by(|a, b| a.id < b.id));
    assert!(group.links().all(|link| node.changed_links.contains(&link.id)));
}

fn check_buffers(connection: &Connection, config: &Config) {
    let stats = connection.stats();
    let unread_limit = config.receive_buffer.min(config.flow_window * FULL_PAYLOAD);
    assert!(stats.receive_buffer_bytes <= unread_limit + FULL_PAYLOAD, "{stats:?}");
    assert!(stats.send_buffer_bytes <= 2 * config.send_buffer + 10_000, "{stats:?}");
    assert!(stats.packets_in_flight <= config.flow_window as u64 + 1, "{stats:?}");
}

pub(super) fn check_outcome(scenario: &Scenario, sim: &mut Sim) {
    sim.step();
    for node in nodes(sim) {
        for connection in node.connections() {
            let has_failed = matches!(connection.handshake_result(), Some(Err(_)));
            assert!(has_failed || connection.close_record().is_some(), "no reason");
        }
        assert!(node.try_conn().is_none() || node.read_end.is_some(), "a reader hangs");
    }
    if scenario.network == Network::Corrupting {
        return;
    }
    let (caller, listener, [calling, listening]) = (&sim.caller, &sim.listener, &scenario.ends);
    for (writer, reader, end) in [(caller, listener, calling), (listener, caller, listening)] {
        if writer.try_conn().is_some() && reader.try_conn().is_some() {
            check_reasons(writer, reader);
            check_data(writer, reader, end, sim.now);
            if end.config.mode == Mode::Live {
                check_accounting(writer, reader);
            }
        }
        if scenario.network == Network::Good {
            check_graceful_close(writer, reader, end);
        }
    }
}

/// A reason that is read as the peer's is one that the peer sent.
fn check_reasons(writer: &Node, reader: &Node) {
    let sent: Vec<_> = writer.shutdowns().into_iter().map(|(_, code)| code).collect();
    let is_sealed = |(_, datagram): &(Instant, Vec<u8>)| {
        matches!(
            Packet::parse(datagram),
            Ok(Packet::Extension(crate::packet::Extension::Sealed(_)))
        )
    };
    let own_records = || writer.connections().filter_map(Connection::close_record);
    for connection in reader.connections() {
        let Some(record) = connection.close_record().filter(|it| it.peer.is_some()) else {
            continue;
        };
        let code = record.code.unwrap();
        assert_ne!(code, CloseReason::PEER.value(), "an answer was taken for a reason");
        assert_eq!(record.authenticated, connection.is_sealed());
        if record.authenticated {
            let is_downgraded = code == CloseReason::INTERNAL.value();
            assert!(writer.control_log.iter().any(is_sealed));
            assert!(is_downgraded || own_records().any(|own| own.code == Some(code)), "{record:?}");
        } else {
            assert!(sent.contains(&code), "{record:?} is none of {sent:?}");
        }
        assert!(record.message.is_none() || own_records().any(|own| own.message == record.message));
    }
}

fn check_data(writer: &Node, reader: &Node, end: &End, now: Instant) {
    let (mode, options) = (end.config.mode, end.source.options);
    let mut numbers: Vec<_> = reader.played.iter().map(|&(number, _)| number).collect();
    if options.out_of_order {
        numbers.sort_unstable();
    }
    assert!(numbers.is_sorted_by(|a, b| a < b), "out of order, or repeated");

    if let Some(latency) = reader.stats().receive_latency {
        // Drift correction moves play times by up to a millisecond a second.
        let tolerance = ms(1) + writer.sent_at.first().map_or(ms(0), |&first| (now - first) / 900);
        let tolerance = tolerance.min(ms(10));
        for &(number, at) in &reader.played {
            let delay = at - writer.sent_at[number];
            assert!(delay + tolerance >= latency, "message {number} came out after {delay:?}");
        }
    }

    let is_complete = match mode {
        Mode::Stream => reader.received == writer.written,
        Mode::Message if options.ttl.is_none() => numbers.len() == writer.sent_at.len(),
        _ => true,
    };
    assert!(is_complete || reader.read_end != Some(Ok(())), "end-of-file with data missing");
}

/// No live message counts twice, and after a complete transfer each was read or counted as dropped.
fn check_accounting(writer: &Node, reader: &Node) {
    let (sent, read) = (writer.sent_at.len() as u64, reader.played.len() as u64);
    let dropped = reader.stats().packets_dropped;
    assert!(read + dropped <= sent, "{read} read and {dropped} dropped of {sent}");
    let is_heard = reader.conn().close_record().is_some_and(CloseRecord::peer_finished);
    assert!(!is_heard || read + dropped == sent, "{read} read and {dropped} dropped of {sent}");
}

/// On a good network, a graceful close delivers what was written, and then its reason.
fn check_graceful_close(writer: &Node, reader: &Node, end: &End) {
    let closes = |&(_, action): &(_, Action)| {
        if let Action::Close(code) = action { Some(code) } else { None }
    };
    let Some(code) = end.actions.iter().find_map(closes) else { return };
    assert_eq!(writer.conn().handshake_result(), Some(Ok(())));
    assert!(!writer.conn().is_cut_short(), "{:?}", writer.conn().close_record());
    assert_eq!(reader.conn().close_record().and_then(|record| record.code), Some(code));
    if CloseReason::new(code).vouches_for_transfer() {
        assert_eq!(reader.read_end, Some(Ok(())));
    }
}
