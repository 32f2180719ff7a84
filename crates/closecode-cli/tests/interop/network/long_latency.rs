//! More packets in flight than libsrt's default buffers hold.

use std::time::Duration;

use closecode_tests::netns::{Host, isolated};

use super::{
    clock,
    control::compare,
    stream::{PACKET_SIZE, Port, Viewer, packet},
};

const LATENCY: Duration = Duration::from_secs(8);
const PACKETS_PER_SECOND: u64 = 30_000_000 / (8 * PACKET_SIZE as u64);
/// More than two buffers of 8192 packets and the kernel's input queue hold together.
const PACKETS: u64 = 9 * PACKETS_PER_SECOND;
const BURST: u64 = 20;
/// With a burst on top, this fits the least input queue that Linux grants.
const BACKLOG: u64 = 100_000;
/// A pipe that leaves its input unread for longer is blocked, and not just short of processor time.
const READ_WITHIN: Duration = Duration::from_millis(500);

/// Keeps the rate, but for waiting on a pipe that the machine's load holds up.
fn send_stream(host: &Host) {
    let socket = host.udp("127.0.0.1:0");
    let is_read = || Port::find(host, 5000).is_none_or(|port| port.queued_bytes < BACKLOG);
    let period = Duration::from_secs(BURST) / PACKETS_PER_SECOND as u32;
    let (mut due, mut is_blocked) = (clock::now(), false);
    for number in 0..PACKETS {
        if number % BURST == 0 {
            due += period;
            clock::sleep_until(due);
            if !is_read() && !is_blocked {
                is_blocked = !clock::within(READ_WITHIN, is_read);
                due = clock::now();
            }
            is_blocked &= !is_read();
        }
        socket.send_to(&packet(0, number), "127.0.0.1:5000").unwrap();
    }
}

#[test]
fn thirty_megabits_with_a_latency_of_eight_seconds_lose_nothing() {
    isolated(|| {
        compare("default buffers", |tool| {
            let (sender, receiver) = (Host::new(), Host::new());
            receiver.join(&sender, 1);
            let viewer = Viewer::bind(&receiver, "0.0.0.0:6000");
            let latency = format!("latency={}", LATENCY.as_millis());
            let listen = format!("srt://:9000?mode=listener&{latency}");
            tool.pipe(&receiver, &listen, "udp://127.0.0.1:6000", false);
            let call = format!("srt://10.0.1.1:9000?{latency}");
            let pipe = tool.spawn(&sender, "udp://:5000", &call, false);
            if tool.is_control {
                clock::sleep(tool.time_limit());
            } else {
                assert!(clock::within(tool.time_limit(), || !pipe.events("connected").is_empty()));
            }

            send_stream(&sender);
            // What the viewer's own socket drops has come through.
            let arrived =
                || viewer.arrivals().len() as u64 + Port::find(&receiver, 6000).unwrap().drops;
            clock::within(LATENCY + tool.time_limit(), || arrived() >= PACKETS);
            println!("{}: {} of {PACKETS} packets arrived", tool.name(), arrived());
            arrived() == PACKETS && viewer.arrivals().is_sorted_by(|a, b| a.number < b.number)
        });
    });
}
