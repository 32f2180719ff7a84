//! What must hold. The nodes themselves check that every byte read is the one that was written.

use std::time::Instant;

use super::{Deed, End, Scenario, Weather, nodes};
use crate::{
    CloseReason, CloseRecord, Config, Connection, Mode, SocketId,
    config::FULL_PAYLOAD,
    packet::Packet,
    sim::{Node, Sim, ms},
};

/// Remembers what has to stay as it is.
#[derive(Default)]
pub(super) struct Watch {
    records: Vec<(SocketId, CloseRecord)>,
}

impl Watch {
    pub(super) fn check_step(&mut self, scenario: &Scenario, sim: &Sim) {
        for (node, end) in [&sim.caller, &sim.listener].into_iter().zip(&scenario.ends) {
            for connection in node.connection.iter().chain(&node.links) {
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
        }
    }
}

fn check_buffers(connection: &Connection, config: &Config) {
    let stats = connection.stats();
    let unread_limit = config.receive_buffer.min(config.flow_window * FULL_PAYLOAD);
    assert!(stats.receive_buffer_bytes <= unread_limit + FULL_PAYLOAD, "{stats:?}");
    assert!(stats.send_buffer_bytes <= 2 * config.send_buffer + 10_000, "{stats:?}");
    assert!(stats.packets_in_flight <= config.flow_window as u64 + 1, "{stats:?}");
}

impl Scenario {
    pub(super) fn check_outcome(&self, sim: &mut Sim) {
        sim.step();
        for node in nodes(sim) {
            for connection in node.connection.iter().chain(&node.links) {
                let has_failed = matches!(connection.handshake_result(), Some(Err(_)));
                assert!(has_failed || connection.close_record().is_some(), "no reason");
            }
            assert!(node.connection.is_none() || node.read_end.is_some(), "a reader hangs");
        }
        if self.weather == Weather::Wild {
            return;
        }
        let (caller, listener, [calling, listening]) = (&sim.caller, &sim.listener, &self.ends);
        for (writer, reader, end) in [(caller, listener, calling), (listener, caller, listening)] {
            if writer.connection.is_some() && reader.connection.is_some() {
                check_reasons(writer, reader);
                check_data(writer, reader, end, sim.now);
            }
            if self.weather == Weather::Fair {
                check_fair_close(writer, reader, end);
            }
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
    let own_records =
        || writer.connection.iter().chain(&writer.links).filter_map(Connection::close_record);
    for connection in reader.connection.iter().chain(&reader.links) {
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

/// On a decent network, a graceful close delivers what was written, and then its reason.
fn check_fair_close(writer: &Node, reader: &Node, end: &End) {
    let closes =
        |&(_, deed): &(_, Deed)| if let Deed::Close(code) = deed { Some(code) } else { None };
    let Some(code) = end.deeds.iter().find_map(closes) else { return };
    assert_eq!(writer.conn().handshake_result(), Some(Ok(())));
    assert!(!writer.conn().is_cut_short(), "{:?}", writer.conn().close_record());
    assert_eq!(reader.conn().close_record().and_then(|record| record.code), Some(code));
    if CloseReason::new(code).vouches_for_transfer() {
        assert_eq!(reader.read_end, Some(Ok(())));
    }
}
