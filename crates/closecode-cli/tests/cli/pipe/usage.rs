//! Mistakes on the command line.

use tempfile::NamedTempFile;

use crate::support::run;

#[tokio::test]
async fn each_is_one_line_with_its_cause() {
    for (line, cause) in [
        ("-", "<TO>"),
        ("- rtmp://127.0.0.1:1", "unknown scheme 'rtmp'"),
        ("- 127.0.0.1:1", "no scheme"),
        ("- srt://127.0.0.1:1?latency=200000", "ffmpeg's microseconds"),
        ("- srt://127.0.0.1:1?latncy=200", "did you mean latency?"),
        ("- udp://0.0.0.0:5000", "name the host"),
        ("- udp://127.0.0.1:1?multicast", "no multicast group"),
        ("- udp://127.0.0.1:1?mcloop=2", "1 or 0"),
        ("- .", "bad address '.': that is a directory; name the file to write"),
        ("- udp://127.0.0.1:1?ttl=256", "option ttl: it must be a number from 0 to 255"),
        ("- udp://127.0.0.1:1?pkt_size=0", "from 1 to 65507"),
        ("udp://127.0.0.1:0?ttl=1 -", "a UDP source has adapter"),
        ("- - --reconnect", "--reconnect needs an srt://"),
        ("- srt://127.0.0.1:1?transtype=file --reconnect", "--reconnect needs live mode"),
        ("- - --to-link srt://127.0.0.1:1", "--to-link needs an srt:// address as TO"),
        ("srt://127.0.0.1:1 - --from-link srt://127.0.0.1:2", "need grouptype=broadcast or backup"),
        ("- srt://127.0.0.1:1?type=backup --to-link srt://127.0.0.1:2?latency=9", "whole group"),
        ("- srt://127.0.0.1:1?packetfilter=fec,cols:1", "field cols must be from 2 to 255"),
        ("- srt://127.0.0.1:1?sealing=required", "option sealing: it needs a passphrase"),
        ("- - --rate 6M", "such as 800kbps or 6Mbps"),
        ("- - --rate 0bps", "at least 1kbps"),
        ("udp://127.0.0.1:0 - --rate 6Mbps", "does not fit a live source"),
        ("- - --stats 1s", "--stats needs an srt://"),
        ("- srt://127.0.0.1:1 --stats-format csv", "--stats <D>"),
        ("- srt://127.0.0.1:1 --stats 1s --stats-format csv --json", "need --stats-file"),
    ] {
        let args: Vec<_> = ["pipe"].into_iter().chain(line.split(' ')).collect();
        run(&args).await.assert_failure(2, cause);
    }
}

#[tokio::test]
async fn a_flag_of_srt_live_transmit_is_answered_with_ours() {
    for (line, cause) in [
        ("pipe -a:no - -", "flags; for -a, use --reconnect"),
        ("pipe - - -s 100 -pf csv", "such as --stats 1s; for -pf, use --stats-format"),
        ("pipe --stats=1s --statsout=log - -", "flags; for --statsout, use --stats-file"),
        ("pipe --stats:100 - -", "for --stats, use --stats with a time"),
        ("pipe -chunk:1316 - -", "for -chunk, use payloadsize"),
        ("pipe --stats 1s --reconect - -", "a similar argument exists: '--reconnect'"),
        ("explain -v", "unexpected argument '-v'"),
        ("udp://127.0.0.1:0 file://con", "needs a command before it: pipe"),
    ] {
        run(&line.split(' ').collect::<Vec<_>>()).await.assert_failure(2, cause);
    }
}

#[tokio::test]
async fn a_file_is_not_copied_onto_itself() {
    let file = NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    run(&["pipe", path, &format!("file://{path}")]).await.assert_failure(2, "the same file");
}
