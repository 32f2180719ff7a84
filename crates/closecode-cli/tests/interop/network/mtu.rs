//! Paths whose MTU is less than a packet of 1316 bytes needs, or than SRT's default allows for.

use closecode_tests::netns::{Host, isolated};

use super::{
    control::compare,
    stream::{Feed, Viewer},
};

/// The sender is on subnet 1 and the receiver on subnet 2, with these addresses.
const IPV4: [&str; 2] = ["10.0.1.2", "10.0.2.2"];
const IPV6: [&str; 2] = ["[fd00:1::2]", "[fd00:2::2]"];

fn carries_with_a_small_mtu_on(subnet: u8, addresses: [&str; 2]) {
    for (mtu, sender_calls) in [(1280, true), (1280, false), (1420, true)] {
        let role = if sender_calls { "caller" } else { "listener" };
        compare(&format!("MTU {mtu}, from a {role}"), |tool| {
            let (router, sender, receiver) = (Host::router(), Host::new(), Host::new());
            router.serve(&sender, 1);
            router.serve(&receiver, 2);
            router.set_mtu(if subnet == 1 { &sender } else { &receiver }, subnet, mtu);

            let (_feed, viewer) =
                (Feed::start(&sender, 5000), Viewer::bind(&receiver, "0.0.0.0:6000"));
            let address = addresses[usize::from(sender_calls)];
            let call = format!("srt://{address}:9000?conntimeo=30000");
            let listen = format!("srt://{address}:9000?mode=listener");
            let (to, from) = if sender_calls { (&call, &listen) } else { (&listen, &call) };
            tool.pipe(&receiver, from, "udp://127.0.0.1:6000", false);
            tool.pipe(&sender, "udp://:5000", to, false);
            tool.reaches(&viewer)
        });
    }
}

#[test]
fn ipv6_on_the_first_hop() {
    isolated(|| carries_with_a_small_mtu_on(1, IPV6));
}

#[test]
fn ipv6_beyond_a_router() {
    isolated(|| carries_with_a_small_mtu_on(2, IPV6));
}

#[test]
fn ipv4_on_the_first_hop() {
    isolated(|| carries_with_a_small_mtu_on(1, IPV4));
}

#[test]
fn ipv4_beyond_a_router() {
    isolated(|| carries_with_a_small_mtu_on(2, IPV4));
}
