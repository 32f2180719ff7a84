use crate::{
    CloseNotice, CloseReason, Config, ConnectError, RejectCode, TransferError,
    packet::{
        HEADER_LEN, Packet,
        handshake::{Handshake, HandshakeType},
    },
    sim::{Path, Sim, ms},
};

pub(super) fn is_conclusion(packet: &Packet<'_>) -> bool {
    matches!(packet, Packet::Handshake(body) if Handshake::parse(body).unwrap().kind == HandshakeType::Conclusion)
}

pub(super) fn is_handshake(packet: &Packet<'_>) -> bool {
    matches!(packet, Packet::Handshake(_))
}

fn calling(config: Config) -> Sim {
    let mut sim = Sim::new(Path::with_rtt(ms(20)), 0);
    sim.call(config);
    sim
}

#[test]
fn takes_two_round_trips_and_carries_the_stream_id() {
    for id in ["a", "#!::r=live/é,m=publish", &"x".repeat(512)] {
        let mut sim = calling(Config::stream().with_stream_id(id).unwrap());
        let took =
            sim.run_until(ms(100), |sim| sim.caller.conn().handshake_result() == Some(Ok(())));
        assert_eq!(took, ms(40));
        assert_eq!(sim.listener.conn().stream_id(), Some(id));
    }
}

#[test]
fn survives_the_loss_of_each_packet_and_makes_one_connection() {
    for lost in 0..4 {
        let mut sim = calling(Config::stream());
        let node = if lost % 2 == 0 { &mut sim.caller } else { &mut sim.listener };
        node.drop_first(2, if lost < 2 { is_handshake } else { is_conclusion });
        sim.listener.to_write = 5000;
        assert_eq!(sim.handshake(), Ok(()));
        sim.run_until(ms(2000), |sim| sim.caller.received == 5000);
        assert_eq!(sim.callers_seen, 1);
    }
}

#[test]
fn a_lost_response_is_repeated_after_the_listener_has_stopped() {
    let mut sim = calling(Config::stream());
    sim.listener.drop_first(2, is_conclusion);
    sim.run_until(ms(100), |sim| sim.listener.connection.is_some());
    sim.listener.endpoint.set_listening(false);
    assert_eq!(sim.handshake(), Ok(()));
}

#[test]
fn a_close_that_overtakes_the_response_still_arrives_as_a_close() {
    let mut sim = calling(Config::stream());
    sim.listener.drop_first(3, is_conclusion);
    sim.run_until(ms(100), |sim| sim.listener.connection.is_some());
    let now = sim.now;
    sim.listener.conn_mut().close(now, CloseNotice::user(4103));

    assert_eq!(sim.handshake(), Ok(()));
    sim.run_until(ms(1), |sim| sim.caller.reasons().is_some());
    assert_eq!(sim.caller.reasons(), Some((CloseReason::PEER, Some(CloseReason::new(4103)))));
}

#[test]
fn a_rejection_arrives_with_its_exact_code_even_if_lost_at_first() {
    for code in [1, 1403, 2001, 2_147_482_647].map(RejectCode::new) {
        let mut sim = calling(Config::stream());
        sim.verdict = Err(code);
        sim.run_until(ms(100), |sim| sim.listener.control_log.len() == 1);
        sim.listener.drop_first(2, is_handshake);
        assert_eq!(sim.handshake(), Err(ConnectError::Rejected(code)));
        assert_eq!(sim.callers_seen, 1);
        assert!(sim.caller.conn().is_drained());
    }
    assert_eq!(RejectCode::new(2_147_482_648), RejectCode::FALLBACK);
}

#[test]
fn a_rejection_without_a_reason_travels_as_fallback_each_time() {
    for lost in [0, 2] {
        let mut sim = calling(Config::stream());
        sim.verdict = Err(RejectCode::UNKNOWN);
        sim.run_until(ms(100), |sim| sim.listener.control_log.len() == 1);
        sim.listener.drop_first(lost, is_handshake);
        assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::FALLBACK)));
    }
}

#[test]
fn an_induction_response_without_the_magic_is_rogue() {
    let mut sim = calling(Config::stream());
    sim.run_until(ms(100), |sim| sim.listener.control_log.len() == 1);
    let mut response = Handshake::parse(&sim.listener.control_log[0].1[HEADER_LEN..]).unwrap();
    response.extension_field ^= 1;
    let (now, ip) = (sim.now, sim.caller.address.ip());
    sim.caller.inject(now, |header, buf| response.encode(header, ip, buf));
    assert_eq!(sim.handshake(), Err(ConnectError::Incompatible(RejectCode::ROGUE)));
    sim.run_for(ms(100));
    assert_eq!(sim.callers_seen, 0);
}

#[test]
fn a_silent_listener_times_the_caller_out() {
    let mut sim = calling(Config::stream());
    sim.listener.endpoint.set_listening(false);
    let began = sim.now;
    assert_eq!(sim.handshake(), Err(ConnectError::TimedOut));
    assert!((ms(3000)..ms(3005)).contains(&(sim.now - began)));
    assert_eq!(sim.caller.control_log.len(), 12);
    assert_eq!(sim.caller.read_end, Some(Err(TransferError::NotConnected(ConnectError::TimedOut))));
    assert_eq!(sim.caller.conn().poll_timeout(), None);
}

#[test]
fn a_listener_that_stops_half_way_says_so() {
    let mut sim = calling(Config::stream());
    sim.run_for(ms(15));
    sim.listener.endpoint.set_listening(false);
    assert_eq!(sim.handshake(), Err(ConnectError::Rejected(RejectCode::DOWN)));
}

#[test]
fn a_caller_that_refuses_the_response_tells_the_listener() {
    let mut sim =
        Sim::answered_by(Config::stream(), |response| response.extensions.congestion = None);
    assert_eq!(sim.handshake(), Err(ConnectError::Incompatible(RejectCode::CONGESTION)));
    sim.run_until(ms(100), |sim| sim.caller.conn().is_drained());
    assert_eq!(sim.listener.reasons(), Some((CloseReason::PEER, Some(CloseReason::LATE))));
}

#[test]
fn the_smaller_mss_wins_and_ipv6_leaves_room_for_its_header() {
    for (address, payload) in [("127.0.0.1:5000", 1000 - 44), ("[::1]:5000", 1000 - 64)] {
        let mut sim = calling(Config::stream().with_mss(1000).unwrap());
        sim.caller.address = address.parse().unwrap();
        sim.listener.to_write = 10 * payload;
        sim.listener.drop_if(move |packet| match packet {
            Packet::Data(data) => data.payload.len() != payload,
            _ => false,
        });
        sim.run_until(ms(200), |sim| sim.caller.received == 10 * payload);
        assert_eq!(sim.listener.conn().stats().packets_retransmitted, 0);
    }
}
