//! Connects, transfers, resets and closes in a loop over every transport, while peers are killed and
//! futures cancelled at random points. It fails unless memory, tasks and file descriptors return to
//! their starting level.
//!
//! ```sh
//! cargo run -p closecode-tests --example soak -- --minutes 10
//! ```

mod caller;
mod ending;
mod levels;
mod listener;
#[cfg(test)]
mod srt_flood;
mod tally;
#[cfg(test)]
mod tests;
mod transports;

use std::{
    panic,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use clap::{Parser, ValueEnum};
use futures::future::join_all;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus as Rng};
use tokio::{runtime, task::JoinSet, time::Instant};

use crate::{
    levels::Levels,
    tally::Tally,
    transports::{Dialer, Listener, Transport},
};

/// What one transport's two endpoints may keep for as long as they live: tables and send buffers at
/// the largest size they had, TLS session tickets, and SRT's last close records.
const ENDPOINT_SLACK: usize = 768 << 10;
/// What the runtime and the libraries may keep once the endpoints are gone.
const PROCESS_SLACK: usize = 128 << 10;

/// A panic in a background task would otherwise go unnoticed.
static PANICS: AtomicU64 = AtomicU64::new(0);

/// Soaks every transport on loopback, and fails if anything leaks.
#[derive(Parser)]
struct Options {
    /// How long to run
    #[arg(long = "minutes", default_value = "10", value_parser = minutes)]
    duration: Duration,
    /// Decides what each connection does; the timing is the machine's
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Callers at a time, on each transport
    #[arg(long, default_value_t = 2)]
    callers: u16,
    /// Leaves out the other transports, to find which one leaks
    #[arg(long)]
    only: Option<Transport>,
}

fn minutes(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(60.0 * text.parse::<f64>()?)?)
}

fn main() {
    run(&Options::parse());
}

fn run(options: &Options) {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        PANICS.fetch_add(1, Ordering::Relaxed);
        print(panic);
    }));
    // The callers run on this thread and all tasks on one other, which `warm_up` thus reaches.
    let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.unwrap().block_on(soak(options));
    assert_eq!(PANICS.load(Ordering::Relaxed), 0, "panics, with seed {}", options.seed);
}

/// Allocates what stays for as long as its thread: the content, and SRT's receive buffer.
async fn warm_up() {
    LazyLock::force(&caller::CONTENT);
    let cold = Levels::now();
    {
        let listener = Listener::bind(Transport::Srt).await;
        Dialer::new(Transport::Srt, listener.address()).connect().await.unwrap();
    }
    cold.regained(usize::MAX).await;
}

async fn soak(options: &Options) {
    warm_up().await;
    let bare = Levels::now();
    let mut rng = Rng::seed_from_u64(options.seed);
    let (mut listeners, mut targets) = (JoinSet::new(), Vec::new());
    let transports = options.only.map_or(Transport::value_variants().into(), |only| vec![only]);
    for &transport in &transports {
        let (listener, tally) = (Listener::bind(transport).await, Arc::<Tally>::default());
        targets.push((Dialer::new(transport, listener.address()), tally.clone()));
        listeners.spawn(listener::serve(listener, Rng::from_rng(&mut rng), tally));
    }
    let idle = Levels::now();
    println!("seed {}\nat the start:       {bare}\nwith the endpoints: {idle}", options.seed);

    let end = Instant::now() + options.duration;
    let callers = targets.iter().flat_map(|target| vec![target; options.callers.into()]);
    join_all(
        callers
            .map(|(dialer, tally)| caller::call_until(end, dialer, Rng::from_rng(&mut rng), tally)),
    )
    .await;
    println!("when calls stop:    {}", Levels::now());

    println!("once they are over: {}", idle.regained(transports.len() * ENDPOINT_SLACK).await);
    let tallies: Vec<_> = targets.into_iter().map(|(_, tally)| tally).collect();
    listeners.shutdown().await;
    println!("without endpoints:  {}", bare.regained(PROCESS_SLACK).await);

    for (transport, tally) in transports.iter().zip(tallies) {
        println!("{transport:?}: {tally}");
        assert!(tally.has_transferred(), "no transfer on {transport:?} was whole");
    }
}
