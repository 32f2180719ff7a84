use std::ops::Range;

use super::{
    encryption::{meeting, secret},
    transfer::data_index,
};
use crate::{
    Cipher, CloseNotice, Config, ConnectError, RejectCode,
    packet::{
        Packet,
        handshake::{Handshake, HsExtension},
    },
    sim::{Path, Sim, Source, ms},
};

fn filtered(filter: &str) -> Config {
    Config::live().with_packet_filter(filter).unwrap()
}

/// Sends a message each millisecond, of which the first transmissions that `is_lost` picks are lost.
fn streaming(config: Config, count: usize, is_lost: impl Fn(u64) -> bool + 'static) -> Sim {
    let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, config);
    let len = sim.caller.conn().max_message_len();
    sim.caller.source = Some(Source { len, ..Source::new(count, ms(1)) });
    sim.caller.drop_if(move |packet| match packet {
        Packet::Data(data) if !data.header.is_fec() && !data.retransmitted => {
            data_index(packet).is_some_and(&is_lost)
        }
        _ => false,
    });
    sim.run_for(ms(count as u64 + 500));
    sim
}

/// Messages played, packets rebuilt, and packets sent again.
fn outcome(sim: &Sim) -> (usize, u64, u64) {
    let resent = sim.caller.stats().packets_retransmitted;
    (sim.played().len(), sim.listener.stats().packets_rebuilt, resent)
}

#[test]
fn a_bad_filter_is_refused_with_its_field() {
    let cases = [
        ("xor,cols:4", "begin with fec"),
        ("fec,cols:1", "cols must be from 2 to 255, not \"1\""),
        ("fec,cols:256", "cols"),
        ("fec,cols", "cols"),
        ("fec,cols:4,cols:5", "cols must be given once"),
        ("fec,cols:4,rows:0", "rows"),
        ("fec,cols:4,rows:-1", "rows"),
        ("fec,cols:4,rows:-32768", "rows"),
        ("fec,layout:spiral", "layout must be even or staircase"),
        ("fec,arq:sometimes", "arq must be never, onreq or always"),
        ("fec,depth:4", "not \"depth\""),
        (&"fec,".repeat(17), "64 bytes"),
    ];
    for (filter, complaint) in cases {
        let error = Config::live().with_packet_filter(filter).unwrap_err().to_string();
        assert!(error.starts_with("packet filter") && error.contains(complaint), "{error}");
    }
    assert!(Config::stream().with_packet_filter("fec,cols:4").is_err());
}

#[test]
fn the_two_ends_fields_are_merged() {
    let conflict = Err(ConnectError::Rejected(RejectCode::FILTER));
    let defaults = Ok("fec,arq:onreq,cols:4,layout:staircase,rows:1");
    let cases = [
        (Some("fec,cols:4"), None, defaults),
        (None, Some("fec,cols:4"), defaults),
        (Some("fec"), Some("fec,cols:4"), defaults),
        (
            Some("fec,cols:4,arq:never"),
            Some("fec,rows:-5,layout:even,cols:4"),
            Ok("fec,arq:never,cols:4,layout:even,rows:-5"),
        ),
        (Some("fec,cols:4"), Some("fec,cols:5"), conflict),
        (Some("fec,cols:4,rows:5"), Some("fec,rows:-5"), conflict),
        (Some("fec,rows:2"), Some("fec,arq:never"), conflict),
        (Some("fec,cols:255,rows:255"), None, conflict),
    ];
    for (caller, listener, expected) in cases {
        let config = |filter: Option<&str>| filter.map_or(Config::live(), filtered);
        let mut sim = meeting(config(caller), config(listener));
        assert_eq!(sim.handshake(), expected.map(drop), "{caller:?} {listener:?}");
        for node in [&sim.caller, &sim.listener] {
            let agreed = node.connection.as_ref().and_then(|it| it.packet_filter());
            assert_eq!(agreed.as_deref(), expected.ok());
        }
    }
}

#[test]
fn a_peer_without_fec_or_with_absurd_dimensions_is_refused() {
    let changes: [fn(&mut Handshake); 3] = [
        |it| it.extensions.filter = None,
        |it| it.extensions.filter = Some("fec,cols:4,rows:2000000000".to_owned()),
        |it| it.extensions.filter = Some("fec,cols:5".to_owned()),
    ];
    for change in changes {
        let sim = Sim::answered_by(filtered("fec,cols:4"), change);
        let refusal = ConnectError::Incompatible(RejectCode::FILTER);
        assert_eq!(sim.caller.conn().handshake_result(), Some(Err(refusal)));
    }

    let mut sim = meeting(Config::live(), filtered("fec,cols:4"));
    sim.alter_request(|it| it.extensions.hs.as_mut().unwrap().flags &= !HsExtension::PACKET_FILTER);
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::FILTER)));
}

#[test]
fn rows_and_columns_repair_what_they_can_in_both_layouts_and_under_every_cipher() {
    let one_a_row: fn(u64) -> bool = |index| index % 11 == 3;
    let whole_rows: fn(u64) -> bool = |index| index % 200 / 10 == 7;
    // Neither the two columns nor the first row can start; the second row unlocks them in turn.
    let corner: fn(u64) -> bool = |index| [110, 111, 120].contains(&(index % 200));
    let cases = [(1, one_a_row), (-5, whole_rows), (5, whole_rows), (5, corner)];
    for cipher in [None, Some(Cipher::Ctr), Some(Cipher::Gcm)] {
        for (layout, (rows, is_lost)) in
            ["even", "staircase"].into_iter().flat_map(|it| cases.map(|case| (it, case)))
        {
            let filter = format!("fec,cols:10,rows:{rows},layout:{layout},arq:never");
            let config = filtered(&filter)
                .with_payload_size(1456)
                .unwrap()
                .with_key_refresh(64, 30)
                .unwrap();
            let config =
                cipher.into_iter().fold(config, |it, cipher| secret(it).with_cipher(cipher));
            let lost = (0..1000).filter(|&index| is_lost(index)).count() as u64;
            let sim = streaming(config, 1000, is_lost);
            assert_eq!(outcome(&sim), (1000, lost, 0), "{filter} {cipher:?}");
            assert!(sim.delays().all(|delay| delay <= ms(132)), "rebuilt packets keep their time");
        }
    }
}

#[test]
fn no_packet_outgrows_the_mss() {
    let config =
        secret(filtered("fec,cols:2")).with_cipher(Cipher::Gcm).with_payload_size(1456).unwrap();
    let mut sim = Sim::connected_with(Path::default(), 0, config);
    assert_eq!(sim.caller.conn().max_message_len(), 1456 - 16 - 4);
    (sim.caller.to_write, sim.caller.logs_data, sim.listener.reading) = (10_000, true, false);
    sim.run_for(ms(10));
    assert_eq!(sim.caller.control_log.iter().map(|(_, it)| it.len()).max(), Some(1500 - 28));
}

#[test]
fn each_arq_level_asks_for_what_it_should() {
    // One loss that the row repairs, and two in another row.
    let is_lost = |index| [12, 51, 52].contains(&index);
    for (arq, expected) in [("never", (198, 1, 0)), ("onreq", (200, 1, 2)), ("always", (200, 1, 3))]
    {
        let sim = streaming(filtered(&format!("fec,cols:10,arq:{arq}")), 200, is_lost);
        let (played, rebuilt, resent) = outcome(&sim);
        // The first repair of a row lets parity supply the second.
        assert_eq!((played, rebuilt.min(1), resent), expected, "{arq}");
        assert_eq!(sim.listener.stats().naks_sent > 0, arq != "never");
        assert_eq!(sim.listener.stats().parity_packets_received, 20);
    }
}

#[test]
fn a_lost_tail_holds_up_no_close() {
    for (arq, played) in [("never", 24), ("onreq", 25), ("always", 25)] {
        let mut sim = streaming(filtered(&format!("fec,cols:10,arq:{arq}")), 25, |it| it == 24);
        sim.caller_closes(CloseNotice::plain());
        assert!(sim.run_until(ms(2000), |sim| sim.listener.read_end == Some(Ok(()))) < ms(1000));
        assert_eq!(sim.played().len(), played);
    }
}

#[test]
fn repairs_resume_after_a_long_outage() {
    const OUTAGE: Range<u64> = 1000..6000;
    for arq in ["never", "onreq", "always"] {
        let config = filtered(&format!("fec,cols:10,rows:5,arq:{arq}"));
        let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, config);
        sim.caller.source = Some(Source::new(8000, ms(1) / 2));
        sim.caller.drop_if(|packet| {
            let is_parity = matches!(packet, Packet::Data(data) if data.header.is_fec());
            data_index(packet)
                .is_some_and(|it| OUTAGE.contains(&it) || (it % 17 == 0 && !is_parity))
        });
        sim.run_for(ms(5000));
        assert!(sim.played().ends_with(&Vec::from_iter(6100..8000)), "{arq}");
    }
}

#[test]
fn an_empty_value_counts_as_not_given() {
    for (ours, rows) in [("fec,cols:,cols:10", 1), ("fec,cols:,rows:10", 10)] {
        let mut sim = meeting(filtered(ours), filtered("fec,cols:10"));
        assert_eq!(sim.handshake(), Ok(()));
        let agreed = format!("fec,arq:onreq,cols:10,layout:staircase,rows:{rows}");
        assert_eq!(sim.caller.conn().packet_filter(), Some(agreed));
    }
}

#[test]
fn losses_that_parity_cannot_repair_are_counted_whether_resent_or_dropped() {
    let counts = |config| {
        let stats = streaming(config, 100, |index| [3, 21, 22].contains(&index)).listener.stats();
        (stats.packets_rebuilt, stats.packets_not_rebuilt)
    };
    assert_eq!(counts(filtered("fec,cols:10,arq:never")), (1, 2));
    // The first retransmission lets the row's parity rebuild the other.
    assert_eq!(counts(filtered("fec,cols:10")), (2, 1));
    assert_eq!(counts(Config::live()), (0, 0));
}
