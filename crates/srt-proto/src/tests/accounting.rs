//! Every live message is read or counted as dropped, and the counters mean what they say.

use super::{groups::bonded, transfer::data_index};
use crate::{
    CloseNotice, Config, GroupKind,
    packet::Packet,
    sim::{Path, Sim, Source, ms},
};

fn path() -> Path {
    Path::with_rtt(ms(20))
}

fn streaming(config: Config, count: usize) -> Sim {
    let mut sim = Sim::connected_with(path(), 0, config);
    sim.caller.source = Some(Source::new(count, ms(2)));
    sim
}

fn accounted(sim: &Sim) -> usize {
    sim.listener.played.len() + sim.listener.stats().packets_dropped as usize
}

/// A window that an outage soon fills, so that messages expire without a sequence number.
fn with_small_windows(count: usize) -> [Sim; 3] {
    let config = Config::live().with_flow_window(1000).unwrap().with_send_buffer(300_000).unwrap();
    let mut group = bonded(GroupKind::Broadcast, config.clone(), [path(); 2], 0);
    group.caller.source = Some(Source::new(count, ms(2)));
    let sealed = config.clone().with_passphrase("a shared secret").unwrap();
    [streaming(config, count), streaming(sealed, count), group]
}

fn cut_for(sim: &mut Sim, millis: u64) {
    let outage = sim.now..sim.now + ms(millis);
    (0..=sim.caller.side_wires.len())
        .for_each(|path| sim.caller.path(path).outages.push(outage.clone()));
}

#[test]
fn the_receiver_counts_what_expired_unsent_in_an_outage() {
    for mut sim in with_small_windows(2000) {
        sim.run_for(ms(500));
        cut_for(&mut sim, 3000);
        sim.run_for(ms(8000));
        let sender = sim.caller.stats();
        assert!(sender.packets_sent - sender.packets_retransmitted < 2000, "{sender:?}");
        assert_eq!((accounted(&sim), sim.listener.reasons()), (2000, None));
    }
}

#[test]
fn the_receiver_counts_a_tail_that_expired_before_a_plain_close() {
    for mut sim in with_small_windows(600) {
        sim.run_for(ms(500));
        cut_for(&mut sim, 3000);
        sim.run_until(ms(2000), |sim| sim.caller.sent_at.len() == 600);
        sim.caller_closes(CloseNotice::plain().with_message("the end"));
        sim.run_for(ms(4000));
        assert!(sim.listener.played.len() < 300);
        assert_eq!((accounted(&sim), &sim.listener.read_end), (600, &Some(Ok(()))));
    }
}

#[test]
fn a_sealed_abort_shows_the_tail_that_was_lost() {
    let mut sim = streaming(Config::live().with_passphrase("a shared secret").unwrap(), 20);
    sim.caller.drop_if(|packet| data_index(packet) >= Some(15));
    sim.run_for(ms(60));
    sim.caller_aborts(CloseNotice::user(4001));
    sim.run_for(ms(500));
    assert_eq!((sim.listener.played.len(), accounted(&sim)), (15, 20));
}

#[test]
fn a_local_close_counts_the_gap_and_what_was_held_after_it() {
    for config in [Config::live(), Config::live().with_late_drop(false)] {
        let mut sim = streaming(config, 20);
        sim.caller.drop_if(|packet| data_index(packet) == Some(5));
        sim.run_for(ms(60));
        let now = sim.now;
        sim.listener.conn_mut().close(now, CloseNotice::plain());
        assert_eq!(sim.listener.stats().packets_dropped, 15);
        sim.run_for(ms(500));
        assert_eq!((sim.listener.played.len(), accounted(&sim)), (5, 20));
    }
}

#[test]
fn a_loss_is_reported_once_however_often_it_is_requested() {
    // With the shorter latency, a retransmission would come too late.
    for (latency, retransmissions) in [(2000, 1), (50, 0)] {
        let config = Config::live().with_latency(ms(latency)).unwrap();
        let mut sim = Sim::connected_with(Path::with_rtt(ms(200)), 0, config);
        sim.caller.source = Some(Source::new(2000, ms(2)));
        sim.caller.drop_first(1, |packet| data_index(packet) == Some(1000));
        sim.run_for(ms(5000));
        let sender = sim.caller.stats();
        assert!(sender.packets_retransmitted >= retransmissions);
        assert!(sender.packets_requested >= sender.naks_received.max(1), "{sender:?}");
        assert!(sender.packets_requested > sender.packets_reported_lost || latency == 50);
        assert!(sender.packets_reported_lost >= 1, "{sender:?}");
    }
}

#[test]
fn a_duplicate_after_a_gap_is_not_belated() {
    let mut sim = streaming(Config::live(), 10);
    sim.caller.wire.path.duplication = 1.0;
    sim.caller.drop_if(|packet| data_index(packet) == Some(3));
    sim.run_for(ms(35));
    let stats = sim.listener.stats();
    assert_eq!((stats.packets_duplicate, stats.packets_belated), (9, 3));
}

#[test]
fn a_link_acknowledges_nothing_that_its_group_has_no_place_for() {
    let config = Config::live().with_latency(ms(300)).unwrap().with_flow_window(64).unwrap();
    let mut sim = bonded(GroupKind::Backup, config, [path(); 2], 0);
    sim.caller.source = Some(Source::new(100, ms(1)));
    sim.caller.drop_first(1, |packet| matches!(packet, Packet::Data(_)));
    sim.run_for(ms(3000));
    assert_eq!((sim.listener.played.len(), sim.listener.stats().packets_beyond_window), (100, 0));
}

#[test]
fn what_a_timeout_leaves_in_the_send_buffer_has_not_expired_too() {
    let mut sim = streaming(Config::live(), 2000);
    sim.run_for(ms(500));
    cut_for(&mut sim, 10_000);
    sim.run_for(ms(8000));
    let sender = sim.caller.stats();
    let missing = 2000 - sim.listener.played.len() as u64;
    let counted = sender.packets_expired + sender.send_buffer_packets;
    // The last ACKs before the cut are lost too.
    assert!((missing..missing + 20).contains(&counted), "{missing}: {sender:?}");
}
