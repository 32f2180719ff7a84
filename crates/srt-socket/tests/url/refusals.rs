//! What is wrong or ambiguous is refused with its cause, and never with the passphrase.

use srt_socket::Url;

#[track_caller]
fn complaint(text: &str) -> String {
    text.parse::<Url>().expect_err(text).to_string()
}

#[test]
fn a_bad_place_is_named() {
    for (text, cause) in [
        ("host:9000", "begins with srt://"),
        ("udp://host:9000", "begins with srt://"),
        ("srt://", "the port is missing"),
        ("srt://host", "the port is missing"),
        ("srt://[::1]", "the port is missing"),
        ("srt://host:65536", "from 0 to 65535"),
        ("srt://::1:9000", "goes in brackets"),
        ("srt://10.0.0.256:9000", "neither a name nor an IP address"),
        ("srt://host:9000/live/cam", "?streamid=PATH"),
        ("srt://host:9000&latency=1", "options begin with a ?"),
        ("srt://host:0", "port 0 cannot be dialed"),
        ("srt://:9000?mode=caller", "name the host"),
        ("srt://:9000?mode=rendezvous", "name the host"),
        ("srt://:9000?port=9001", "a listener has one port"),
        ("srt://10.0.0.1:1?mode=listener&adapter=10.0.0.2", "a listener has one address"),
    ] {
        assert!(complaint(text).contains(cause), "{text}: {}", complaint(text));
    }
}

#[test]
fn a_bad_option_is_named() {
    for (query, cause) in [
        ("latncy=200", "unknown SRT option 'latncy'; did you mean latency?"),
        ("stream_id=a", "did you mean streamid?"),
        ("zzz=1", "unknown SRT option 'zzz'"),
        ("streamid=test?k1=v1&k2=v2", "an & within the streamid is written %26"),
        (
            "latency=200000",
            "ffmpeg's microseconds, and the unit here is milliseconds; write 200 or",
        ),
        ("rcvlatency=120000", "option rcvlatency: 120000 looks like ffmpeg's microseconds"),
        ("latency=70s", "latency must be from"),
        ("latency=99999999999999999999999s", "latency must be from"),
        ("latency=-5", "a number of milliseconds"),
        ("latency", "a number of milliseconds"),
        ("latency=1&latency=2", "given twice"),
        ("pkt_size=188&payloadsize=1316", "given twice"),
        ("timeout=5000", "add a unit"),
        ("mode=file", "values of transtype"),
        ("mode=both", "caller, listener or rendezvous"),
        ("transtype=fil", "neither file nor live"),
        ("congestion=file", "the same as transtype"),
        ("messageapi=0", "add transtype=file"),
        ("tlpktdrop=maybe", "1 or 0"),
        ("mss=9000", "option mss: MSS must be from 76 to 1500"),
        ("maxbw=10Mb", "10Mbps or 2MB/s"),
        ("pbkeylen=128", "16, 24 or 32"),
        ("passphrase=short", "from 10 to 80 bytes"),
        ("kmrefreshrate=10&kmpreannounce=6", "option kmpreannounce"),
        ("bindtodevice=%ff", "not UTF-8"),
        ("streamid=a%00b", "must not contain a NUL"),
        ("ipttl=0", "from 1 to 255"),
        ("iptos=256", "too large"),
        ("bind=10.0.0.1:5&port=6", "bind and port disagree"),
        ("packetfilter=fec,cols:1", "option packetfilter: packet filter field cols must be from 2"),
        ("packetfilter=fec,colz:10", "takes cols, rows, layout and arq"),
        ("packetfilter=xor", "must begin with fec"),
        ("packetfilter=fec&transtype=file", "needs live mode"),
        ("cryptomode=2", "option cryptomode: it needs a passphrase"),
        ("cryptomode=1&passphrase=", "option cryptomode: it needs a passphrase"),
        ("cryptomode=3", "2 or aes-gcm"),
        ("sealing=required", "option sealing: it needs a passphrase"),
        ("sealing=1", "off, preferred or required"),
        ("groupconnect=1", "option groupconnect: it is for a listener"),
        ("groupconnect=1&mode=listener&transtype=file", "a group needs live mode"),
        ("groupminstabletimeo=60", "option groupminstabletimeo: a link's stability is judged"),
        ("type=balancing", "option type: it must be broadcast or backup"),
        ("grouptype=backup&mode=listener", "a listener has groupconnect=1"),
        ("grouptype=backup&mode=rendezvous", "a rendezvous cannot be a group"),
        ("grouptype=backup&packetfilter=fec", "without FEC (packetfilter)"),
        ("grouptype=backup&tlpktdrop=0", "(tlpktdrop)"),
        ("grouptype=backup&weight=65536", "option weight: it must be from 0 to 65535"),
        ("grouptype=broadcast&weight=1", "option weight: it is for a caller with grouptype=backup"),
    ] {
        let complaint = complaint(&format!("srt://host:9000?{query}"));
        assert!(complaint.contains(cause), "{query}: {complaint}");
    }
}

#[test]
fn no_slip_puts_the_passphrase_in_an_error() {
    for text in [
        "srt://host:9000?passphrase=sesame",
        "srt://host:9000?passphrase=open-up-now&sesame",
        "srt://host:9000?passphrase=open-up-now&sesame=1",
        "srt://host:9000?passphrase=sesame%ff",
        "srt://host:9000?passphrase=open-sesame&passphrase=shut-sesame",
        "srt://host:9000?passphrase:open-sesame",
        "srt://host:9000?passphraseopen-sesame",
        "srt://host:9000?pasphrase=open-sesame",
        "srt://host:9000?passphrasefine-sesame",
        "srt://host:9000?passphrasefile=open-sesame",
        "srt://host:9000?passphrasefile=key&passphrase=open-sesame",
        "srt://host:9000?latency=200?passphrase=open-sesame",
        "srt://host:9000?mode=caller,passphrase=open-sesame",
        "srt://host:9000?packetfilter=fec,cols:10,passphrase=open-sesame",
        "srt://host:9000&passphrase=open-sesame",
        "srt://user:open-sesame@host:9000",
        "srt:/host:9000?passphrase=open-sesame",
    ] {
        assert!(!complaint(text).contains("sesame"), "{text}: {}", complaint(text));
    }
}
