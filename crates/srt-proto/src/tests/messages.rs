use super::transfer::{data_index, is_original_in};
use crate::{
    CloseNotice, CloseReason, Config, SendOptions, TransferError,
    packet::{DataHeader, Packet},
    seq::SeqSpace,
    sim::{PAYLOAD, Path, Sim, Source, ms},
};

/// Each message is three packets.
fn sending(path: Path, seed: u64, count: usize, options: SendOptions) -> Sim {
    let mut sim = Sim::connected_with(path, seed, Config::message());
    sim.caller.source = Some(Source { count, len: 3 * PAYLOAD - 1, interval: ms(2), options });
    sim
}

fn clean() -> Path {
    Path::with_rtt(ms(20))
}

#[test]
fn messages_of_any_size_arrive_whole_and_in_order_on_bad_links() {
    for (seed, len) in [8, PAYLOAD, PAYLOAD + 1, 90_000].into_iter().enumerate() {
        let path = Path { loss: 0.1, jitter: ms(5), duplication: 0.05, ..clean() };
        let mut sim = Sim::connected_with(
            path,
            seed as u64,
            Config::message().with_flow_window(128).unwrap(),
        );
        sim.caller.source = Some(Source { len, ..Source::new(100, ms(0)) });
        sim.run_until(ms(60_000), |sim| sim.caller.sent_at.len() == 100);
        sim.caller_closes(CloseNotice::plain());
        sim.run_until(ms(60_000), |sim| sim.listener.read_end.is_some());
        assert_eq!((sim.played(), sim.listener.received), ((0..100).collect(), 100 * len));
        assert_eq!(sim.listener.read_end, Some(Ok(())));
    }
}

#[test]
fn only_a_message_that_is_allowed_to_overtakes_a_repair() {
    for (options, order) in [
        (SendOptions::default(), [0, 1, 2, 3]),
        (SendOptions::default().with_out_of_order(true), [0, 2, 3, 1]),
    ] {
        let mut sim = sending(clean(), 0, 4, options);
        sim.caller.drop_if(is_original_in(4..5));
        sim.run_for(ms(500));
        assert_eq!((sim.played(), sim.listener.received), (order.to_vec(), 4 * (3 * PAYLOAD - 1)));
    }
}

#[test]
fn an_expired_message_is_dropped_whole_wherever_its_hole_is() {
    for (lost, expected) in [(3, [0, 2]), (4, [0, 2]), (5, [0, 2]), (8, [0, 1])] {
        let mut sim = sending(clean(), 0, 3, SendOptions::default().with_ttl(ms(100)));
        let mut first_request = true;
        sim.caller.drop_if(move |packet| match packet {
            Packet::DropRequest { .. } => std::mem::take(&mut first_request),
            _ => data_index(packet) == Some(lost),
        });
        sim.run_for(ms(50));
        sim.caller_closes(CloseNotice::plain());
        assert_eq!(sim.listener_hears(), Some(CloseReason::API));
        assert_eq!(
            (sim.played(), sim.listener.received),
            (expected.to_vec(), 2 * (3 * PAYLOAD - 1))
        );
        assert_eq!(sim.listener.read_end, Some(Ok(())));
    }
}

#[test]
fn short_lives_and_overtaking_never_repeat_or_split_a_message() {
    for seed in 0..20 {
        let path = Path { loss: 0.2, jitter: ms(5), duplication: 0.05, ..clean() };
        let mut sim = sending(
            path,
            seed,
            300,
            SendOptions::default().with_ttl(ms(60)).with_out_of_order(true),
        );
        sim.run_until(ms(10_000), |sim| {
            sim.caller.sent_at.len() == 300 && sim.caller.conn().unacknowledged_bytes() == 0
        });
        let mut played = sim.played();
        played.sort();
        assert!(
            played.is_sorted_by(|a, b| a < b) && (20..300).contains(&played.len()),
            "seed {seed}"
        );
        assert_eq!(sim.listener.received, played.len() * (3 * PAYLOAD - 1));
    }
}

#[test]
fn a_message_too_large_for_the_peer_is_refused_at_either_end() {
    let mut sim = Sim::connected_with(clean(), 0, Config::message().with_flow_window(32).unwrap());
    let now = sim.now;
    let error = sim.caller.conn_mut().send_message(now, &[0; 32 * PAYLOAD], SendOptions::default());
    assert_eq!(error, Err(TransferError::Size { len: 32 * PAYLOAD, limit: 31 * PAYLOAD }));

    for index in 0..32 {
        let (data_header, seq) = (
            DataHeader { first: index == 0, last: false, ..DataHeader::solo(0, 0) },
            SeqSpace::new(Sim::INITIAL_SEQ).seq(index),
        );
        sim.listener
            .inject(now, |header, buf| data_header.encode(header.destination, seq, false, buf));
    }
    assert_eq!(sim.listener.reasons(), Some((CloseReason::OVERFLOW, None)));
}

#[test]
fn a_close_leaves_the_reader_time_for_the_last_message() {
    let mut sim = sending(clean(), 0, 1, SendOptions::default());
    sim.run_for(ms(0));
    sim.caller_closes(CloseNotice::plain());
    sim.listener_hears();
    assert!(sim.caller.shutdowns()[0].0 >= sim.listener.played[0].1 + ms(100));
}

#[test]
fn a_peer_that_would_stall_is_sent_no_drop_request() {
    let mut sim = Sim::answered_by(Config::message(), |response| {
        response.extensions.hs.as_mut().unwrap().srt_version = 0x01_05_01;
    });
    sim.caller.source =
        Some(Source { options: SendOptions::default().with_ttl(ms(5)), ..Source::new(3, ms(1)) });
    sim.caller.drop_if(is_original_in(1..2));
    sim.run_for(ms(500));
    assert_eq!(sim.played(), [0, 1, 2]);
}

#[test]
fn acknowledged_messages_are_complete_without_that_wait() {
    let mut sim = sending(clean(), 0, 1, SendOptions::default());
    sim.run_for(ms(50));
    sim.caller_aborts(CloseNotice::plain());
    assert_eq!(sim.listener_hears(), Some(CloseReason::API));
    assert!(!sim.caller.conn().is_cut_short());
}
