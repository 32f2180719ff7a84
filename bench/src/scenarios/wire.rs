//! Stream mode at full speed over a veth pair without segmentation offload.

use anyhow::Result;

use super::{
    LIBSRT, LIBSRT_LARGE, OURS, OURS_AES, OURS_C, PIPE, UDP,
    bulk::{self, Route},
    turns::{Turn, Turns},
};
use crate::{
    harness::{Outcome, Wire},
    results::{Goal, Target},
};

const PIPE_AES: &str = "ours-pipe-aes";

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    let mut entrants =
        [LIBSRT, LIBSRT_LARGE, OURS, OURS_AES, OURS_C, UDP].map(Route::alike).to_vec();
    if turns.has_pipe() {
        let encrypted = Route::Pipes("&passphrase=only-a-benchmark&pbkeylen=16");
        entrants.extend([(PIPE, Route::Pipes("")), (PIPE_AES, encrypted)]);
    }
    let wire = Wire::new().await?;
    let transfer = async |route: Route, turn: Turn| route.run(turn.timing, Some(&wire)).await;
    let results = turns.take("wire", bulk::PLAN, &entrants, transfer).await?;

    let libsrt = bulk::print(&results, "Stream mode on a wire, MSS 1500");
    let rate = |peer, to| results.ratio(peer, to, Outcome::megabits_per_second);
    let cpu = results.ratio(PIPE, libsrt, Outcome::cpu_seconds_per_gb);
    Ok(vec![
        Target::new(
            format!("wire: rate, {PIPE} / {libsrt}"),
            Goal::AtLeast(6.0),
            rate(PIPE, libsrt),
        ),
        Target::new(format!("wire: CPU per GB, {PIPE} / {libsrt}"), Goal::AtMost(1.0 / 5.5), cpu),
        Target::new(
            format!("wire: rate, {PIPE_AES} / {PIPE}"),
            Goal::AtLeast(0.8),
            rate(PIPE_AES, PIPE),
        ),
    ])
}
