//! Hosts with several addresses, multicast and broadcast.

use closecode_tests::netns::{Host, isolated};

use super::{
    control::compare,
    stream::{Feed, Viewer},
};

const GROUP: &str = "239.1.1.1:5000";

fn has_only(viewer: &Viewer, feed: u64) -> bool {
    viewer.arrivals().iter().all(|arrival| arrival.feed == feed)
}

#[test]
fn a_wildcard_listener_with_iptos_answers_from_the_address_that_was_called() {
    isolated(|| {
        for (wildcard, second, unmarked) in
            [("0.0.0.0", "10.0.1.99", "ip dscp != ef"), ("[::]", "[fd00:1::99]", "ip6 dscp != ef")]
        {
            compare(&format!("a call to {second}"), |tool| {
                let (listener, caller) = (Host::new(), Host::new());
                listener.join(&caller, 1);
                listener.ip("address add 10.0.1.99/24 dev net1");
                // The kernel does not choose a deprecated address by itself.
                listener.ip("address add fd00:1::99/64 dev net1 nodad preferred_lft 0");
                caller.filter("input", &format!("udp sport 9000 {unmarked} drop"));

                let (_feed, viewer) =
                    (Feed::start(&listener, 5000), Viewer::bind(&caller, "0.0.0.0:6000"));
                let listen = format!("srt://{wildcard}:9000?mode=listener&iptos=184");
                tool.pipe(&listener, "udp://:5000", &listen, false);
                let call = format!("srt://{second}:9000?conntimeo=30000");
                tool.pipe(&caller, &call, "udp://127.0.0.1:6000", false);
                tool.reaches(&viewer)
            });
        }
    });
}

#[test]
fn pipes_that_join_one_group_on_different_adapters_get_only_their_own_packets() {
    isolated(|| {
        compare("two adapters", |tool| {
            let receiver = Host::new();
            let networks = [1, 2].map(|subnet| {
                let sender = Host::new();
                receiver.serve(&sender, subnet);
                let feed = Feed::through(sender.udp("0.0.0.0:0"), GROUP, subnet.into());
                let output = format!("127.0.0.1:600{subnet}");
                let viewer = Viewer::bind(&receiver, &output);
                let from = format!("udp://{GROUP}?adapter=10.0.{subnet}.1");
                tool.pipe(&receiver, &from, &format!("udp://{output}"), false);
                (feed, sender, viewer)
            });
            let [(.., first), (.., second)] = &networks;
            // The first is looked at again once both have joined.
            [first, second, first].into_iter().all(|viewer| tool.reaches(viewer))
                && has_only(first, 1)
                && has_only(second, 2)
        });
    });
}

#[test]
fn a_group_is_joined_again_on_an_interface_that_is_made_anew() {
    isolated(|| {
        compare("a new interface", |tool| {
            let (sender, receiver) = (Host::new(), Host::new());
            receiver.serve(&sender, 1);
            let _feed = Feed::through(sender.udp("0.0.0.0:0"), GROUP, 1);
            let viewer = Viewer::bind(&receiver, "127.0.0.1:6000");
            let from = format!("udp://{GROUP}?adapter=10.0.1.1");
            tool.pipe(&receiver, &from, "udp://127.0.0.1:6000", false);
            if !tool.reaches(&viewer) {
                return false;
            }
            receiver.ip("link delete net1");
            receiver.serve(&sender, 1);
            tool.reaches(&viewer)
        });
    });
}

#[test]
fn a_source_before_the_group_keeps_other_senders_out() {
    isolated(|| {
        compare("SOURCE@GROUP", |tool| {
            let (sender, receiver) = (Host::new(), Host::new());
            sender.serve(&receiver, 1);
            sender.ip("address add 10.0.1.99/24 dev net1");
            let _feeds = [1, 99]
                .map(|last| Feed::through(sender.udp(&format!("10.0.1.{last}:0")), GROUP, last));
            let viewer = Viewer::bind(&receiver, "0.0.0.0:6000");
            let from = match tool.is_control {
                true => format!("udp://{GROUP}?source=10.0.1.99"),
                false => format!("udp://10.0.1.99@{GROUP}"),
            };
            tool.pipe(&receiver, &from, "udp://127.0.0.1:6000", false);
            tool.reaches(&viewer) && has_only(&viewer, 99)
        });
    });
}

#[test]
fn a_broadcast_address_serves_as_to_and_from() {
    isolated(|| {
        for address in ["udp://10.0.1.255:7000", "udp://255.255.255.255:7000"] {
            compare(address, |tool| {
                let (sender, receiver) = (Host::new(), Host::new());
                receiver.serve(&sender, 1);
                let (_feed, viewer) =
                    (Feed::start(&sender, 5000), Viewer::bind(&receiver, "0.0.0.0:6000"));
                tool.pipe(&receiver, address, "udp://127.0.0.1:6000", false);
                tool.pipe(&sender, "udp://:5000", address, false);
                tool.reaches(&viewer)
            });
        }
    });
}
