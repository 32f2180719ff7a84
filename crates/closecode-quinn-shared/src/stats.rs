//! Waits for what quinn counts but does not announce.

use std::time::Duration;

use quinn::ConnectionStats;
use tokio::{task::yield_now, time};

/// The longest pause between two looks at quinn's counters.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(8);

/// Waits until the connection's counters meet `condition`.
pub async fn stats_show(quinn: &quinn::Connection, condition: impl Fn(&ConnectionStats) -> bool) {
    let mut pause = Duration::ZERO;
    while !condition(&quinn.stats()) {
        // Most often, one turn of quinn's driver is all that is missing.
        if pause.is_zero() {
            yield_now().await
        } else {
            time::sleep(pause).await
        }
        pause = (2 * pause).clamp(Duration::from_millis(1), MAX_POLL_INTERVAL);
    }
}
