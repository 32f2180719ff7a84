//! A node on WebTransport, as the weeks pass.

use closecode_tests::netns::{Host, isolated};
use serde_json::Value;

use super::{
    clock, faketime,
    program::{Program, TIME_LIMIT, closecode},
};

/// How long a certificate is shown, in seconds.
const PERIOD: i64 = 13 * 24 * 60 * 60;

/// Only the wall clock is moved, so that no timeout passes. The events go to standard error.
fn start(host: &Host, name: &str, periods: i64, args: &[&str]) -> Program {
    let mut command = host.command("sh");
    command.args(["-c", r#"exec env "$@" --json >&2"#, "sh", "FAKETIME_DONT_FAKE_MONOTONIC=1"]);
    command.args(faketime::variables(name, periods * PERIOD));
    Program::start(command.arg(closecode()).args(args))
}

fn event(program: &Program, kind: &str, index: usize) -> Value {
    clock::find(TIME_LIMIT, || program.events(kind).into_iter().nth(index)).expect(kind)
}

#[test]
fn each_new_address_is_printed_and_an_old_one_connects_until_its_hashes_expire() {
    isolated(|| {
        let host = Host::new();
        faketime::prepare(&host);
        let any_port = "/ip4/127.0.0.1/udp/0/quic-v1/webtransport";
        let listener = start(&host, "listener", 0, &["listen", any_port]);
        let address =
            |index| event(&listener, "listening", index)["addr"].as_str().unwrap().to_owned();
        let hash = |index, place| address(index).split('/').nth(place).unwrap().to_owned();
        let dial = |periods, index| {
            start(&host, &format!("dialer{periods}"), periods, &["dial", &address(index)])
        };
        let refusal = |dialer| event(&dialer, "refused", 0)["transport_reason"].to_string();

        let first = dial(0, 0);
        event(&first, "connected", 0);
        assert!(refusal(dial(2, 0)).contains("has expired or is not valid yet"));

        // The listener looks at the clock once a minute, and whenever somebody dials.
        faketime::set("listener", PERIOD);
        event(&dial(1, 0), "connected", 0);
        assert_eq!(hash(1, 8), hash(0, 10));

        faketime::set("listener", 2 * PERIOD);
        assert!(refusal(dial(2, 0)).contains("certhashes, which are wrong or have expired"));
        assert_eq!(hash(2, 8), hash(1, 10));
        event(&dial(2, 1), "connected", 0);
        event(&dial(2, 2), "connected", 0);
        assert!(first.events("closed").is_empty());
    });
}
