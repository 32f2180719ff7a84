//! A group's second link, whose interface comes and goes. srt-live-transmit has no groups, so there
//! is no control.

use closecode_tests::netns::{Host, isolated};

use super::{
    clock,
    program::{Program, TIME_LIMIT, closecode},
    stream::{Feed, Viewer},
};

fn pipe(host: &Host, arguments: &str) -> Program {
    Program::start(host.command(closecode()).args(["pipe", "--json"]).args(arguments.split(' ')))
}

/// The interface is missing at the start, and is then made anew `times`, as a modem's is.
fn second_link_carries(local_end: &str, times: usize) {
    let (sender, receiver) = (Host::new(), Host::new());
    receiver.join(&sender, 1);
    let (_feed, viewer) = (Feed::start(&sender, 5000), Viewer::bind(&receiver, "0.0.0.0:6000"));
    let listener = pipe(&receiver, "srt://:9000?groupconnect=1 udp://127.0.0.1:6000");
    assert!(clock::within(TIME_LIMIT, || !listener.events("listening").is_empty()));
    let links = "srt://10.0.1.1:9000?grouptype=broadcast --to-link srt://10.0.2.1:9000";
    let caller = pipe(&sender, &format!("udp://:5000 {links}?{local_end}"));
    assert!(viewer.flows(TIME_LIMIT), "the first link carries nothing");

    let becomes = |state: &str| {
        clock::within(TIME_LIMIT, || {
            let latest = caller.events("link").into_iter().rfind(|link| link["link"] == 1);
            latest.is_some_and(|link| link["state"] == state)
        })
    };
    for time in 1..=times {
        receiver.join(&sender, 2);
        assert!(becomes("active"), "the second link stays down on interface {time}");
        if time < times {
            sender.ip("link delete net2");
            assert!(becomes("down"), "the second link outlives its interface");
        }
    }
    sender.ip("link delete net1");
    assert!(viewer.flows(TIME_LIMIT), "the second link carries nothing");
}

#[test]
fn a_links_address_appears_after_the_start() {
    isolated(|| second_link_carries("adapter=10.0.2.2", 1));
}

#[test]
fn a_links_interface_appears_after_the_start_and_is_made_anew() {
    isolated(|| second_link_carries("bindtodevice=net2", 2));
}
