use std::time::Duration;

use crate::{
    CloseNotice, Config,
    packet::{Ack, Packet},
    seq::SeqSpace,
    sim::{PAYLOAD, Path, Sim, ms},
};

pub(super) fn data_index(packet: &Packet<'_>) -> Option<u64> {
    let Packet::Data(data) = packet else { return None };
    SeqSpace::new(Sim::INITIAL_SEQ).index(data.seq, 0)
}

pub(super) fn is_original_in(range: std::ops::Range<u64>) -> impl Fn(&Packet<'_>) -> bool {
    move |packet| {
        matches!(packet, Packet::Data(data) if !data.retransmitted)
            && data_index(packet).is_some_and(|index| range.contains(&index))
    }
}

fn small_buffers() -> Config {
    Config::stream().with_receive_buffer(64 * PAYLOAD).unwrap()
}

#[test]
fn both_directions_arrive_whole_on_bad_links() {
    for seed in 0..30 {
        let path = Path {
            loss: [0.0, 0.02, 0.1, 0.2, 0.3][seed as usize % 5],
            jitter: ms(seed % 3 * 4),
            duplication: (seed % 2) as f64 / 10.0,
            ..Path::with_rtt(ms(1 + seed * 3))
        };
        let config = if seed % 4 == 0 { small_buffers() } else { Config::stream() };
        let mut sim = Sim::connected_with(path, seed, config);
        (sim.caller.to_write, sim.listener.to_write) = (1_000_000, 300_001);
        let done = sim.run(ms(60_000), |sim| {
            (sim.listener.received, sim.caller.received) == (1_000_000, 300_001)
        });
        assert!(done, "seed {seed}");
    }
}

#[test]
fn a_clean_link_needs_no_retransmission() {
    let mut sim = Sim::connected();
    sim.caller.to_write = 5_000_000;
    sim.run_until(ms(2000), |sim| sim.caller.conn().stats().bytes_acknowledged == 5_000_000);
    let (sent, received) = (sim.caller.conn().stats(), sim.listener.conn().stats());
    assert_eq!((sent.packets_retransmitted, received.packets_lost), (0, 0));
    assert_eq!(
        (received.packets_received, received.bytes_received),
        (sent.packets_sent, 5_000_000)
    );
    assert_eq!(received.rtt, Some(ms(20)));
}

#[test]
fn a_gap_is_repaired_in_one_round_trip_with_one_packet() {
    let mut sim = Sim::connected();
    sim.caller.drop_if(is_original_in(3..4));
    sim.caller.to_write = 10 * PAYLOAD;
    assert_eq!(sim.run_until(ms(100), |sim| sim.listener.received == 10 * PAYLOAD), ms(30));
    sim.run_for(ms(1000));
    assert_eq!(sim.caller.conn().stats().packets_retransmitted, 1);
}

#[test]
fn loss_at_the_tail_is_repaired() {
    for lost in [19..20, 10..20, 0..20] {
        let mut sim = Sim::connected();
        sim.caller.drop_if(is_original_in(lost));
        sim.caller.to_write = 20 * PAYLOAD;
        sim.run_until(ms(150), |sim| sim.listener.received == 20 * PAYLOAD);
    }
}

#[test]
fn a_long_hole_is_repaired_quickly_even_if_no_loss_report_arrives() {
    let mut sim = Sim::connected();
    sim.listener.drop_if(|packet| matches!(packet, Packet::Nak(_)));
    sim.caller.drop_if(is_original_in(1000..1500));
    sim.caller.to_write = 3000 * PAYLOAD;
    sim.run_until(ms(1000), |sim| sim.listener.received == 3000 * PAYLOAD);
}

#[test]
fn the_transfer_resumes_after_an_outage() {
    let mut sim = Sim::connected();
    sim.caller.to_write = 10_000_000;
    sim.run_until(ms(1000), |sim| sim.listener.received > 1_000_000);
    let path = sim.caller.wire.path;
    sim.set_path(Path { loss: 1.0, ..path });
    sim.run_for(ms(4000));
    sim.set_path(path);
    sim.run_until(ms(2000), |sim| sim.listener.received == 10_000_000);
}

#[test]
fn acks_never_go_backwards() {
    let path = Path { loss: 0.1, jitter: ms(5), ..Path::with_rtt(ms(20)) };
    let mut sim = Sim::connected_with(path, 1, Config::stream());
    sim.caller.to_write = 1000 * PAYLOAD;
    sim.run_until(ms(20_000), |sim| {
        sim.caller.conn().stats().bytes_acknowledged == 1000 * PAYLOAD as u64
    });
    let acked: Vec<_> = (sim.listener.control_log.iter())
        .filter_map(|(_, datagram)| match Packet::parse(datagram) {
            Ok(Packet::Ack(Ack { next, .. })) => SeqSpace::new(Sim::INITIAL_SEQ).index(next, 0),
            _ => None,
        })
        .collect();
    assert!(acked.len() > 20 && acked.is_sorted(), "{acked:?}");
}

#[test]
fn slow_start_on_a_short_path_gets_many_full_acks_with_the_right_window() {
    let gigabit = super::congestion::bottleneck(1000.0, ms(1), ms(10));
    let mut sim = Sim::connected_with(gigabit, 0, Config::stream());
    sim.listener.reading = false;
    sim.caller.to_write = 2000 * PAYLOAD;
    sim.run_until(ms(1000), |sim| sim.caller.stats().bytes_acknowledged == 2000 * PAYLOAD as u64);
    let limits: Vec<_> = (sim.listener.control_log.iter())
        .filter_map(|(_, datagram)| match Packet::parse(datagram) {
            Ok(Packet::Ack(Ack { next, details: Some(details) })) => {
                let next = SeqSpace::new(Sim::INITIAL_SEQ).index(next, 0)?;
                Some(next + u64::from(details.free_packets))
            }
            _ => None,
        })
        .collect();
    // After 32, libsrt's average is within 2% of the rates that they report.
    assert!(limits.len() > 32 && limits.iter().all(|&limit| limit == 8192), "{limits:?}");
}

#[test]
fn a_reader_that_stops_blocks_the_writer_and_loses_nothing() {
    let mut sim = Sim::connected_with(Path::with_rtt(ms(20)), 0, small_buffers());
    sim.listener.reading = false;
    sim.caller.to_write = 5_000_000;
    sim.run_for(ms(30_000));
    assert_eq!(sim.listener.conn().stats().bytes_received, 64 * PAYLOAD as u64);
    assert!(sim.caller.to_write > 4_000_000 && !sim.caller.conn().is_writable());

    sim.listener.reading = true;
    sim.listener.drop_first(3, |packet| matches!(packet, Packet::Ack(_)));
    sim.run_until(ms(5000), |sim| sim.listener.received == 5_000_000);
}

#[test]
fn a_file_keeps_its_tail_when_the_reader_comes_long_after_the_close() {
    let mut sim = Sim::connected();
    sim.listener.reading = false;
    sim.caller.to_write = 10_000_000;
    sim.run_until(ms(2000), |sim| sim.caller.to_write == 0);
    let now = sim.now;
    sim.caller.conn_mut().close(now, CloseNotice::plain());
    sim.run_for(ms(600_000));

    sim.listener.reading = true;
    sim.run_for(ms(0));
    assert_eq!((sim.listener.received, sim.listener.read_end), (10_000_000, Some(Ok(()))));
}

#[test]
fn an_idle_connection_sends_one_keepalive_a_second_and_outlives_the_timestamp_wrap() {
    let mut sim = Sim::connected();
    sim.caller.to_write = 1000;
    sim.run_for(ms(500));
    sim.caller.control_log.clear();
    sim.run_for(Duration::from_secs(3 * 3600));
    let log = &sim.caller.control_log;
    assert!(log.iter().all(|(_, datagram)| Packet::parse(datagram) == Ok(Packet::Keepalive)));
    assert!((10_780..=10_800).contains(&log.len()), "{}", log.len());
    assert_eq!(log.windows(2).filter(|pair| pair[1].1[8..12] < pair[0].1[8..12]).count(), 2);

    (sim.caller.to_write, sim.listener.to_write) = (99_000, 100_000);
    sim.run_until(ms(500), |sim| sim.caller.received + sim.listener.received == 200_000);
}
