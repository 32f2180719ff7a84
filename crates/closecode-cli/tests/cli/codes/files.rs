//! Reading and merging codes files.

use std::fs;

use closecode::CodeRegistry;
use tempfile::{TempDir, tempdir};

use super::CHAIN;
use crate::support::{Finished, command, run};

async fn run_in(folder: &TempDir, line: &str) -> Finished {
    let mut command = command(&line.split(' ').collect::<Vec<_>>());
    Finished::of(command.current_dir(folder).spawn().unwrap()).await
}

#[tokio::test]
async fn a_bad_file_is_named_with_its_line_and_cause_before_anything_is_done() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("out"), "kept").unwrap();
    let too_long = vec![b'\n'; CodeRegistry::MAX_FILE_LEN + 1];
    for (contents, cause) in [
        (&b"[[close]]\ncode = 0x10001\nnmae = 'A'"[..], "line 3: unknown field `nmae`"),
        (b"[[close]]\ncode = 0x1007\nname = 'A'", "A (close code 0x1007, line 2) has the number"),
        (b"\n\xff", "line 2: this is not UTF-8"),
        (&too_long, "a codes file has at most 256 KiB"),
    ] {
        fs::write(folder.path().join("bad.toml"), contents).unwrap();
        for line in [
            "explain",
            "listen /ip4/127.0.0.1/tcp/0 --key new",
            "dial /ip4/127.0.0.1/tcp/1 --key new",
            "pipe - out",
        ] {
            let finished = run_in(&folder, &format!("{line} --codes bad.toml")).await;
            finished.assert_failure(2, &format!("bad codes file 'bad.toml': {cause}"));
            assert_eq!(finished.stdout, "");
        }
    }
    assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"kept");
    assert!(!folder.path().join("new").exists());

    for path in ["missing", "."] {
        let finished = run_in(&folder, &format!("explain --codes {path}")).await;
        finished.assert_failure(2, &format!("cannot read codes file '{path}': "));
    }
    run(&["--codes", CHAIN, "demo"]).await.assert_failure(2, "--codes needs one of the commands");
}

#[tokio::test]
async fn files_merge_wherever_they_are_given_and_a_clash_names_both() {
    let folder = tempdir().unwrap();
    for (path, contents) in [
        ("a", "[[close]]\ncode = 0x10001\nname = 'FIRST'"),
        ("b", "\u{feff}[[close]]\r\ncode = 65538\r\nname = 'second'\r\nadvice = 'Back_Off'\r\n"),
        ("c", "\n\n[[close]]\ncode = 0x10001\nname = 'THIRD'"),
    ] {
        fs::write(folder.path().join(path), contents).unwrap();
    }
    for line in ["explain --codes a --codes=b --codes a", "--codes=a explain --codes=b"] {
        let events = run_in(&folder, &format!("--json {line}")).await.assert_success().events();
        let [.., first, second] = &*events else { panic!("{events:?}") };
        assert_eq!(
            [&first["name"], &second["name"], &second["advice"]],
            ["FIRST", "SECOND", "back_off"]
        );
    }
    run_in(&folder, "explain --codes a --codes b --codes c").await.assert_failure(
        2,
        "codes files 'a' and 'c' clash: FIRST (close code 0x10001, line 2) and \
         THIRD (close code 0x10001, line 4) have the same number",
    );
}

#[cfg(unix)]
#[tokio::test]
async fn an_endless_file_is_refused() {
    run(&["explain", "--codes", "/dev/zero"]).await.assert_failure(2, "at most 256 KiB");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_path_need_not_be_utf_8() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let folder = tempdir().unwrap();
    fs::copy(CHAIN, folder.path().join(OsStr::from_bytes(b"\xff"))).unwrap();
    let mut explain = command(&["explain", "wrong-fork"]);
    explain.arg(OsStr::from_bytes(b"--codes=\xff")).current_dir(&folder);
    let card = Finished::of(explain.spawn().unwrap()).await;
    assert!(card.assert_success().stdout.starts_with("close code WRONG_FORK"), "{card:?}");
}

#[tokio::test]
async fn a_pipe_does_not_write_to_one() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("codes");
    fs::copy(CHAIN, &path).unwrap();
    for (line, output) in [
        ("- ./codes", "TO"),
        ("srt://127.0.0.1:0?mode=listener - --stats 1s --stats-file ./codes", "--stats-file"),
    ] {
        let finished = run_in(&folder, &format!("pipe {line} --codes codes")).await;
        finished.assert_failure(2, &format!("{output} and --codes are the same file"));
        assert_eq!(fs::read(&path).unwrap(), fs::read(CHAIN).unwrap());
    }
}
