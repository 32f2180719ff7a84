//! A steady flow of data from the caller to the listener. Both ends' work is timed.

use std::hint::black_box;

use criterion::{BenchmarkGroup, Throughput, measurement::WallTime};
use srt_proto::{Config, TransferError};

use crate::pair::Pair;

/// Enough to get past the latency and the start of congestion control.
const WARM_UP_ROUNDS: usize = 200;
const MAX_STEPS_A_ROUND: usize = 10_000;

pub(crate) struct Flow {
    pub(crate) config: Config,
    pub(crate) write_len: usize,
    /// How many writes the application tries in each step.
    pub(crate) writes: usize,
    pub(crate) loss: f64,
}

impl Flow {
    /// An iteration is a round, which delivers as much as one step's writes hold.
    pub(crate) fn measure(&self, group: &mut BenchmarkGroup<'_, WallTime>, name: &str) {
        let mut running = None;
        group.throughput(Throughput::Bytes((self.write_len * self.writes) as u64));
        group.bench_function(name, |bencher| {
            let running = running.get_or_insert_with(|| Running::start(self));
            bencher.iter(|| running.round());
        });
    }
}

struct Running {
    pair: Pair,
    data: Vec<u8>,
    writes: usize,
    /// Bytes that were read, and that no round has claimed yet.
    surplus: usize,
}

impl Running {
    fn start(flow: &Flow) -> Self {
        let mut pair = Pair::connect(&flow.config);
        pair.loss = flow.loss;
        let data = vec![0x47; flow.write_len];
        let mut running = Self { pair, data, writes: flow.writes, surplus: 0 };
        (0..WARM_UP_ROUNDS).for_each(|_| running.round());
        running
    }

    fn round(&mut self) {
        for _ in 0..MAX_STEPS_A_ROUND {
            if let Some(surplus) = self.surplus.checked_sub(self.data.len() * self.writes) {
                self.surplus = surplus;
                return;
            }
            self.step();
        }
        panic!("the flow has stalled");
    }

    fn step(&mut self) {
        for _ in 0..self.writes {
            moved(self.pair.caller.connection.write(self.pair.now, &self.data));
        }
        self.pair.step();
        let reader = &mut self.pair.listener.connection;
        while let len @ 1.. = moved(reader.read(usize::MAX, |part| _ = black_box(part))) {
            self.surplus += len;
        }
    }
}

fn moved(result: Result<usize, TransferError>) -> usize {
    match result {
        Err(TransferError::Blocked) => 0,
        result => result.expect("the connection has ended"),
    }
}
