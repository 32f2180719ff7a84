//! The part before the options, and the role that it implies.

use srt_socket::{
    Mode,
    Role::{Caller, Listener, Rendezvous},
    Url,
};

use crate::url;

#[test]
fn every_form_has_its_role_host_and_port() {
    for (text, expected) in [
        ("srt://:9000", (Listener, "", 9000)),
        ("srt://9000", (Listener, "", 9000)),
        ("srt://@:9000", (Listener, "", 9000)),
        ("srt://:9000?adapter=10.0.0.1", (Listener, "", 9000)),
        ("srt://0.0.0.0:9000", (Listener, "0.0.0.0", 9000)),
        ("srt://[::]:9000?ipv6only=0", (Listener, "::", 9000)),
        ("srt://10.0.0.1:0?mode=server", (Listener, "10.0.0.1", 0)),
        ("SRT://[::1]:9000", (Caller, "::1", 9000)),
        ("srt://[fe80::1%eth0]:9000", (Caller, "fe80::1%eth0", 9000)),
        ("srt://host:1234/?mode=client", (Caller, "host", 1234)),
        ("srt://host:1?&&=&MODE=Caller&", (Caller, "host", 1)),
        ("srt://host:1?localaddress=10.0.0.1&localport=5", (Caller, "host", 1)),
        ("srt://host:1?bind=10.0.0.1:5", (Caller, "host", 1)),
        ("srt://host:1?adapter=10.0.0.1&mode=caller", (Caller, "host", 1)),
        ("srt://host:1?adapter=::1", (Rendezvous, "host", 1)),
        ("srt://host:1?mode=rendezvous", (Rendezvous, "host", 1)),
    ] {
        let url = url(text);
        assert_eq!((url.role(), url.host(), url.port()), expected, "{text}");
    }
}

#[test]
fn a_programs_defaults_yield_to_the_url() {
    let parse = |text| Url::parse_with(text, Some(Listener), Mode::Stream).unwrap();
    let silent = parse("srt://host:1");
    assert_eq!((silent.role(), silent.config().mode()), (Listener, Mode::Stream));
    let outspoken = parse("srt://host:1?mode=caller&transtype=live");
    assert_eq!((outspoken.role(), outspoken.config().mode()), (Caller, Mode::Live));
}

#[test]
fn printing_shows_no_passphrase() {
    let url = url("srt://[::1]:9000/?passphrase=open-sesame");
    assert_eq!(url.to_string(), "srt://[::1]:9000");
    assert!(!format!("{url:?}").contains("sesame"));
}
