//! The figures for the buffers, the windows, and packets that come late.

use std::time::Duration;

use crate::{
    Config, SendOptions,
    sim::{PAYLOAD, Path, Sim, Source, ms},
};

fn connected(config: Config) -> Sim {
    Sim::connected_with(Path::with_rtt(ms(20)), 0, config)
}

/// Sends a message, and returns its datagram in place of putting it on the wire.
fn intercept(sim: &mut Sim) -> Vec<u8> {
    sim.run_for(ms(2));
    let (sender, mut buf) = (sim.caller.conn_mut(), Vec::new());
    sender.send_message(sim.now, &[0; 100], SendOptions::default()).unwrap();
    sender.poll_transmit(sim.now, 1, &mut buf).unwrap();
    buf
}

#[test]
fn the_buffers_show_their_span_and_their_room() {
    let mut sim = connected(Config::live());
    sim.listener.reading = false;
    sim.listener.wire.outages.push(sim.now..sim.now + ms(60));
    sim.caller.source = Some(Source::new(5, ms(10)));
    sim.run_for(ms(55));
    let (sent, received) = (sim.caller.stats(), sim.listener.stats());
    assert_eq!((sent.send_buffer_span, sent.send_buffer_room), (ms(40), 8192 * PAYLOAD - 5 * 1316));
    assert_eq!((received.receive_buffer_packets, received.receive_buffer_span), (5, ms(40)));
    assert_eq!((sent.congestion_window, received.receive_buffer_room), (8192, 8192 * PAYLOAD));

    sim.run_for(ms(1000));
    let sent = sim.caller.stats();
    assert_eq!((sent.send_buffer_span, sent.send_buffer_room), (Duration::ZERO, 8192 * PAYLOAD));
}

#[test]
fn unread_data_takes_room_and_the_congestion_window_grows() {
    let mut sim = connected(Config::stream());
    let first_window = sim.caller.stats().congestion_window;
    (sim.listener.reading, sim.caller.to_write) = (false, 2000 * PAYLOAD);
    sim.run_until(ms(2000), |sim| sim.caller.stats().packets_in_flight > 4 * first_window);
    let stats = sim.caller.stats();
    assert!(first_window > 0 && stats.congestion_window > 2 * first_window, "{stats:?}");
    sim.run_for(ms(2000));
    let stats = sim.listener.stats();
    assert_eq!((stats.receive_buffer_packets, stats.receive_buffer_room), (2000, 6192 * PAYLOAD));
}

#[test]
fn the_send_duration_leaves_out_the_pauses() {
    for config in [Config::live(), Config::stream()] {
        let (mut sim, mut busy) = (connected(config), Duration::ZERO);
        sim.listener.reading = false;
        for _ in 0..3 {
            sim.run_for(ms(300));
            let start = sim.now;
            sim.caller.conn_mut().write(start, b"data").unwrap();
            sim.run_until(ms(200), |sim| sim.caller.conn().unacknowledged_bytes() == 0);
            busy += sim.now - start;
        }
        assert!(busy >= ms(60));
        assert_eq!(sim.caller.stats().send_duration, busy);
    }
}

#[test]
fn overtaken_and_belated_packets_are_measured() {
    let mut sim = connected(Config::live());
    sim.listener.reading = false;
    let datagrams = [(); 4].map(|()| intercept(&mut sim));
    let reader = sim.listener.conn_mut();
    for position in [1, 3, 0, 2, 0] {
        reader.handle_datagram(sim.now, &datagrams[position]);
    }
    let stats = reader.stats();
    assert_eq!((stats.reorder_distance, stats.packets_belated, stats.belated_time), (3, 1, ms(0)));

    // Its play time is the way there and the latency after it was sent.
    reader.handle_datagram(sim.now + ms(10 + 120 + 70), &datagrams[3]);
    assert_eq!((reader.stats().packets_belated, reader.stats().belated_time), (2, ms(70)));
}
