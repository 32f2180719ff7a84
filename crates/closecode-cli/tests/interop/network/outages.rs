//! A send that fails is a lost packet, and ends nothing.

use std::{thread::sleep, time::Duration};

use closecode_tests::netns::{Host, isolated};

use super::{
    clock,
    control::{Tool, compare},
    stream::{Feed, Viewer},
};

const MOMENT: Duration = Duration::from_millis(200);

/// The sender calls the receiver on subnet 1, which sends to the player on subnet 2.
struct Path {
    sender: Host,
    receiver: Host,
    _player: Host,
    _feed: Feed,
    viewer: Viewer,
}

impl Path {
    fn new() -> Self {
        let (sender, receiver, player) = (Host::new(), Host::new(), Host::new());
        receiver.join(&sender, 1);
        receiver.join(&player, 2);
        let (feed, viewer) = (Feed::start(&sender, 5000), Viewer::bind(&player, "0.0.0.0:6000"));
        Self { sender, receiver, _player: player, _feed: feed, viewer }
    }

    fn start(&self, tool: &Tool, reconnects: bool) {
        tool.pipe(&self.receiver, "srt://:9000?mode=listener", "udp://10.0.2.2:6000", reconnects);
        // On a loaded machine, mending the path can take longer than the default.
        tool.pipe(&self.sender, "udp://:5000", "srt://10.0.1.1:9000?conntimeo=30000", reconnects);
    }
}

fn a_call_waits_for(name: &str, fault: fn(&Host), repair: fn(&Host)) {
    compare(name, |tool| {
        let path = Path::new();
        fault(&path.sender);
        path.start(tool, false);
        clock::sleep(Duration::from_secs(1));
        repair(&path.sender);
        tool.reaches(&path.viewer)
    });
}

fn a_stream_outlasts(name: &str, reconnects: bool, fault: fn(&Path)) {
    compare(name, |tool| {
        let path = Path::new();
        path.start(tool, reconnects);
        tool.reaches(&path.viewer) && {
            fault(&path);
            tool.reaches(&path.viewer)
        }
    });
}

fn flap_the_output(path: &Path) {
    path.receiver.ip("link set net2 down");
    sleep(MOMENT);
    path.receiver.bring_up(2, 1);
}

fn refuse_sends(host: &Host) {
    host.filter("output", "oifname != lo drop");
}

fn refuse_sends_for_a_moment(host: &Host) {
    refuse_sends(host);
    sleep(MOMENT);
    host.clear_filters();
}

#[test]
fn the_link_comes_up_a_second_after_the_call() {
    let (down, up) =
        (|host: &Host| host.ip("link set net1 down"), |host: &Host| host.bring_up(1, 2));
    isolated(|| a_call_waits_for("a late link", down, up));
}

#[test]
fn a_firewall_opens_a_second_after_the_call() {
    isolated(|| a_call_waits_for("a late firewall rule", refuse_sends, Host::clear_filters));
}

#[test]
fn a_udp_output_flaps() {
    isolated(|| a_stream_outlasts("a flap", false, flap_the_output));
}

#[test]
fn a_udp_output_flaps_with_reconnect() {
    isolated(|| a_stream_outlasts("a flap", true, flap_the_output));
}

#[test]
fn a_firewall_refuses_the_senders_packets_for_a_moment() {
    isolated(|| a_stream_outlasts("data", false, |path| refuse_sends_for_a_moment(&path.sender)));
}

#[test]
fn a_firewall_refuses_the_receivers_packets_for_a_moment() {
    let fault = |path: &Path| refuse_sends_for_a_moment(&path.receiver);
    isolated(|| a_stream_outlasts("ACKs and output", false, fault));
}
