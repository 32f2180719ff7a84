use super::Input;
use crate::{
    Cipher, Config, Connection, GroupKind, Sealing,
    packet::HEADER_LEN,
    sim::{Node, Path, Sim, ms},
};

fn settings(input: &mut Input<'_>) -> Config {
    let choice = input.byte();
    let has = |bit: u8| choice >> bit & 1 == 1;
    let mut config = if has(0) { Config::stream() } else { Config::live() };
    if has(1) {
        config = config.with_passphrase("a shared secret").unwrap();
    }
    if has(2) {
        config = config.with_cipher(Cipher::Gcm);
    }
    if has(3) {
        config = config.with_stream_id("#!::r=camera").unwrap();
    }
    let optional = if has(4) {
        config.clone().with_packet_filter("fec,cols:4,rows:2")
    } else {
        config.clone().with_groups(true)
    };
    (optional.unwrap_or(config).with_enforced_encryption(has(5)))
        .with_sealing(if has(6) { Sealing::Off } else { Sealing::Preferred })
        .with_connect_timeout(ms(600))
        .unwrap()
}

/// In every role, handshakes and their key material are altered on the way. Each end then connects
/// or fails, and what connects can carry data and ends.
pub fn handshake(input: &[u8]) {
    let input = &mut Input(input);
    let mut sim = Sim::new(Path::with_rtt(ms(2)), 0);
    let ours = settings(input);
    let theirs = if input.byte() < 192 { ours.clone() } else { settings(input) };
    sim.verdict = Ok(theirs.clone());
    match input.byte() % 3 {
        0 => sim.meet(ours, theirs),
        1 if ours.live.accepts_groups => {
            sim.call_as_group(input.pick(&[GroupKind::Broadcast, GroupKind::Backup]), ours);
            sim.call_link(0, 0);
            sim.call_link(0, 1);
        }
        _ => sim.call(ours),
    }
    for node in [&mut sim.caller, &mut sim.listener] {
        (node.to_write, node.checks_content) = (3000, false);
    }

    // The wires lose everything meanwhile, so that the altered packets arrive in their place.
    for _ in 0..6 {
        sim.set_path(Path { loss: 1.0, ..Path::default() });
        sim.step();
        sim.set_path(Path::with_rtt(ms(2)));
        let now = sim.now;
        for node in [&mut sim.caller, &mut sim.listener] {
            for (_, mut datagram) in std::mem::take(&mut node.control_log) {
                for _ in 0..input.byte() % 4 * u8::from(datagram.len() > HEADER_LEN + 4) {
                    input.mangle(&mut datagram);
                }
                node.wire.send(now, &datagram);
            }
        }
        sim.now += ms(1);
    }

    sim.run_for(ms(20));
    sim.set_path(Path { loss: 1.0, ..Path::default() });
    let is_over = |node: &Node| node.connection.iter().chain(&node.links).all(|it| it.is_drained());
    // An altered ACK can claim a long round trip, which extends the idle timeout to at most a minute.
    let limit = |node: &Node| {
        let is_far = |it: &Connection| it.stats().rtt > Some(ms(200));
        if node.connection.iter().chain(&node.links).any(is_far) { ms(65_000) } else { ms(15_000) }
    };
    let limit = limit(&sim.caller).max(limit(&sim.listener));
    assert!(sim.run(limit, |sim| is_over(&sim.caller) && is_over(&sim.listener)));
}
