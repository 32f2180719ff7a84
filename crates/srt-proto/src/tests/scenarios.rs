use std::{ops::Range, panic};

use crate::sim::scenario::Scenario;

fn run(seeds: Range<u64>) {
    let (mut failed, mut connected) = (Vec::new(), 0);
    for seed in seeds.clone() {
        match panic::catch_unwind(|| Scenario::new(seed).run()) {
            Ok(is_connected) => connected += u64::from(is_connected),
            Err(_) => {
                eprintln!("That was seed {seed}.");
                failed.push(seed);
            }
        }
    }
    if let [seed] = failed[..] {
        eprintln!("{:#?}", Scenario::new(seed));
    }
    assert!(failed.is_empty(), "failed with these seeds: {failed:?}");
    assert!(connected >= (seeds.end - seeds.start) * 8 / 10, "only {connected} connected");
}

#[test]
fn invariants_hold_in_random_scenarios() {
    run(0..1000);
}

#[test]
#[ignore = "takes minutes; SEEDS=FIRST..END chooses others than 0..100000"]
fn invariants_hold_in_many_random_scenarios() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..100000".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS must be FIRST..END");
    run(first.parse().unwrap()..end.parse().unwrap());
}
