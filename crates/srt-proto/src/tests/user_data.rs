use crate::{
    Config, TransferError,
    sim::{PAYLOAD, Path, Sim, ms},
};

#[test]
fn every_length_crosses_both_ways_at_once_while_data_is_backed_up() {
    let mut sim = Sim::connected_with(
        Path::with_rtt(ms(20)),
        0,
        Config::stream().with_max_bandwidth(100_000).unwrap(),
    );
    (sim.caller.to_write, sim.listener.to_write) = (usize::MAX, usize::MAX);
    for len in 1..=PAYLOAD {
        let data: Vec<u8> = (0..len).map(|at| (at * 7 + len) as u8).collect();
        for node in [&mut sim.caller, &mut sim.listener] {
            node.conn_mut().send_user_data(len as u32, &data).unwrap();
        }
        sim.run_for(ms(10));
        // The caller's clock began 40 ms before the first of them, and the listener's 10 ms.
        for (node, began) in [(&mut sim.listener, 40), (&mut sim.caller, 10)] {
            let received = node.conn_mut().receive_user_data().unwrap();
            assert_eq!((received.kind as usize, &received.data), (len, &data));
            assert_eq!(received.timestamp as usize, (began + 10 * (len - 1)) * 1000);
            assert!(node.stats().send_buffer_bytes > 200_000, "two seconds of data are waiting");
        }
    }
}

#[test]
fn too_much_is_an_error_that_gives_the_limit() {
    let error = Sim::connected().caller.conn_mut().send_user_data(0, &[0; PAYLOAD + 1]);
    assert_eq!(error, Err(TransferError::Size { len: PAYLOAD + 1, limit: PAYLOAD }));
}

#[test]
fn a_reader_that_ignores_it_loses_the_oldest_and_holds_nothing_up() {
    let mut sim = Sim::connected();
    sim.caller.to_write = 1_000_000;
    for kind in 0..100 {
        sim.caller.conn_mut().send_user_data(kind, b"x").unwrap();
        sim.run_for(ms(10));
    }
    assert_eq!((sim.listener.received, sim.listener.stats().user_data_dropped), (1_000_000, 36));
    assert_eq!(sim.listener.conn_mut().receive_user_data().unwrap().kind, 36);
}

#[test]
fn it_is_refused_for_a_peer_that_it_could_crash() {
    let mut sim = Sim::answered_by(Config::stream(), |response| {
        response.extensions.hs.as_mut().unwrap().srt_version = 0x01_03_01;
    });
    assert!(matches!(
        sim.caller.conn_mut().send_user_data(0, b"x"),
        Err(TransferError::Unsupported(_))
    ));
}
