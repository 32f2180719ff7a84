use std::{ops::Range, panic};

use crate::sim::scenario::Scenario;

fn run(seeds: Range<u64>) {
    let (mut failed, mut connected, mut returned) = (Vec::new(), 0, 0);
    for seed in seeds.clone() {
        match panic::catch_unwind(|| Scenario::new(seed).run()) {
            Ok(coverage) => {
                connected += u64::from(coverage.is_connected);
                returned += u64::from(coverage.has_link_returned);
            }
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
    assert!(returned >= (seeds.end - seeds.start) / 20, "links came back in only {returned}");
    println!("{connected} connected, and links came back in {returned}");
}

#[test]
fn invariants_hold_in_random_scenarios() {
    run(0..1000);
}

/// In these, data comes on a new link of a group whose buffer is full, before the link has heard so.
#[test]
fn a_new_link_acknowledges_nothing_that_its_group_has_no_place_for() {
    for seed in [91_474, 96_244] {
        assert!(Scenario::new(seed).run().is_connected);
    }
}

#[test]
#[ignore = "takes minutes; SEEDS=FIRST..END chooses others than 0..100000"]
fn invariants_hold_in_many_random_scenarios() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..100000".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS must be FIRST..END");
    run(first.parse().unwrap()..end.parse().unwrap());
}
