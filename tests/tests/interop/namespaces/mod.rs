//! `srt-socket` under faults that only the kernel or the resolver can cause.

mod addresses;
mod full_socket;
mod redial;

use std::{fs, process::Command, time::Duration};

use closecode_tests::netns::Host;
use tempfile::NamedTempFile;
use tokio::runtime::Builder;

/// Runs `test` on a runtime in `host`, and turns a hang into a failure.
fn run_in(host: &Host, mut runtime: Builder, test: impl AsyncFnOnce() + Send) {
    host.enter(|| {
        let runtime = runtime.enable_all().build().unwrap();
        let outcome =
            runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), test()).await });
        // A lookup may still be waiting for its answer.
        runtime.shutdown_background();
        outcome.expect("the test timed out");
    });
}

/// Hides a file of the machine, in the test's own mount namespace.
fn replace(path: &str, text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    succeed(Command::new("mount").arg("--bind").arg(file.path()).arg(path));
    file
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}
