use std::{
    fmt::{Debug, Write},
    sync::{Arc, Mutex},
};

use tracing::{
    Dispatch, Event, Metadata, Subscriber, field::Field, span, subscriber::NoSubscriber,
};

use super::redial;
use crate::{
    CloseNotice, Config, GroupKind,
    sim::{Source, ms},
};

/// Writes each event's fields on a line.
struct Recorder(Arc<Mutex<String>>);

impl Subscriber for Recorder {
    fn event(&self, event: &Event<'_>) {
        let mut log = self.0.lock().unwrap();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(log, "{field}={value:?} ").unwrap()
        });
        log.push('\n');
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn losses_drops_links_and_the_close_are_logged_without_secrets_or_raw_text() {
    let log = Arc::<Mutex<String>>::default();
    // With only one subscriber, tracing lets other tests' threads turn a call site off for all.
    let _second = Dispatch::new(NoSubscriber::new());
    tracing::subscriber::with_default(Recorder(log.clone()), || {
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
    let log = log.lock().unwrap();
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
