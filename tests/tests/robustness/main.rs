//! Reasons arrive on bad networks, cancelled calls lose nothing, and a peer's text stays text.

mod arrival;
mod cancellation;
mod plain_text;
#[path = "../conformance/transports.rs"]
mod transports;

use std::time::Duration;

use tokio::time::{Instant, timeout};

/// Runs each of these cases on a connected pair of each transport.
macro_rules! on_every_transport {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            crate::on_every_transport!(@ $case: quic yamux srt webtransport);
        }
    )+};
    (@ $case:ident: $($transport:ident)+) => {$(
        #[tokio::test]
        async fn $transport() {
            let (client, server) = crate::transports::$transport().await;
            crate::bounded(super::$case(&client, &server)).await;
        }
    )+};
}
use on_every_transport;

/// Fails a test that hangs, or that only the timer wakes.
async fn bounded(test: impl Future<Output = ()>) {
    const LIMIT: Duration = Duration::from_secs(120);
    let start = Instant::now();
    assert!(timeout(LIMIT, test).await.is_ok() && start.elapsed() < LIMIT, "the test timed out");
}
