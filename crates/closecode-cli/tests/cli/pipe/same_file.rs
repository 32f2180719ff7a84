//! No output is the input, by any name, and a name need not be UTF-8.

use std::{
    fs,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    process::Stdio,
};

use tempfile::{TempDir, tempdir};
use tokio::process::Command;

use crate::support::{Finished, command};

/// The input `f` with the links `hard` and `soft`, a FIFO, and a link to `new`, which does not exist.
async fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    let script = "printf data >f && ln f hard && ln -s f soft && ln -s new dangling && mkfifo fifo";
    shell(folder.path(), script).await.assert_success();
    folder
}

/// `$0` is the command. The limit on a file's size bounds one that is fed to itself.
async fn shell(folder: &Path, script: &str) -> Finished {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -f 100; {script}"), env!("CARGO_BIN_EXE_closecode")]);
    shell
        .current_dir(folder)
        .env_remove("CLICOLOR_FORCE")
        .env_remove("RUST_LOG")
        .kill_on_drop(true);
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Finished::of(shell.spawn().unwrap()).await
}

async fn pipe(folder: &TempDir, line: &str) -> Finished {
    let line = line.replace("SRT", "'srt://127.0.0.1:0?mode=listener' --stats 1s");
    let finished = shell(folder.path(), &format!("exec \"$0\" pipe {line}")).await;
    assert_eq!(fs::read(folder.path().join("f")).unwrap(), b"data", "{line}");
    assert!(!folder.path().join("new").exists(), "{line}");
    finished
}

#[tokio::test]
async fn to_is_not_from() {
    let folder = folder().await;
    let by_descriptor = ["/dev/stdin f <f", "f /dev/stdout >>f", "/dev/fd/5 /dev/fd/6 5<f 6>>hard"];
    let by_descriptor = by_descriptor.into_iter().filter(|_| cfg!(target_os = "linux"));
    let lines = [
        "- f <f",
        "f - >>f",
        "- - <hard >>soft",
        "file://con file://soft <f",
        "soft ./hard --append",
        "fifo fifo",
        "- - <>fifo >fifo",
    ];
    for line in by_descriptor.chain(lines) {
        pipe(&folder, line).await.assert_failure(2, "FROM and TO are the same file");
    }
}

#[tokio::test]
async fn the_statistics_file_is_neither() {
    let folder = folder().await;
    for (line, operand) in [
        ("f SRT --stats-file hard", "FROM"),
        ("- SRT --stats-file soft <f", "FROM"),
        ("fifo SRT --stats-file fifo", "FROM"),
        ("SRT f --stats-file soft", "TO"),
        ("SRT - --stats-file f >>f", "TO"),
        ("SRT new --stats-file ./new", "TO"),
        ("SRT new --stats-file dangling", "TO"),
    ] {
        let cause = format!("{operand} and --stats-file are the same file");
        pipe(&folder, line).await.assert_failure(2, &cause);
    }
}

#[tokio::test]
async fn standard_error_is_not_from_and_gets_no_complaint() {
    let folder = folder().await;
    let complaint = "error: FROM and standard error are the same file\n";
    for (line, said) in [("f new 2>>hard", complaint), ("- - <f 2>>f", ""), ("f new >>f 2>&1", "")]
    {
        let refused = pipe(&folder, line).await;
        assert_eq!((refused.status, &*refused.stdout), (Some(2), said), "{line}");
    }
}

#[tokio::test]
async fn a_device_or_a_socket_may_be_on_both_sides() {
    let folder = folder().await;
    for line in ["/dev/null /dev/null", "- - </dev/null >/dev/null 2>&1"] {
        assert_eq!(pipe(&folder, line).await.status, Some(0), "{line}");
    }
    let (socket, peer) = UnixStream::pair().unwrap();
    peer.shutdown(std::net::Shutdown::Write).unwrap();
    let (input, output) = (OwnedFd::from(socket.try_clone().unwrap()), OwnedFd::from(socket));
    let echo = command(&["pipe", "-", "-"]).stdin(input).stdout(output).spawn().unwrap();
    assert_eq!(Finished::of(echo).await.status, Some(0));
}

/// Other systems' disks refuse such names.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_path_need_not_be_utf_8() {
    let folder = folder().await;
    let script = r#"a=$(printf 'a\377') b=$(printf 'b\376'); cp f "$a" &&
        "$0" pipe "$a" "file://$b" && "$0" pipe "FILE://$b" - && cat "$b""#;
    let copied = shell(folder.path(), script).await;
    assert_eq!((copied.status, &*copied.stdout), (Some(0), "datadata"), "{copied:?}");

    let odd = r#""$(printf 'no/\377\033[2J\n.')""#;
    let shown = "no/\u{fffd}\\u{1b}[2J\\n.";
    pipe(&folder, &format!("{odd} new")).await.assert_failure(1, shown);
    pipe(&folder, &format!("SRT - --stats-file {odd}")).await.assert_failure(1, shown);
    let as_json = pipe(&folder, &format!("{odd} new --json")).await;
    as_json.assert_failure(1, "no/\u{fffd}\\u001b[2J\\n.");
    let url = r#""$(printf 'srt://127.0.0.1:0?mode=listener&streamid=\377')" -"#;
    pipe(&folder, url).await.assert_failure(2, "a URL must be UTF-8");
}
