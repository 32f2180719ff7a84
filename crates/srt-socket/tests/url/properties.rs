//! Seeded random URLs and stream ids.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use srt_socket::{Config, StreamId};

use crate::{assert_config, checks};

const PLACES: &str = "host:9000 :9000 9000 @:1 [::1]:9/ [fe80::1%eth0]:1 0.0.0.0:0 10.0.0.1:65535";
const NAMES: &str = "adapter bind bindtodevice conntimeo cryptomode fc groupconnect grouptype \
    inputbw kmpreannounce kmrefreshrate latency linger listen_timeout maxbw minversion mode mss \
    packetfilter pbkeylen pkt_size port rcvbuf sealing streamid timeout transtype weight latncy";
const VALUES: &str = "0 1 2 -1 16 1316 65536 0x10 1.5s 8MiB 9µs 18446744073709551615 1e999 ::1 \
    backup broadcast listener file required fec fec,cols:10,rows:-32768 #!::r=a %1b[2J %ff %";

fn word(list: &'static str) -> impl Strategy<Value = String> {
    let known = select(list.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned);
    prop_oneof![9 => known, 1 => "(?s).{0,6}"]
}

fn address() -> impl Strategy<Value = String> {
    let pair = (word(NAMES), word(VALUES)).prop_map(|(name, value)| format!("{name}={value}"));
    let option = (prop_oneof![3 => pair, 1 => Just("$".to_owned())], word("& & & & & & ? , ;"));
    (word(PLACES), vec(option, 0..4)).prop_map(|(place, options)| {
        let query: String = options.into_iter().map(|(option, end)| option + &end).collect();
        format!("srt://{place}?{query}")
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_url_reads_back_or_is_refused_in_plain_words(first in address(), link in address()) {
        checks::url(&first);
        checks::url(&format!("srt://host:1?grouptype=backup&$ {link}"));
    }

    #[test]
    fn any_stream_id_reads_back_and_shows_as_plain_text(
        pairs in vec(("[urm]|(?s).{0,3}", "publish|[\x1b\n\u{9b}\u{202e}\"=%a]{0,4}|(?s).{0,6}"), 0..4),
    ) {
        let pairs: Vec<_> = pairs.iter().map(|(key, value)| format!("{key}={value}")).collect();
        checks::stream_id(&format!("#!::{}", pairs.join(",")));
    }

    #[test]
    fn any_stream_id_passes_through_a_url_encoded(id in "[^\0]{1,40}") {
        let encoded: String = id.bytes().map(|byte| format!("%{byte:02x}")).collect();
        assert_config(&format!("streamid={encoded}"), &Config::live().with_stream_id(&id).unwrap());
    }
}

#[test]
fn escapes_and_line_breaks_are_spelled_out() {
    let id: StreamId = "#!::r=\x1b[2J\n\u{202e},\"u\"=é".parse().unwrap();
    assert_eq!(id.to_string(), r#"#!::r=\u{1b}[2J\n\u{202e},\"u\"=é"#);
}
