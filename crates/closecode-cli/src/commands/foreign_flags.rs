//! What to use in `pipe` for the flags of srt-live-transmit and srt-file-transmit.

/// The names of each flag, and what stands for it.
const FLAGS: &[(&[&str], &str)] = &[
    (&["a", "auto", "autoreconnect"], "use --reconnect, which is off by default"),
    (&["buffering"], "use rcvbuf=BYTES in the address"),
    (&["c", "chunk"], "use payloadsize=BYTES in an srt:// TO, or pkt_size=BYTES in a udp:// one"),
    (&["f", "fullstats"], "leave it out, as --stats always gives totals"),
    (&["logfile"], "use 2>FILE"),
    (&["pf", "statspf"], "use --stats-format json or csv"),
    (&["q", "quiet"], "use --status never, or 2>/dev/null"),
    (&["r", "report", "bwreport", "bandwidth-report", "bitrate-report"], "use --status always"),
    (&["s", "stats", "stats-report-frequency"], "use --stats with a time, such as --stats 1s"),
    (&["sf", "skipflush"], "use linger=SECONDS in the address"),
    (&["st", "srctime", "sourcetime"], "leave it out, as messages always keep their timing"),
    (&["statsout"], "use --stats-file FILE"),
    (&["t", "to", "timeout"], "use `timeout SECONDS closecode pipe`"),
    (&["tm", "timeout-mode"], "use listen_timeout=10s or conntimeo=10s in the address"),
    (&["v", "verbose", "ll", "loglevel", "lfa", "logfa"], "use -v, -vv or RUST_LOG"),
    (&["version"], "use `closecode --version`"),
];

/// One line on all such flags among `arguments`, if there are any.
pub(crate) fn replacements(arguments: impl Iterator<Item = String>) -> Option<String> {
    let flags = arguments.take_while(|argument| argument != "--");
    let lines: Vec<_> = flags.filter_map(|argument| replacement(&argument)).collect();
    (!lines.is_empty())
        .then(|| format!("pipe does not take srt-live-transmit's flags; {}", lines.join("; ")))
}

/// They take one dash or two, and a value after `:`, `=` or a space.
fn replacement(argument: &str) -> Option<String> {
    let flag = argument.split([':', '=']).next()?;
    let is_ours = matches!(argument, "-v" | "--verbose")
        || (flag == "--stats" && !argument.starts_with("--stats:"));
    let name = flag.strip_prefix("--").or(flag.strip_prefix('-')).filter(|_| !is_ours)?;
    let (_, instead) = FLAGS.iter().find(|(names, _)| names.contains(&name))?;
    Some(format!("for {flag}, {instead}"))
}
