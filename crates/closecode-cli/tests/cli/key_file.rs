//! `--key`.

use std::fs;

use crate::{
    node::{SAMPLE_ID, SAMPLE_KEY, listen},
    support::run,
};

const ADDRESS: &str = "/ip4/127.0.0.1/tcp/0";

async fn identity(key: &str) -> String {
    let (_listener, address) = listen(ADDRESS, &["--key", key]).await;
    address.split_once("/p2p/").unwrap().1.to_owned()
}

#[tokio::test]
async fn a_key_from_go_gives_the_identity_that_go_gives() {
    assert_eq!(identity(SAMPLE_KEY).await, SAMPLE_ID);
}

#[tokio::test]
async fn a_missing_key_is_created_for_its_owner_alone_and_then_kept() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("node.key");
    let first = identity(path.to_str().unwrap()).await;
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    assert_eq!(identity(path.to_str().unwrap()).await, first);
}

#[tokio::test]
async fn a_file_that_is_no_key_is_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("notes.txt");
    for text in ["", "not a key"] {
        fs::write(&path, text).unwrap();
        let finished = run(&["listen", ADDRESS, "--key", path.to_str().unwrap()]).await;
        finished.assert_failure(1, "not a private key");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[tokio::test]
async fn a_key_in_another_format_is_told_which_is_wanted_and_is_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("node.key");
    let public = libp2p::identity::Keypair::generate_ed25519().public().encode_protobuf();
    for (format, bytes) in [
        ("PEM", &b"-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"[..]),
        ("an OpenSSH key", b"-----BEGIN OPENSSH PRIVATE KEY-----\r\nc2VjcmV0\r\n"),
        ("JSON", br#"{"id": "Qm", "privKey": "c2VjcmV0"}"#),
        ("base64 text", format!("CAESQ{}==\n", "c2VjcmV0".repeat(10)).as_bytes()),
        ("hexadecimal text", "ab".repeat(32).as_bytes()),
        ("hexadecimal text", format!("0x{}\n", "AB".repeat(32)).as_bytes()),
        ("a raw key", &[0x9d; 32]),
        ("a raw key", &[0x9d; 64]),
        ("DER", &[0x30, 0x82, 0x04, 0xbe]),
        ("a public key", &public),
    ] {
        fs::write(&path, bytes).unwrap();
        let finished = run(&["listen", ADDRESS, "--key", path.to_str().unwrap()]).await;
        finished
            .assert_failure(1, &format!("protobuf encoding but {format}; give the binary form"));
        assert!(!finished.stderr.contains("c2VjcmV0"), "{finished:?}");
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

// Other systems' file names must be Unicode.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn its_path_need_not_be_utf8() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    use crate::support::{Finished, Running, command};

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(OsStr::from_bytes(b"caf\xe9.key"));
    let listen = || {
        let mut listen = command(&["listen", ADDRESS, "--key"]);
        listen.arg(&path);
        listen
    };
    fs::copy(SAMPLE_KEY, &path).unwrap();
    assert!(Running::spawn(listen()).line().await.ends_with(SAMPLE_ID));
    fs::write(&path, "").unwrap();
    Finished::of(listen().spawn().unwrap()).await.assert_failure(1, "but empty");
}
