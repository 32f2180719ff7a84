//! Bulk transfer over loopback: our SRT engine beside libsrt, taking turns in one run.
//!
//! `cargo bench -p closecode-tests --bench srt_bulk` (needs libsrt; `tests/interop.sh` installs it)
//!
//! Sender and receiver are separate processes, and the receiver checks every byte. We run on default
//! settings, and ratios are to the faster of two tunings of libsrt.

mod our_peer;

use closecode_tests::peer::{Peer, libsrt_peer};

const ROUNDS: usize = 5;
const SECONDS: &str = "3";
const LARGE_BUFFERS: &[&str] =
    &["fc=65536", "sndbuf=96468992", "rcvbuf=96468992", "udp_sndbuf=8388608", "udp_rcvbuf=8388608"];

#[derive(Clone, Copy)]
enum Engine {
    /// With these options.
    Libsrt(&'static [&'static str]),
    Ours,
    OursUnbatched,
}

/// Name, sender and receiver. The first two compete to be the baseline.
const PAIRS: [(&str, Engine, Engine); 6] = [
    ("libsrt, defaults", Engine::Libsrt(&[]), Engine::Libsrt(&[])),
    ("libsrt, buffers", Engine::Libsrt(LARGE_BUFFERS), Engine::Libsrt(LARGE_BUFFERS)),
    ("ours", Engine::Ours, Engine::Ours),
    ("ours, unbatched", Engine::OursUnbatched, Engine::OursUnbatched),
    ("ours to libsrt", Engine::Ours, Engine::Libsrt(&[])),
    ("libsrt to ours", Engine::Libsrt(&[]), Engine::Ours),
];

impl Engine {
    fn spawn(self, arguments: [&str; 5]) -> Peer {
        let this_program = std::env::current_exe().expect("the benchmark's own path");
        match self {
            Self::Libsrt(options) => Peer::spawn(
                libsrt_peer(env!("CARGO_TARGET_TMPDIR")),
                &[&arguments, options].concat(),
            ),
            Self::Ours => Peer::spawn(this_program, &arguments),
            Self::OursUnbatched => {
                Peer::spawn(this_program, &[&arguments[..], &["unbatched"]].concat())
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Sample {
    megabits_per_second: f64,
    cpu_seconds_per_gb: f64,
}

async fn measure(sender: Engine, receiver: Engine) -> Sample {
    let number = |text: &str| text.parse::<f64>().expect("a number");
    let mut receiver = receiver.spawn(["listen", "127.0.0.1", "0", "sink", "-"]);
    let port = receiver.expect("listening").await;
    let mut sender = sender.spawn(["call", "127.0.0.1", &port, "source", SECONDS]);
    sender.expect("connected").await;
    receiver.expect("connected").await;

    let received = receiver.expect("received").await;
    let (bytes, seconds) = received.split_once(' ').expect("bytes and seconds");
    let cpu_seconds =
        number(&sender.expect("closed").await) + number(&receiver.expect("closed").await);
    Sample {
        megabits_per_second: number(bytes) * 8e-6 / number(seconds),
        cpu_seconds_per_gb: cpu_seconds / (number(bytes) * 1e-9),
    }
}

/// The least, the median and the greatest.
fn spread(samples: &[Sample], figure: fn(&Sample) -> f64) -> [f64; 3] {
    let mut values: Vec<f64> = samples.iter().map(figure).collect();
    values.sort_by(f64::total_cmp);
    [0, values.len() / 2, values.len() - 1].map(|index| values[index])
}

async fn compare() {
    let mut samples = PAIRS.map(|_| Vec::new());
    for round in 1..=ROUNDS {
        eprintln!("round {round} of {ROUNDS}");
        for ((_, sender, receiver), samples) in PAIRS.into_iter().zip(&mut samples) {
            samples.push(measure(sender, receiver).await);
        }
    }

    let rate = |samples: &[Sample]| spread(samples, |sample| sample.megabits_per_second);
    let cpu = |samples: &[Sample]| spread(samples, |sample| sample.cpu_seconds_per_gb);
    let baseline = &samples[usize::from(rate(&samples[1])[1] > rate(&samples[0])[1])];
    println!(
        "Stream mode, MSS 1500, {ROUNDS} runs of {SECONDS} s: median (range), ratio to the faster libsrt\n"
    );
    println!("{:<18}{:<34}CPU seconds per GB, both ends", "", "Mbit/s");
    for ((name, ..), row) in PAIRS.into_iter().zip(&samples) {
        let cell = |[least, median, greatest]: [f64; 3], baseline: f64, digits: usize| {
            let figures = format!("{median:.digits$} ({least:.digits$}-{greatest:.digits$})");
            format!("{figures:<22}{:>5.2}x", median / baseline)
        };
        println!(
            "{name:<18}{:<34}{}",
            cell(rate(row), rate(baseline)[1], 0),
            cell(cpu(row), cpu(baseline)[1], 2)
        );
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    if has("listen") || has("call") {
        our_peer::run(&arguments, !has("unbatched")).await.expect("the transfer failed");
    } else if has("--bench") {
        compare().await;
    } else {
        eprintln!("this is a benchmark: run it with `cargo bench`");
    }
}
