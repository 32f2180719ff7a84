//! `passphrasefile`, with files as people save them.

use std::{fs, path::Path};

use srt_socket::{ConnectError, Error, Listener, RejectCode, Url, UrlError};
use tempfile::{NamedTempFile, TempPath};

use crate::{in_time, url};

const PASSPHRASE: &str = "open sésame";

fn file(content: impl AsRef<[u8]>) -> TempPath {
    let path = NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, content).unwrap();
    path
}

fn escaped(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("%{byte:02X}")).collect()
}

fn option(path: &Path) -> String {
    format!("passphrasefile={}", escaped(path.as_os_str().as_encoded_bytes()))
}

fn listener() -> Listener {
    let passphrase = escaped(PASSPHRASE.as_bytes());
    let config = url(&format!("srt://:1?passphrase={passphrase}&groupconnect=1")).config().clone();
    Listener::bind("127.0.0.1:0".parse().unwrap(), config).unwrap()
}

fn calling(listener: &Listener, options: &str) -> Url {
    url(&format!("srt://{}?conntimeo=30000&sealing=required&{options}", listener.local_addr()))
}

#[track_caller]
fn assert_refused(parsed: Result<Url, UrlError>, cause: &str) {
    let error = parsed.unwrap_err().to_string();
    assert!(error.starts_with("option passphrasefile: ") && error.contains(cause), "{error}");
    assert!(!error.contains("same"), "{error}");
}

#[tokio::test]
async fn line_ends_and_a_byte_order_mark_are_no_part_of_the_passphrase() {
    let listener = listener();
    for (before, after) in [("", ""), ("", "\n"), ("\u{feff}", "\r\n"), ("\n", "\r\n \r\n")] {
        let file = file(format!("{before}{PASSPHRASE}{after}"));
        let url = calling(&listener, &option(&file));
        assert!(!format!("{url} {url:?}").contains("open"));
        assert!(url.open().await.unwrap().is_sealed(), "{before:?} {after:?}");
    }
}

#[test]
fn a_file_without_one_passphrase_is_refused_with_the_cause() {
    let parse = |options: &str| format!("srt://host:9000?{options}").parse();
    let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (content, cause) in [
        (Vec::new(), "is empty"),
        ("\u{feff}\r\n".into(), "is empty"),
        ("sesame\n".into(), "from 10 to 80 bytes, not 6"),
        ("sesame".repeat(14).into(), "from 10 to 80 bytes, not 84"),
        ("sesame".repeat(1000).into(), "too long"),
        ("open-sesame\nshut-sesame\n".into(), "several lines"),
        ("open-sesame \r\n".into(), "ends with white space"),
        (utf_16("open-sesame"), "UTF-16"),
        (utf_16("\u{feff}芝麻芝麻芝麻"), "UTF-16"),
    ] {
        assert_refused(parse(&option(&file(content))), cause);
    }
    let (good, directory) = (file(PASSPHRASE), tempfile::tempdir().unwrap());
    assert_refused(parse(&option(directory.path())), "cannot read the file");
    assert_refused(parse(&option(&directory.path().join("sesame"))), "cannot read the file");
    assert_refused(parse("passphrasefile="), "the path is missing");
    assert_refused(parse(&format!("{}&passphrase=open-sesame", option(&good))), "together with");
    #[cfg(unix)]
    assert_refused(parse("passphrasefile=/dev/zero"), "too long");
}

#[tokio::test]
async fn a_changed_file_counts_once_it_is_read_again() {
    let (listener, file) = (listener(), file("the old passphrase"));
    let old = calling(&listener, &option(&file));
    fs::write(&file, "").unwrap();
    assert_refused(old.reread_passphrase(), "is empty");

    fs::write(&file, PASSPHRASE).unwrap();
    let refusal = old.open().await.unwrap_err();
    assert!(matches!(refusal, Error::Connect(ConnectError::Rejected(RejectCode::BADSECRET))));
    old.reread_passphrase().unwrap().open().await.unwrap();

    file.close().unwrap();
    assert_refused(old.reread_passphrase(), "cannot read the file");
}

#[tokio::test]
async fn it_holds_for_a_whole_group() {
    let (listener, file, other) = (listener(), file(PASSPHRASE), file(PASSPHRASE));
    let link = |path| format!("srt://{}?{}", listener.local_addr(), option(path));
    let first = calling(&listener, &format!("grouptype=broadcast&{}", option(&file)));
    assert_refused(first.clone().with_link(&link(&other)), "holds for the whole group");

    let _group = first.with_link(&link(&file)).unwrap().open().await.unwrap();
    assert!(in_time(listener.accept()).await.unwrap().is_sealed());
}

/// Other systems have no such names.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_path_need_not_be_utf_8() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let (listener, directory) = (listener(), tempfile::tempdir().unwrap());
    let path = directory.path().join(OsStr::from_bytes(b"cl\xe9"));
    fs::write(&path, PASSPHRASE).unwrap();
    calling(&listener, &option(&path)).open().await.unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_pipe_is_read_only_once() {
    use std::{io::Write, os::fd::AsRawFd};

    let (listener, (reader, mut writer)) = (listener(), std::io::pipe().unwrap());
    writer.write_all(PASSPHRASE.as_bytes()).unwrap();
    drop(writer);
    let url = calling(&listener, &format!("passphrasefile=/dev/fd/{}", reader.as_raw_fd()));
    url.reread_passphrase().unwrap().open().await.unwrap();
}
