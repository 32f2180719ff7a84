//! `srt-socket` under faults that only the kernel or the resolver can cause.

mod full_socket;
mod redial;

use std::time::Duration;

use closecode_tests::netns::Host;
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

fn succeed(command: &mut std::process::Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}
