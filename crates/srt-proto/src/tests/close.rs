use super::transfer::data_index;
use crate::{
    CloseNotice, CloseReason, Config, TransferError,
    packet::{Packet, Shutdown},
    sim::{PAYLOAD, Path, Sim, ms},
};

const PEER: CloseReason = CloseReason::PEER;

fn is_shutdown(packet: &Packet<'_>) -> bool {
    matches!(packet, Packet::Shutdown(_))
}

impl Sim {
    pub(super) fn caller_closes(&mut self, notice: CloseNotice) {
        let now = self.now;
        self.caller.conn_mut().close(now, notice);
    }

    pub(super) fn caller_aborts(&mut self, notice: CloseNotice) {
        let now = self.now;
        self.caller.conn_mut().abort(now, notice);
    }

    /// What the listener's record says of the peer, once it has one.
    #[track_caller]
    pub(super) fn listener_hears(&mut self) -> Option<CloseReason> {
        self.run_until(ms(6000), |sim| sim.listener.reasons().is_some());
        self.listener.reasons().unwrap().1
    }
}

#[test]
fn both_records_name_the_closer_and_the_reason() {
    let user = CloseReason::new;
    let cases = [
        (CloseNotice::plain(), CloseReason::API, CloseReason::API, true),
        (CloseNotice::unstated(), CloseReason::API, CloseReason::FALLBACK, true),
        (CloseNotice::user(99), CloseReason::API, CloseReason::API, true),
        (CloseNotice::user(100), user(100), user(100), false),
        (CloseNotice::user(u32::MAX), user(u32::MAX), user(u32::MAX), false),
        (
            CloseNotice::engine(CloseReason::FALLBACK),
            CloseReason::FALLBACK,
            CloseReason::FALLBACK,
            false,
        ),
    ];
    for (notice, agent, heard, is_end_of_file) in cases {
        let mut sim = Sim::connected();
        let closed_at = sim.now;
        sim.caller_closes(notice);
        sim.run_for(ms(5000));
        assert_eq!(sim.caller.reasons(), Some((agent, None)));
        assert_eq!(sim.listener.reasons(), Some((PEER, Some(heard))));
        assert_eq!(sim.caller.conn().close_record().unwrap().time, closed_at);
        assert_eq!(sim.listener.conn().close_record().unwrap().time, closed_at + ms(10));
        assert_eq!(sim.listener.read_end.unwrap().is_ok(), is_end_of_file);
        assert!(sim.caller.read_end.unwrap().is_err(), "our own close is no end-of-file");
    }
}

#[test]
fn a_message_is_cut_to_whole_characters() {
    let mut sim = Sim::connected();
    sim.caller_closes(CloseNotice::user(100).with_message(&"€".repeat(100)));
    sim.listener_hears();
    assert_eq!(sim.listener.conn().close_record().unwrap().message, Some("€".repeat(85)));
}

#[test]
fn the_first_cause_stands() {
    let mut sim = Sim::connected();
    let now = sim.now;
    sim.caller_closes(CloseNotice::user(100));
    sim.caller_aborts(CloseNotice::user(101));
    sim.listener.conn_mut().close(now, CloseNotice::user(102));
    sim.run_for(ms(60_000));
    assert_eq!(sim.caller.reasons(), Some((CloseReason::new(100), None)));
    assert_eq!(sim.listener.reasons(), Some((CloseReason::new(102), None)));
    assert!(sim.caller.shutdowns().iter().all(|&(_, code)| code == 100 || code == 2));
}

#[test]
fn an_answer_ends_the_repeats_and_is_not_answered() {
    let mut sim = Sim::connected_with(Path::with_rtt(ms(2)), 0, Config::stream());
    sim.caller_closes(CloseNotice::plain());
    assert_eq!(sim.run_until(ms(100), |sim| sim.caller.conn().is_settled()), ms(2));
    sim.run_for(ms(10_000));
    let codes =
        |shutdowns: Vec<_>| shutdowns.into_iter().map(|(_, code)| code).collect::<Vec<u32>>();
    assert_eq!(
        (codes(sim.caller.shutdowns()), codes(sim.listener.shutdowns())),
        (vec![7], vec![2])
    );
    for node in [&sim.caller, &sim.listener] {
        assert!(node.conn().is_drained() && node.conn().poll_timeout().is_none());
    }
}

#[test]
fn an_unanswered_shutdown_is_repeated_for_three_seconds_but_the_wait_is_short() {
    let mut sim = Sim::connected();
    sim.listener.drop_if(is_shutdown);
    sim.caller_closes(CloseNotice::plain());
    assert!(sim.run_until(ms(200), |sim| sim.caller.conn().is_settled()) >= ms(150));
    sim.run_until(ms(2900), |sim| sim.caller.conn().is_drained());
    assert_eq!(sim.caller.shutdowns().len(), 11);
    assert_eq!(sim.listener.shutdowns().len(), 11, "each repeat is answered");
}

#[test]
fn traffic_from_a_peer_that_has_not_heard_draws_a_shutdown_every_10_ms_at_most() {
    let mut sim = Sim::connected();
    sim.caller.drop_if(is_shutdown);
    sim.caller_closes(CloseNotice::plain());
    sim.run_for(ms(1100));
    sim.caller.control_log.clear();
    for _ in 0..100 {
        let now = sim.now;
        sim.caller.inject(now, crate::packet::encode_keepalive);
        sim.run_for(ms(1));
    }
    let sent = sim.caller.shutdowns();
    assert_eq!(sent.len(), 11);
    assert!(sent.windows(2).all(|pair| pair[1].0 - pair[0].0 >= ms(10)));
}

#[test]
fn the_reason_gets_through_heavy_loss() {
    let arrives = |&seed: &u64| {
        let path = Path { loss: 0.3, ..Path::with_rtt(ms(40)) };
        let mut sim = Sim::connected_with(path, seed, Config::stream());
        sim.caller_closes(CloseNotice::user(4103));
        let is_in_time = sim.run(ms(3000), |sim| sim.listener.reasons().is_some());
        let heard = sim.listener_hears();
        assert!(heard.is_none_or(|it| it == CloseReason::new(4103)), "seed {seed}: {heard:?}");
        is_in_time && heard.is_some()
    };
    let arrived = (0..10_000).filter(arrives).count();
    assert!(arrived >= 9990, "{arrived} of 10,000");
}

#[test]
fn without_any_shutdown_the_idle_timeout_comes_on_time() {
    let mut sim = Sim::connected();
    sim.caller.drop_if(|_| true);
    sim.caller_closes(CloseNotice::plain());
    let took = sim.run_until(ms(6000), |sim| sim.listener.reasons().is_some());
    assert!((ms(4990)..ms(4995)).contains(&took), "{took:?} after the handshake's last 10 ms");
    assert_eq!(sim.listener.reasons(), Some((CloseReason::PEERIDLE, None)));
    assert!(sim.listener.conn().close_record().unwrap().is_timeout());
    assert!(sim.listener.read_end.as_ref().unwrap().is_err() && sim.listener.conn().is_drained());
    assert_eq!(sim.listener.shutdowns(), []);
}

#[test]
fn a_graceful_close_delivers_first_even_when_both_ends_close() {
    for seed in 0..20 {
        let mut sim = Sim::connected_with(
            Path { loss: 0.1, ..Path::with_rtt(ms(20)) },
            seed,
            Config::stream(),
        );
        sim.caller.to_write = 400_000;
        sim.run_for(ms(0));
        sim.caller_closes(CloseNotice::plain());
        assert_eq!(sim.listener_hears(), Some(CloseReason::API));
        assert_eq!((sim.listener.received, sim.listener.read_end), (400_000, Some(Ok(()))));
        assert_eq!(sim.caller.connection.unwrap().unacknowledged_bytes(), 0);
    }

    let mut sim = Sim::connected_with(
        Path::with_rtt(ms(20)),
        0,
        Config::stream().with_receive_buffer(50_000).unwrap(),
    );
    (sim.caller.to_write, sim.listener.to_write) = (400_000, 400_000);
    sim.run_for(ms(0));
    let now = sim.now;
    sim.caller_closes(CloseNotice::plain());
    sim.listener.conn_mut().close(now, CloseNotice::plain());
    sim.run_until(ms(1000), |sim| {
        sim.caller.conn().is_drained() && sim.listener.conn().is_drained()
    });
}

#[test]
fn a_reader_that_closes_at_once_acknowledges_what_it_read() {
    let mut sim = Sim::connected();
    for _ in 0..2 {
        sim.listener.to_write = 100;
        sim.run_for(ms(1));
    }
    sim.run_until(ms(100), |sim| sim.caller.received == 200);
    sim.caller_closes(CloseNotice::plain());
    sim.listener_hears();
    assert_eq!(sim.listener.conn().unacknowledged_bytes(), 0);
}

#[test]
fn an_abort_with_data_outstanding_never_looks_complete() {
    for (notice, heard) in [
        (CloseNotice::plain(), CloseReason::INTERNAL),
        (CloseNotice::unstated(), CloseReason::INTERNAL),
        (CloseNotice::user(100), CloseReason::new(100)),
    ] {
        let mut sim = Sim::connected();
        sim.caller.to_write = 400_000;
        sim.run_for(ms(5));
        sim.caller_aborts(notice);
        assert_eq!(sim.listener_hears(), Some(heard));
        assert!(sim.listener.received > 0 && sim.caller.conn().unacknowledged_bytes() > 0);
        assert!(matches!(sim.listener.read_end, Some(Err(TransferError::Closed(_)))));
    }
}

#[test]
fn lingering_ends_at_its_deadline_or_when_the_link_is_cut() {
    let config =
        Config::stream().with_receive_buffer(50_000).unwrap().with_linger(ms(20_000)).unwrap();
    for (loss, limit, heard) in [(0.0, 20_000, Some(CloseReason::INTERNAL)), (1.0, 5000, None)] {
        let mut sim =
            Sim::connected_with(Path { loss, ..Path::with_rtt(ms(20)) }, 0, config.clone());
        sim.listener.reading = false;
        sim.caller.to_write = 400_000;
        sim.run_for(ms(0));
        sim.caller_closes(CloseNotice::plain());
        assert!(sim.run_until(ms(limit + 50), |sim| sim.caller.conn().is_settled()) >= ms(limit));
        assert!(sim.caller.conn().unacknowledged_bytes() >= 350_000);
        assert_eq!(sim.caller.reasons(), Some((CloseReason::API, None)));
        assert_eq!(sim.listener_hears(), heard);
    }
}

#[test]
fn a_stock_close_behind_a_gap_is_an_error_after_the_contiguous_data() {
    let mut sim = Sim::connected();
    sim.caller.drop_if(|packet| data_index(packet) == Some(3));
    sim.caller.to_write = 10 * PAYLOAD;
    sim.run_for(ms(50));
    let now = sim.now;
    sim.listener.inject(now, |header, buf| {
        Shutdown { code: 0, message: &[], end: Default::default() }.encode(header, buf)
    });

    assert_eq!(sim.listener_hears(), Some(CloseReason::FALLBACK));
    assert_eq!(sim.listener.received, 3 * PAYLOAD);
    assert!(matches!(sim.listener.read_end, Some(Err(TransferError::Truncated(_)))));
}
