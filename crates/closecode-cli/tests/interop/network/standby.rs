//! A second encoder that waits for the first one's place.

use std::time::Duration;

use closecode_tests::netns::{Host, isolated};
use rustix::process::Signal;

use super::{
    clock,
    control::compare,
    stream::{Feed, Viewer},
};

/// By then a pause that doubles from 1 s has just become 8 s.
const REFUSED_FOR: Duration = Duration::from_millis(7500);
const TAKEOVER: Duration = Duration::from_secs(2);

#[test]
fn a_standby_that_has_long_been_refused_takes_over_within_two_seconds() {
    isolated(|| {
        compare("a takeover", |tool| {
            let (receiver, main, standby) = (Host::new(), Host::new(), Host::new());
            receiver.join(&main, 1);
            receiver.join(&standby, 2);
            let _feeds = [(&main, 1), (&standby, 2)]
                .map(|(host, feed)| Feed::through(host.udp("127.0.0.1:0"), "127.0.0.1:5000", feed));
            let viewer = Viewer::bind(&receiver, "0.0.0.0:6000");
            tool.pipe(&receiver, "srt://:9000?mode=listener", "udp://127.0.0.1:6000", true);
            let mut encoder = tool.spawn(&main, "udp://:5000", "srt://10.0.1.1:9000", true);
            if !tool.reaches(&viewer) {
                return false;
            }
            tool.pipe(&standby, "udp://:5000", "srt://10.0.2.1:9000", true);
            clock::sleep(REFUSED_FOR);

            let stopped = clock::now();
            encoder.end(Signal::TERM);
            let ended = clock::now();
            let first = viewer.run(stopped, tool.time_limit(), |arrival| arrival.feed == 2);
            let took = first.map(|first| first.arrived.saturating_sub(ended));
            println!("{}: the takeover took {took:.2?}", tool.name());
            took.is_some_and(|took| took < TAKEOVER)
        });
    });
}
