//! The SRT engine without I/O, through its public API: `cargo bench -p closecode-bench`.

mod codec;
mod flow;
mod pair;

use criterion::Criterion;
use srt_proto::{Cipher, Config, KeyLength};

use crate::flow::Flow;

/// A full packet, and seven MPEG-TS packets.
const FULL_PAYLOAD: usize = 1456;
const LIVE_PAYLOAD: usize = 1316;

type Setting = fn(Config) -> Config;

const CIPHERS: &[(&str, Setting)] = &[
    ("plain", |config| config),
    ("aes-128-ctr", |config| encrypted(config).with_key_length(KeyLength::Aes128)),
    ("aes-256-ctr", |config| encrypted(config).with_key_length(KeyLength::Aes256)),
    ("aes-128-gcm", |config| encrypted(config).with_cipher(Cipher::Gcm)),
];

fn encrypted(config: Config) -> Config {
    config.with_passphrase("only a benchmark").unwrap()
}

/// Each packet is encrypted and decrypted, so a cipher's cost is its distance from `plain`.
fn ciphers(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cipher");
    for payload in [LIVE_PAYLOAD, FULL_PAYLOAD] {
        for (name, setting) in CIPHERS {
            // Neither congestion control nor a buffer for the latency adds to the time.
            let config =
                Config::live().with_timed_delivery(false).with_payload_size(payload).unwrap();
            let flow = Flow { config: setting(config), write_len: payload, writes: 32, loss: 0.0 };
            flow.measure(&mut group, &format!("{name}/{payload}"));
        }
    }
}

fn state_machine(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("state_machine");
    for (name, loss) in [("clean", 0.0), ("2_percent_loss", 0.02)] {
        let bulk = Flow { config: Config::stream(), write_len: 64 << 10, writes: 4, loss };
        bulk.measure(&mut group, &format!("bulk/{name}"));
        // About 100 Mbit/s.
        let live = Flow { config: Config::live(), write_len: LIVE_PAYLOAD, writes: 10, loss };
        live.measure(&mut group, &format!("live/{name}"));
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    codec::measure(&mut criterion);
    ciphers(&mut criterion);
    state_machine(&mut criterion);
    criterion.final_summary();
}
