//! What the handshake and key refresh log, and what they must not.

use std::{
    fmt::{Debug, Write},
    sync::{Arc, Mutex},
};

use tracing::{Dispatch, Event, Metadata, Subscriber, field::Field, span};

use super::encryption::{meeting, secret};
use crate::{Config, sim::ms};

/// Writes the fields of every event.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl Subscriber for Log {
    fn event(&self, event: &Event<'_>) {
        let mut text = self.0.lock().unwrap();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(text, "{field}={value:?} ").unwrap()
        });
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

pub(super) fn logged(work: impl FnOnce()) -> String {
    // With a single subscriber, tracing lets another test's thread switch a call site off for all.
    let (log, _second) = (Log::default(), Dispatch::new(Log::default()));
    tracing::subscriber::with_default(log.clone(), work);
    log.0.lock().unwrap().clone()
}

#[test]
fn a_key_refresh_is_logged_step_by_step_without_the_passphrase() {
    let log = logged(|| {
        let config = secret(Config::stream()).with_key_refresh(100, 20).unwrap();
        let mut sim = meeting(config.clone(), config);
        sim.handshake().unwrap();
        sim.caller.to_write = 1_000_000;
        sim.run_for(ms(2000));
    });
    let mut rest = log.as_str();
    for step in [
        "kind=Induction",
        "negotiating with the peer's conclusion",
        "pre-announcing the next key",
        "installed a receiving key",
        "the peer confirmed the next key",
        "refreshed the sending key",
        "the peer refreshed its key",
    ] {
        rest = rest.split_once(step).expect(step).1;
    }
    assert!(!log.contains("horse") && !log.contains("104, 111, 114"));
}

#[test]
fn a_wrong_passphrase_is_logged_at_both_ends() {
    let log = logged(|| {
        let other = Config::stream().with_passphrase("another horse").unwrap();
        meeting(secret(Config::stream()), other).handshake().unwrap_err();
    });
    assert!(log.contains("cannot accept the conclusion code=BADSECRET"), "{log}");
    assert!(log.contains("handshake failed error=the peer refused with BADSECRET"), "{log}");
    assert!(!log.contains("horse"));
}
