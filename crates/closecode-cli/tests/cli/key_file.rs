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
