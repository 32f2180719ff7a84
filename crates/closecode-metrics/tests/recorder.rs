//! What the page shows.

use std::io;

use closecode::{CloseCode, CloseInfo, CodeRegistry, Definition, Origin, ResetCode, ResetInfo};
use closecode_metrics::Recorder;
use prometheus_client::{encoding::text::encode, registry::Registry};

closecode::codes! {
    fn codes();
    close WRONG_FORK = 0x1_0001, DoNotRetry, "the peer follows another chain";
    reset BAD_REQUEST = 128, DoNotRetry, "the request does not decode";
    reset NO_SUCH_BLOCK = 130, NoneGiven, "the node lacks the block", for "/blocks/1";
    reset NO_SUCH_TOPIC = 130, NoneGiven, "the node has left the topic", for "/gossip/1";
    wide PRUNED = 0x1_0100, DoNotRetry, "the node has discarded that state";
}

struct Page(Registry);

impl Page {
    fn of(recorder: &Recorder) -> Self {
        let mut registry = Registry::default();
        recorder.register(&mut registry);
        recorder.add_transport("quic");
        Self(registry)
    }

    fn series(&self) -> Vec<String> {
        let mut text = String::new();
        encode(&mut text, &self.0).unwrap();
        let series = text.lines().filter_map(|line| line.strip_prefix("libp2p_closecode_"));
        let mut series: Vec<_> = series.map(|line| line.replace('"', "")).collect();
        series.sort_unstable();
        series
    }

    fn counted(&self) -> Vec<String> {
        self.series().into_iter().filter(|line| !line.ends_with(" 0")).collect()
    }
}

#[test]
fn nothing_that_a_peer_sends_makes_a_new_series() {
    for recorder in [Recorder::default(), Recorder::new(codes().unwrap())] {
        let page = Page::of(&recorder);
        recorder.add_protocol("/ping");
        let at_first = page.series().len();
        for by in [Origin::Local, Origin::Remote] {
            for raw in (0..0x1200).chain(0xff00..0x1_0200).chain([u32::MAX.into(), u64::MAX]) {
                recorder.record_close("quic", &CloseInfo::from_wire(by, raw));
                recorder.record_refusal("quic", &CloseInfo::from_wire(by, raw));
                for protocol in [None, Some("/ping"), Some("/gossip/1"), Some(&format!("/{raw}"))] {
                    recorder.record_reset("quic", &ResetInfo::from_wire(by, raw), protocol);
                }
            }
        }
        assert_eq!(page.series().len(), at_first);
    }
}

#[test]
fn a_registered_code_has_a_label_of_its_own() {
    let recorder = Recorder::new(codes().unwrap());
    let page = Page::of(&recorder);
    for code in [WRONG_FORK, CloseCode::new(0x1_0002)] {
        recorder.record_close("quic", &CloseInfo::remote(code));
    }
    for protocol in ["/blocks/1", "/gossip/1", "/unknown"] {
        recorder.record_reset("quic", &ResetInfo::local(ResetCode::new(130)), Some(protocol));
    }
    recorder.record_reset("quic", &ResetInfo::from_wire(Origin::Remote, 0x1_0100), None);
    assert_eq!(
        page.counted(),
        [
            "connections_closed_total{transport=quic,side=remote,code=WRONG_FORK} 1",
            "connections_closed_total{transport=quic,side=remote,code=application} 1",
            "protocol_streams_reset_total{protocol=/blocks/1,side=local,code=NO_SUCH_BLOCK} 1",
            "protocol_streams_reset_total{protocol=/gossip/1,side=local,code=NO_SUCH_TOPIC} 1",
            "protocol_streams_reset_total{protocol=other,side=local,code=application} 1",
            "protocol_streams_reset_total{protocol=other,side=remote,code=PRUNED} 1",
            "streams_reset_total{transport=quic,side=local,code=NO_SUCH_BLOCK} 1",
            "streams_reset_total{transport=quic,side=local,code=NO_SUCH_TOPIC} 1",
            "streams_reset_total{transport=quic,side=local,code=application} 1",
            "streams_reset_total{transport=quic,side=remote,code=PRUNED} 1",
        ]
    );
}

#[test]
fn without_a_registry_there_are_no_names_and_no_protocols() {
    let (recorder, codes) = (Recorder::default(), codes().unwrap());
    let page = Page::of(&recorder);
    recorder.add_protocol("/ping");
    recorder.record_reset(
        "quic",
        &codes.name_reset(ResetInfo::local(BAD_REQUEST), None),
        Some("/ping"),
    );
    assert_eq!(
        page.counted(),
        ["streams_reset_total{transport=quic,side=local,code=application} 1"]
    );
    assert_eq!(page.series().len(), 84);
}

#[test]
fn protocols_are_bounded_and_cannot_spoil_the_page() {
    let recorder = Recorder::new(Default::default());
    let page = Page::of(&recorder);
    let at_first = page.series().len();
    ["", "/a\"", "/a\\", "/a\nb", &"/".repeat(129)].iter().for_each(|it| recorder.add_protocol(it));
    assert_eq!(page.series().len(), at_first);
    (0..100).for_each(|number| recorder.add_protocol(&format!("/{number}")));
    assert_eq!(page.series().len(), at_first + 64 * 24);
}

#[test]
fn a_lost_connection_counts_under_its_cause() {
    let recorder = Recorder::default();
    let page = Page::of(&recorder);
    recorder.add_transport("other");
    let at_first = page.series().len();
    recorder.record_close("other", &CloseInfo::timeout());
    recorder.record_refusal("other", &CloseInfo::network(&io::ErrorKind::ConnectionReset.into()));
    assert_eq!(page.series().len(), at_first);
    assert_eq!(
        page.counted(),
        [
            "connections_closed_total{transport=other,side=network,code=timeout} 1",
            "connections_refused_total{transport=other,side=network,code=io_error} 1",
        ]
    );
}

#[test]
fn one_number_can_be_scoped_to_many_protocols() {
    let scoped =
        |n| Definition::new(NO_SUCH_BLOCK, &format!("A{n}")).with_protocol(format!("/{n}"));
    let recorder = Recorder::new(CodeRegistry::new((0..1_500).map(scoped)).unwrap());
    let series = Page::of(&recorder).series();
    let own = series.iter().filter(|it| it.contains("{protocol=/7,") && it.contains("code=A"));
    let line = |side| format!("protocol_streams_reset_total{{protocol=/7,side={side},code=A7}} 0");
    assert_eq!(Vec::from_iter(own.cloned()), ["local", "remote"].map(line));
}
