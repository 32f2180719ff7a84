//! What the engine logs is in its connection's span. A program of its own, since it sets the subscriber.

use std::{
    io::{self, Write},
    sync::Mutex,
};

use srt_socket::{CloseNotice, Config, Connection, GroupKind, Listener};

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Capture;

impl Write for Capture {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LOG.lock().unwrap().write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn every_event_of_the_engine_names_its_connection_and_none_the_passphrase() {
    tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(|| Capture).init();
    let config = Config::live().with_passphrase("correct horse").unwrap();
    let accepting = config.clone().with_groups(true).unwrap();
    let listener = Listener::bind(([127, 0, 0, 1], 0).into(), accepting).unwrap();
    let remote = listener.local_addr();

    let single = Connection::connect(remote, config.clone()).await.unwrap();
    let group = Connection::connect_group(GroupKind::Backup, [remote], config).await.unwrap();
    let mut spans = Vec::new();
    for (name, caller) in [("srt", single), ("srt_group", group)] {
        let accepted = listener.accept().await.unwrap();
        caller.close(CloseNotice::plain()).await.unwrap();
        accepted.closed().await;
        spans.extend([caller, accepted].map(|end| format!("{name}{{id={} ", end.id())));
    }

    let log = String::from_utf8(LOG.lock().unwrap().clone()).unwrap();
    let events: Vec<_> = log.lines().filter(|line| line.contains(" srt_proto::")).collect();
    for span in spans {
        assert!(events.iter().any(|event| event.contains(&span)), "{span} is not in {log}");
    }
    assert!(events.iter().all(|event| event.contains("}: srt_proto::")), "{log}");
    assert!(!log.contains("correct horse"), "{log}");
}
