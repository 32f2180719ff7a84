//! Each mistake on the command line gives one line that names it, and status 2.

use crate::support::run;

async fn assert_usage_errors(cases: &[(&str, &str)]) {
    for (line, cause) in cases {
        let finished = run(&line.split(' ').collect::<Vec<_>>()).await;
        finished.assert_failure(2, cause);
        assert_eq!(finished.stdout, "");
    }
}

#[tokio::test]
async fn codes() {
    assert_usage_errors(&[
        (
            "listen quic://127.0.0.1:0 --close gatd",
            "unknown code name \"gatd\"; did you mean GATED?",
        ),
        ("listen quic://127.0.0.1:0 --close 7", "close code 0x7 is only ever read"),
        ("listen quic://127.0.0.1:0 --close code-out-of-range", "is only ever read"),
        ("listen quic://127.0.0.1:0 --close -1", "not a whole number from 0 to 4294967295"),
        ("listen quic://127.0.0.1:0 --reset 9", "reset code CODE_OUT_OF_RANGE is only ever read"),
        ("listen quic://127.0.0.1:0 --reset 256", "not a whole number from 0 to 255"),
        ("explain gatd", "did you mean GATED?"),
        ("explain close --stream", "close is a close code, not a reset code"),
        ("explain 0x1003 --stream", "add --from"),
        ("explain forbidden", "add --from srt"),
        ("explain gated --from quic", "leave out --from"),
        ("explain 0x100000000 --from yamux", "not a number that yamux carries"),
        ("explain nonsense --from srt", "neither a number nor SRT's name"),
    ])
    .await;
}

#[tokio::test]
async fn options() {
    assert_usage_errors(&[
        ("listen quic://127.0.0.1:0 --close none --after 5", "a number and a unit"),
        ("listen quic://127.0.0.1:0 --close none --after -1s", "a number and a unit"),
        ("listen quic://127.0.0.1:0 --idle-timeout 0s", "longer than 0"),
        ("listen quic://127.0.0.1:0 --idle-timeout 99999999999999999999h", "at most a year"),
        ("listen quic://127.0.0.1:0 --max-connections many", "'many' for '--max-connections"),
        ("listen quic://127.0.0.1:0 --deny someone", "an IP address or IP:PORT"),
        ("listen quic://127.0.0.1:0 --message bye", "--close <CODE>"),
        ("listen quic://127.0.0.1:0 --reset none --message bye", "cannot be used with"),
        ("listen quic://127.0.0.1:0 --reset none --close none", "cannot be used with"),
        ("listen quic://127.0.0.1:0 --alpn=", "1 to 255 bytes"),
        ("listen tcp+yamux://127.0.0.1:0 --alpn x", "--alpn needs a quic:// address"),
        ("listen srt://127.0.0.1:0?transtype=file --reset none", "use srt+yamux://127.0.0.1:0"),
        ("dial srt://127.0.0.1:1?transtype=file --reset none", "use srt+yamux://127.0.0.1:1"),
        (
            "dial quic://127.0.0.1:1",
            "--pin SHA256, with the hash that the listener prints, or --insecure",
        ),
        ("dial quic://127.0.0.1:1 --pin abc", "64 hexadecimal digits"),
        (&format!("dial tcp+yamux://127.0.0.1:1 --pin {:064}", 0), "--pin needs a quic:// or"),
        ("dial webtransport://127.0.0.1:1", "webtransport:// needs --pin SHA256"),
        ("dial webtransport://127.0.0.1:1 --insecure --alpn x", "--alpn needs a quic:// address"),
        ("listen webtransport://127.0.0.1:0/chat", "a listener serves every path"),
        ("demo --loss 1", "1% or 100%"),
        ("demo --loss 101%", "such as 30% or 0.3"),
        ("demo --loss NaN", "such as 30% or 0.3"),
        ("demo --loss 0.3 --trials 0", "1..=10000"),
        ("demo --trials 5", "--loss <P>"),
        ("dial", "<ADDR>"),
        ("lisen", "'listen'"),
        ("explain --from srt", "<CODE>"),
        ("explain 1 --from tcp", "quic, yamux, srt"),
    ])
    .await;
}

#[tokio::test]
async fn addresses() {
    assert_usage_errors(&[
        ("listen 127.0.0.1:0", "no scheme; use quic://"),
        ("listen tcp://127.0.0.1:0", "unknown scheme 'tcp'"),
        ("listen quic://127.0.0.1", "the port is missing"),
        ("listen quic://[::1]", "the port is missing"),
        ("listen quic://127.0.0.1:65536", "not a number from 0 to 65535"),
        ("listen quic://::1:0", "goes in brackets"),
        ("listen quic://[::g]:0", "not an IPv6 address"),
        ("listen quic://127.0.0.256:0", "neither a host name nor an IP address"),
        ("listen quic://a\n\x1bb:0", r"'a\n\u{1b}b' is neither"),
        ("listen quic://127.0.0.1:0?x=1", "quic:// takes no options"),
        ("dial tcp+yamux://127.0.0.1:0", "port 0 cannot be dialed"),
        ("dial srt+yamux://:9000", "name the host to dial"),
    ])
    .await;
}

#[tokio::test]
async fn srt_options() {
    assert_usage_errors(&[
        ("listen srt+yamux://127.0.0.1:0?transtype=live", "set transtype=file"),
        ("listen srt://127.0.0.1:0?transtype=fil", "neither file nor live"),
        ("listen srt+yamux://127.0.0.1:1?mode=caller", "mode=caller does not fit `listen`"),
        ("dial srt+yamux://127.0.0.1:1?mode=listener", "mode=listener does not fit `dial`"),
        ("listen srt+yamux://127.0.0.1:1?mode=rendezvous", "does not fit `listen`; use `dial`"),
        ("dial srt+yamux://127.0.0.1:1?mode=rendezvous", "a caller and a listener"),
        ("listen srt+yamux://127.0.0.1:0?stream_id=a", "did you mean streamid?"),
        ("listen srt+yamux://127.0.0.1:0?zzz=1", "unknown SRT option 'zzz'"),
        ("listen srt+yamux://127.0.0.1:0?latency=120000", "ffmpeg's microseconds"),
        ("dial tcp+yamux://127.0.0.1:1 --user-data hi", "--user-data needs an srt://"),
        ("listen srt+yamux://127.0.0.1:0?mss=9000", "option mss: MSS must be from 76 to 1500"),
    ])
    .await;
}

#[tokio::test]
async fn no_complaint_repeats_a_passphrase() {
    const URL: &str = "srt://127.0.0.1:1?passphrase=open-sesame";
    for args in [
        &[URL][..],
        &["dial", URL, URL],
        &["dial", URL, "--close", URL],
        &["dial", "srt://127.0.0.1:1&passphrase=open-sesame"],
        &["dial", "srt://127.0.0.1:1?passphrase=open\"\nsesame&zzz", URL],
        &["dial", "/ip4/127.0.0.1/udp/1/srt?passphrase=open-sesame"],
        &["listen", "srt://127.0.0.1:0?passphrase=sesame"],
        &["explain", URL],
        &["pipe", "-", "-", URL],
        &["pipe", "-", "srt:/127.0.0.1:1?passphrase=open-sesame"],
        &["pipe", "-", "udp://127.0.0.1:1?passphrase=open-sesame"],
    ] {
        let finished = run(args).await;
        finished.assert_failure(2, "error: ");
        assert!(!finished.stderr.contains("sesame"), "{finished:?}");
    }
}
