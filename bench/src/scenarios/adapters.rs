//! What the codes cost: each adapter beside what it wraps, and the plug-in beside stock libp2p.

use anyhow::Result;

use super::{
    Entrant,
    turns::{Plan, Turns},
};
#[cfg(feature = "libp2p")]
use crate::peers::Carrier;
use crate::{
    harness::{Outcome, Program},
    peers::Peer,
    protocol::Job,
    results::{Column, Goal, Target},
};

/// Many short runs, because the differences are smaller than a shared host's changes of pace.
const PLAN: Plan = Plan::new(15, 200, 300);

/// Without codes, and with them.
const PAIRS: &[[Entrant<Peer>; 2]] = &[
    [("quinn", Peer::Quinn), ("ours-quic", Peer::QuicAdapter)],
    [("yamux", Peer::Yamux), ("ours-yamux", Peer::YamuxAdapter)],
    #[cfg(feature = "libp2p")]
    [("libp2p-tcp", Peer::Libp2p(Carrier::Tcp)), ("ours-libp2p-tcp", Peer::PlugIn(Carrier::Tcp))],
    #[cfg(feature = "libp2p")]
    [
        ("libp2p-quic", Peer::Libp2p(Carrier::Quic)),
        ("ours-libp2p-quic", Peer::PlugIn(Carrier::Quic)),
    ],
];

const CASES: [(&str, Job, &str); 3] = [
    ("transfer", Job::Bulk, "One stream at full speed"),
    ("streams", Job::Streams, "Streams opened for one exchange each"),
    ("connections", Job::Connections, "Connections made for one exchange each"),
];

pub(super) async fn run(turns: &Turns<'_>) -> Result<Vec<Target>> {
    if cfg!(not(feature = "libp2p")) {
        println!("\nThe plug-in is left out, because this build lacks the feature `libp2p`.");
    }
    let mut targets = Vec::new();
    for pair @ [(bare, _), (ours, _)] in PAIRS {
        let entrants = pair.map(|(name, peer)| (name, Program::Rust(peer)));
        for (case, job, title) in CASES {
            let results = turns.compare(case, PLAN, &entrants, job).await?;
            let (unit, rate): (_, fn(&Outcome) -> f64) = match job {
                Job::Bulk => ("Mbit/s", Outcome::megabits_per_second),
                _ => ("Per second", Outcome::exchanges_per_second),
            };
            let columns = [
                Column::new(unit, 0, rate),
                Column::new("Caller CPU %", 0, Outcome::sender_cpu_percent),
                Column::new("Listener CPU %", 0, Outcome::receiver_cpu_percent),
            ];
            results.print(title, bare, &columns);
            let what = format!("adapters: {case}, {ours} / {bare}");
            let ratio = results.paired_ratio(ours, bare, rate);
            let least = if ours.ends_with("quic") { 0.97 } else { 0.95 };
            targets.push(Target::new(what, Goal::AtLeast(least), ratio));
        }
    }
    Ok(targets)
}
