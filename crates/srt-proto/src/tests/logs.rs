use super::{key_logs::logged, redial};
use crate::{
    CloseNotice, Config, GroupKind,
    sim::{Source, ms},
};

#[test]
fn losses_drops_links_and_the_close_are_logged_without_secrets_or_raw_text() {
    let log = logged(|| {
        let config = Config::live().with_passphrase("open sesame").unwrap();
        let (mut sim, _) = redial::connected(GroupKind::Broadcast, config);
        let mut first = None;
        sim.caller.drop_if(move |packet| match packet {
            crate::packet::Packet::Data(data) => *first.get_or_insert(data.seq) == data.seq,
            _ => false,
        });
        sim.caller.source = Some(Source::new(10, ms(1)));
        sim.run_for(ms(500));
        sim.caller_closes(CloseNotice::plain().with_message("bye\x1b[2J"));
        sim.listener_hears();
    });
    for text in [
        "link changed",
        "loss reported",
        "peer reported loss",
        "dropped as too late",
        "closed",
        "bye",
    ] {
        assert!(log.contains(text), "no {text:?} in {log}");
    }
    assert!(!log.contains("sesame") && !log.contains('\x1b'), "{log}");
}
