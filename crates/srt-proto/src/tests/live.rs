use std::time::Duration;

use super::{
    congestion::bottleneck,
    handshake::is_conclusion,
    transfer::{data_index, is_original_in},
};
use crate::{
    CloseNotice, CloseReason, Config, SendOptions, TransferError,
    packet::DataHeader,
    seq::SeqSpace,
    sim::{Path, Sim, Source, ms},
};

/// The default latency and half the round trip.
const DELAY: Duration = ms(140);

fn path() -> Path {
    Path::with_rtt(ms(40))
}

fn streaming(path: Path, config: Config, count: usize) -> Sim {
    let mut sim = Sim::connected_with(path, 0, config);
    sim.caller.source = Some(Source::new(count, ms(1)));
    sim
}

#[track_caller]
fn assert_on_time(sim: &Sim, expected: Duration, tolerance: Duration) {
    let (least, most) = (sim.delays().min().unwrap(), sim.delays().max().unwrap());
    assert!(
        least + tolerance >= expected && most <= expected + tolerance + ms(1),
        "{least:?} to {most:?}"
    );
    assert!(sim.played().is_sorted_by(|a, b| a < b));
}

#[test]
fn each_direction_gets_the_greater_of_the_two_latencies() {
    let config = |receive, peer| {
        Config::live()
            .with_receive_latency(ms(receive))
            .unwrap()
            .with_peer_latency(ms(peer))
            .unwrap()
    };
    let mut sim = Sim::new(path(), 0);
    sim.verdict = Ok(config(50, 300));
    sim.call(config(200, 80));
    sim.handshake().unwrap();
    let latencies = |stats: crate::Stats| (stats.send_latency, stats.receive_latency);
    assert_eq!(latencies(sim.caller.stats()), (Some(ms(80)), Some(ms(300))));
    assert_eq!(latencies(sim.listener.stats()), (Some(ms(300)), Some(ms(80))));
}

#[test]
fn jitter_and_repairs_do_not_show_in_the_delivery_times() {
    let mut sim = streaming(path(), Config::live().with_latency(ms(400)).unwrap(), 5000);
    sim.set_path(Path { loss: 0.05, jitter: ms(10), ..path() });
    sim.run_for(ms(6000));
    assert_eq!(sim.played().len(), 5000);
    assert_on_time(&sim, ms(420), ms(3));
}

#[test]
fn a_fifth_lost_with_three_round_trips_of_latency_costs_few_messages_and_few_extra_packets() {
    for seed in 0..3 {
        let path = Path { loss: 0.2, ..Path::with_rtt(ms(40)) };
        let mut sim = Sim::connected_with(path, seed, Config::live());
        sim.caller.source = Some(Source::new(20_000, ms(1)));
        sim.run_for(ms(21_000));
        let (lost, extra) = (20_000 - sim.played().len(), sim.caller.stats().packets_retransmitted);
        assert!(lost <= 60 && extra <= 7000, "seed {seed}: {lost} lost for {extra} extra");
        assert_eq!(sim.listener.stats().packets_dropped as usize, lost);
        assert!(sim.delays().all(|delay| delay >= ms(140)));
    }
}

#[test]
fn a_lost_handshake_response_does_not_change_the_latency() {
    let mut sim = Sim::new(path(), 0);
    sim.verdict = Ok(Config::live());
    sim.listener.drop_first(2, is_conclusion);
    sim.call(Config::live());
    sim.handshake().unwrap();
    sim.listener.source = Some(Source::new(1, ms(1)));
    assert_eq!(
        sim.run_until(ms(1000), |sim| sim.caller.received > 0).as_millis(),
        DELAY.as_millis() + 1
    );
}

#[test]
fn a_message_comes_out_one_latency_after_its_source_time() {
    let mut sim = streaming(path(), Config::live(), 0);
    sim.run_for(ms(1000));
    let options = SendOptions::default().with_source_time(sim.now - ms(50));
    sim.caller.source = Some(Source { options, ..Source::new(1, ms(1)) });
    sim.run_for(ms(1000));
    assert_on_time(&sim, DELAY - ms(50), ms(0));
}

#[test]
fn a_message_that_expires_takes_none_along_whose_time_to_live_is_not_over() {
    let mut sim = streaming(path(), Config::live(), 0);
    let now = sim.now;
    for ttl in [0, 90, 90] {
        let options = SendOptions::default().with_ttl(ms(ttl));
        sim.caller.conn_mut().send_message(now, &[0; 1316], options).unwrap();
    }
    sim.caller.conn_mut().poll_transmit(now + ms(1), 10, &mut Vec::new());
    assert_eq!(sim.caller.stats().packets_expired, 1);
}

#[test]
fn a_packet_that_never_comes_is_skipped_when_the_next_is_due() {
    let mut sim = streaming(path(), Config::live(), 100);
    sim.caller.drop_if(|packet| data_index(packet) == Some(50));
    sim.run_for(ms(500));
    assert_eq!(sim.played(), (0..100).filter(|&number| number != 50).collect::<Vec<_>>());
    assert_on_time(&sim, DELAY, ms(0));
    assert_eq!(
        (sim.listener.stats().packets_dropped, sim.caller.conn().unacknowledged_bytes()),
        (1, 0)
    );
}

#[test]
fn without_late_dropping_or_timing_nothing_is_lost() {
    for config in [Config::live().with_late_drop(false), Config::live().with_timed_delivery(false)]
    {
        let mut sim = streaming(Path { loss: 0.3, ..path() }, config, 2000);
        sim.run_until(ms(20_000), |sim| sim.listener.played.len() == 2000);
        assert!(sim.played().is_sorted());
    }
}

#[test]
fn the_last_packet_is_repaired_in_every_mode_and_nak_setting() {
    for config in [Config::live(), Config::message()]
        .into_iter()
        .flat_map(|it| [it.clone().with_repeated_naks(false), it])
    {
        let mut sim = streaming(path(), config, 200);
        sim.caller.drop_if(is_original_in(199..200));
        sim.run_until(ms(199) + DELAY + ms(1), |sim| sim.listener.played.len() == 200);
    }
    let mut sim = Sim::connected_with(path(), 0, Config::stream().with_repeated_naks(false));
    sim.caller.drop_if(is_original_in(1..2));
    sim.caller.to_write = 2000;
    sim.run_until(ms(500), |sim| sim.listener.received == 2000);
}

#[test]
fn reordering_within_the_tolerance_draws_no_report() {
    for (tolerance, expects_naks) in [(0, true), (8, false)] {
        let config = Config::live().with_reorder_tolerance(tolerance).unwrap();
        let mut sim = streaming(Path { jitter: ms(5), ..path() }, config, 1000);
        sim.run_for(ms(1500));
        assert_eq!((sim.played().len(), sim.listener.stats().naks_sent > 0), (1000, expects_naks));
    }
}

#[test]
fn a_close_waits_for_the_last_play_time_and_the_reader_gets_everything_first() {
    let mut sim = streaming(path(), Config::live().with_latency(ms(2000)).unwrap(), 100);
    sim.run_until(ms(100), |sim| sim.caller.sent_at.len() == 100);
    let closed_at = sim.now;
    sim.caller_closes(CloseNotice::plain());
    assert_eq!(sim.listener_hears(), Some(CloseReason::API));
    assert!(sim.caller.shutdowns()[0].0 > closed_at + ms(2000));
    assert_eq!((sim.played().len(), &sim.listener.read_end), (100, &Some(Ok(()))));
    assert_on_time(&sim, ms(2020), ms(0));
}

#[test]
fn a_receiver_plays_out_its_buffer_after_an_early_shutdown() {
    let mut sim = streaming(path(), Config::live().with_latency(ms(2000)).unwrap(), 100);
    sim.caller.drop_if(|packet| data_index(packet) == Some(50));
    sim.run_for(ms(200));
    sim.caller_aborts(CloseNotice::plain());
    assert_eq!(sim.listener_hears(), Some(CloseReason::INTERNAL), "it was not played yet");
    assert_eq!((sim.played().len(), &sim.listener.read_end), (0, &None));

    sim.run_until(ms(2000), |sim| sim.listener.read_end.is_some());
    assert_eq!(sim.played().len(), 99);
    assert_on_time(&sim, ms(2020), ms(0));
    assert!(matches!(sim.listener.read_end, Some(Err(TransferError::Closed(_)))));
}

#[test]
fn the_stream_resumes_after_an_outage_longer_than_the_buffers() {
    let mut sim = streaming(path(), Config::live().with_flow_window(512).unwrap(), 8000);
    sim.run_for(ms(1000));
    sim.set_path(Path { loss: 1.0, ..path() });
    sim.run_for(ms(4000));
    assert!(sim.caller.stats().send_buffer_bytes < 1024 * 1316);
    sim.set_path(path());
    sim.run_for(ms(5000));

    assert_eq!((sim.caller.reasons(), sim.caller.sent_at.len()), (None, 8000));
    assert!(
        sim.played().ends_with(&(6500..8000).collect::<Vec<_>>())
            && sim.caller.stats().packets_expired > 1000
    );
    assert!(sim.delays().last().unwrap() <= DELAY + ms(1));
}

#[test]
fn a_packet_beyond_an_empty_buffer_closes_with_overflow() {
    let mut sim = streaming(path(), Config::live(), 0);
    let (now, seq) = (sim.now, SeqSpace::new(Sim::INITIAL_SEQ).seq(9000));
    sim.listener.inject(now, |header, buf| {
        DataHeader::solo(0, 0).encode(header.destination, seq, false, buf)
    });
    sim.run_for(ms(100));
    assert_eq!(sim.caller.reasons(), Some((CloseReason::PEER, Some(CloseReason::OVERFLOW))));
}

#[test]
fn retransmissions_stay_within_the_bandwidth_cap() {
    let (cap, input) = (1_000_000.0, 1360.0 / 0.0015);
    let configs = [
        (Config::live().with_max_bandwidth(cap as u64).unwrap(), cap),
        (Config::live().with_input_bandwidth(800_000).unwrap(), cap),
        (
            Config::live().with_measured_input_bandwidth(0).with_overhead_percent(10).unwrap(),
            1.1 * input,
        ),
    ];
    for (config, cap) in configs {
        // About 7 Mbit/s into a path of 5.
        let mut sim = Sim::connected_with(bottleneck(5.0, ms(40), ms(20)), 0, config);
        sim.caller.source = Some(Source::new(usize::MAX, Duration::from_micros(1500)));
        sim.run_for(ms(2000));
        let before = sim.caller.stats();
        sim.run_for(ms(10_000));
        let after = sim.caller.stats();
        assert!(after.packets_retransmitted > before.packets_retransmitted);
        assert!(
            (after.packets_sent - before.packets_sent) as f64 * 136.0 <= 1.01 * cap,
            "{after:?}"
        );
    }
}

#[test]
fn three_hours_with_clock_skew_keep_the_latency_across_the_wraps() {
    // The pauses of the slow stream are longer than the timestamps' half range.
    for (ppm, count, interval) in
        [(100.0, 108_000, ms(100)), (-100.0, 108_000, ms(100)), (100.0, 5, ms(2_650_000))]
    {
        let mut sim = Sim::new(path(), 0);
        sim.caller.clock_rate = 1.0 + ppm / 1e6;
        sim.verdict = Ok(Config::live());
        sim.call(Config::live());
        sim.handshake().unwrap();
        sim.set_path(Path { jitter: ms(2), ..path() });
        sim.caller.source = Some(Source::new(count, interval));
        sim.run_for(Duration::from_secs(3 * 3600 + 1));
        assert_eq!(sim.played().len(), count);
        assert_on_time(&sim, DELAY, ms(4));
    }
}

#[test]
fn a_step_in_the_round_trip_is_not_taken_for_drift() {
    for ppm in [100.0, -100.0] {
        let mut sim = Sim::new(path(), 0);
        sim.caller.clock_rate = 1.0 + ppm / 1e6;
        sim.verdict = Ok(Config::live());
        sim.call(Config::live());
        sim.handshake().unwrap();
        sim.caller.source = Some(Source::new(usize::MAX, ms(20)));
        for rtt in [40, 140, 20] {
            sim.set_path(Path::with_rtt(ms(rtt)));
            sim.run_for(ms(200_000));
        }
        assert_on_time(&sim, DELAY, ms(3));
    }
}

#[test]
fn an_oversized_message_is_an_error_that_gives_the_limit() {
    let mut sim = streaming(path(), Config::live(), 0);
    let now = sim.now;
    let error =
        sim.caller.conn_mut().send_message(now, &[0; 1317], SendOptions::default()).unwrap_err();
    assert_eq!(error.to_string(), "the size must be from 1 to 1316 bytes, not 1317");
    assert_eq!(sim.caller.conn_mut().write(now, &[0; 1317]), Ok(1316));
}

#[test]
fn a_small_flow_window_at_the_sender_alone_does_not_starve_it() {
    let mut sim = Sim::new(Path::with_rtt(ms(10)), 0);
    sim.verdict = Ok(Config::live());
    sim.call(Config::live().with_flow_window(32).unwrap());
    sim.handshake().unwrap();
    sim.caller.source = Some(Source::new(1000, ms(1)));
    sim.run_for(ms(1200));
    assert_eq!(sim.played().len(), 1000);
}

#[test]
fn neither_a_long_outage_nor_a_stopped_reader_pushes_the_sender_past_the_window() {
    for is_outage in [true, false] {
        let config = Config::live()
            .with_flow_window(64)
            .unwrap()
            .with_peer_idle_timeout(ms(100_000))
            .unwrap();
        let mut sim = Sim::connected_with(path(), 0, config);
        sim.caller.source = Some(Source::new(usize::MAX, ms(10)));
        sim.listener.reading = is_outage;
        sim.set_path(Path { loss: if is_outage { 1.0 } else { 0.0 }, ..path() });
        sim.run_for(ms(60_000));
        assert!(sim.caller.stats().packets_in_flight <= 64);

        sim.listener.reading = true;
        sim.set_path(path());
        sim.run_for(ms(5000));
        assert_eq!(
            (sim.listener.reasons(), sim.delays().last().map(|delay| delay <= DELAY + ms(1))),
            (None, Some(true))
        );
    }
}

#[test]
fn a_close_that_does_not_wait_for_the_play_time_says_so_at_both_ends() {
    let mut sim = streaming(path(), Config::live().with_linger(ms(60)).unwrap(), 1);
    sim.run_for(ms(0));
    sim.caller_closes(CloseNotice::plain());
    assert_eq!(sim.listener_hears(), Some(CloseReason::INTERNAL));
    assert!(sim.caller.conn().unacknowledged_bytes() == 0 && sim.caller.conn().is_cut_short());
}

#[test]
fn closing_after_the_peer_keeps_what_is_still_to_be_played() {
    let mut sim = streaming(path(), Config::live(), 10);
    sim.caller.drop_if(|packet| data_index(packet) == Some(5));
    sim.run_for(ms(20));
    sim.caller_aborts(CloseNotice::plain());
    sim.listener_hears();
    let now = sim.now;
    sim.listener.conn_mut().close(now, CloseNotice::plain());
    sim.run_for(ms(200));
    assert_eq!(sim.played().len(), 9);
}

#[test]
fn an_end_that_only_sends_follows_the_round_trip_too() {
    let mut sim = streaming(Path::with_rtt(ms(20)), Config::live(), 3000);
    sim.set_path(Path::with_rtt(ms(60)));
    sim.run_for(ms(2000));
    for node in [&sim.caller, &sim.listener] {
        assert!((ms(59)..ms(62)).contains(&node.stats().rtt.unwrap()));
    }
}

#[test]
fn delayed_acks_draw_no_retransmissions_from_a_sender_that_never_drops() {
    let retransmissions = |drop_delay| {
        let config = Config::live().with_latency(ms(400)).unwrap();
        let mut sim =
            Sim::connected_with(path(), 0, config.with_send_drop_delay(drop_delay).unwrap());
        sim.caller.source = Some(Source::new(2000, ms(1)));
        sim.run_for(ms(3000));
        sim.caller.stats().packets_retransmitted
    };
    assert_eq!([Some(ms(0)), None].map(retransmissions), [0, 0]);
}
