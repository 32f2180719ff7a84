//! The names of the options.

/// Each option's spellings. The first is the one that the code asks for: libsrt's, if it has one.
const OPTIONS: &[&[&str]] = &[
    &["adapter", "localip", "localaddress"],
    &["bind"],
    &["bindtodevice"],
    &["cleartextcontrol"],
    &["congestion", "smoother"],
    &["conntimeo", "connect_timeout"],
    &["cryptomode"],
    &["drifttracer"],
    &["enforcedencryption", "enforced_encryption"],
    &["fc", "ffs"],
    &["groupconnect"],
    &["groupminstabletimeo"],
    &["grouptype", "type"],
    &["inputbw"],
    &["iptos"],
    &["ipttl"],
    &["ipv6only"],
    &["kmpreannounce"],
    &["kmrefreshrate"],
    &["latency"],
    &["linger"],
    &["listen_timeout"],
    &["lossmaxttl"],
    &["maxbw"],
    &["maxrexmitbw"],
    &["messageapi"],
    &["mininputbw"],
    &["minversion"],
    &["mode"],
    &["mss"],
    &["nakreport"],
    &["oheadbw"],
    &["packetfilter"],
    &["passphrase"],
    &["payloadsize", "payload_size", "pkt_size"],
    &["pbkeylen"],
    &["peeridletimeo"],
    &["peerlatency"],
    &["poll-timeout"],
    &["port", "localport"],
    &["rcvbuf"],
    &["rcvlatency"],
    &["recv_buffer_size"],
    &["retransmitalgo"],
    &["sealing"],
    &["send_buffer_size"],
    &["sndbuf"],
    &["snddropdelay"],
    &["streamid", "srt_streamid"],
    &["timeout", "rw_timeout"],
    &["tlpktdrop"],
    &["transtype"],
    &["tsbpddelay"],
    &["tsbpdmode", "tsbpd"],
    &["weight"],
];

/// The option's first name, and the spelling that was typed.
pub(super) fn find(typed: &str) -> Option<(&'static str, &'static str)> {
    OPTIONS.iter().find_map(|spellings| {
        let spelling = spellings.iter().find(|spelling| spelling.eq_ignore_ascii_case(typed))?;
        Some((spellings[0], *spelling))
    })
}

pub(super) fn nearest(typed: &str) -> Option<&'static str> {
    const SIMILAR_ENOUGH: f64 = 0.75;
    let typed = typed.to_ascii_lowercase();
    let spellings = OPTIONS.iter().flat_map(|spellings| spellings.iter().copied());
    spellings
        .map(|spelling| (strsim::jaro_winkler(spelling, &typed), spelling))
        .filter(|&(similarity, _)| similarity >= SIMILAR_ENOUGH)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, spelling)| spelling)
}
