//! Draws a scenario from a seed.

use std::{ops::RangeInclusive, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Action, Direction, End, Network, Scenario, Setup};
use crate::{
    Cipher, Config, GroupKind, KeyLength, Mode, Sealing, SendOptions, SocketOption,
    sim::{Bottleneck, Path, Source, ms},
};

struct Generator(StdRng);

impl Generator {
    fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.0.random_ratio(1, odds)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())]
    }

    fn millis(&mut self, range: RangeInclusive<u64>) -> Duration {
        ms(self.0.random_range(range))
    }

    /// What both ends must have in common.
    fn shared_settings(&mut self, is_group: bool) -> Config {
        let choices = [Config::live, Config::live, Config::message, Config::stream];
        let mut config = if is_group { Config::live() } else { self.pick(&choices)() };
        if self.one_in(3) {
            config = (config.with_passphrase("a shared secret").unwrap())
                .with_cipher(self.pick(&[Cipher::Ctr, Cipher::Gcm]))
                .with_key_length(self.pick(&[
                    KeyLength::Aes128,
                    KeyLength::Aes192,
                    KeyLength::Aes256,
                ]))
                .with_sealing(self.pick(&[Sealing::Off, Sealing::Preferred, Sealing::Required]));
        }
        if is_group {
            config = config.with_groups(true).unwrap();
        } else if config.mode == Mode::Live && self.one_in(3) {
            let filter = format!(
                "fec,cols:{},rows:{},layout:{},arq:{}",
                self.pick(&[2, 3, 4]),
                self.pick(&[1, 2, 4, -3]),
                self.pick(&["even", "staircase"]),
                self.pick(&["never", "onreq", "always"])
            );
            config = config.with_packet_filter(&filter).unwrap();
        }
        config
    }

    /// What each end chooses alone.
    fn own_settings(&mut self, config: Config) -> Config {
        let is_group = config.live.accepts_groups;
        let buffers = [50_000, 200_000, 12_000_000];
        let refresh = self.pick(&[2, 50, 1 << 24]);
        let config = (config.with_mss(self.pick(&[300, 1280, 1500, 1500])).unwrap())
            .with_flow_window(self.pick(&[32, 200, 25_600, 25_600]))
            .and_then(|it| it.with_send_buffer(self.pick(&buffers)))
            .and_then(|it| it.with_receive_buffer(self.pick(&buffers)))
            .and_then(|it| it.with_reorder_tolerance(self.pick(&[0, 0, 10])))
            .and_then(|it| it.with_latency(ms(self.pick(&[0, 20, 120, 120, 1500]))))
            .and_then(|it| it.with_send_drop_delay(self.pick(&[Some(ms(0)), Some(ms(0)), None])))
            .and_then(|it| it.with_key_refresh(refresh, refresh / 2))
            .and_then(|it| it.with_linger(Duration::from_secs(60)))
            .unwrap()
            .with_repeated_naks(!self.one_in(4))
            .with_drift_correction(!self.one_in(4))
            .with_timed_delivery(is_group || !self.one_in(8))
            .with_late_drop(is_group || !self.one_in(5));
        match self.0.random_range(0..8) {
            0 => config.with_max_bandwidth(300_000).unwrap(),
            1 => config.with_measured_input_bandwidth(100_000),
            _ => config,
        }
    }

    fn direction(&mut self, network: Network, is_authenticated: bool) -> Direction {
        let is_good = network == Network::Good;
        let bottleneck = Bottleneck {
            bits_per_second: self.pick(&[2e6, 20e6]),
            queue: ms(self.pick(&[20, 200])),
        };
        let path = Path {
            delay: ms(self.pick(&[0, 1, 10, 40, 150])),
            jitter: ms(self.pick(&[0, 0, 2, 30])),
            loss: self.pick(&[0.0, 0.01, 0.05, if is_good { 0.0 } else { 0.3 }]),
            burstiness: self.pick(&[0.0, 0.0, if is_good { 0.3 } else { 0.9 }]),
            duplication: self.pick(&[0.0, 0.0, 0.1]),
            corruption: match network {
                Network::Corrupting => 0.05,
                Network::Lossy if is_authenticated => self.pick(&[0.0, 0.1]),
                _ => 0.0,
            },
            spares_control: network < Network::Corrupting,
            bottleneck: self.one_in(4).then_some(bottleneck),
        };
        let count = if is_good { 0 } else { self.pick(&[0, 0, 1, 2]) };
        let outage = |_| (self.millis(0..=3000), ms(self.pick(&[50, 500, 2000, 7000])));
        Direction { path, outages: (0..count).map(outage).collect() }
    }

    fn source(&mut self, mode: Mode, is_silent: bool) -> Source {
        let mut options = SendOptions::default();
        if self.one_in(5) {
            options = options.with_ttl(self.millis(1..=300));
        }
        if mode == Mode::Message && self.one_in(4) {
            options = options.with_out_of_order(true);
        }
        // These fit the smallest MSS and window.
        let len =
            if mode == Mode::Live { self.pick(&[8, 100, 200]) } else { self.pick(&[8, 5000]) };
        let count = if is_silent { 0 } else { self.pick(&[1, 30, 300]) };
        Source { count, len, interval: ms(self.pick(&[0, 1, 10])), options }
    }

    /// Cuts a path for longer than the idle timeout, and keeps the group busy until it is back.
    fn fail_path(&mut self, ends: &mut [End; 2], path: usize) {
        let (outage, [calling, listening]) = (
            (self.millis(600..=1500), ms(6000)),
            self.pick(&[[true, true], [true, false], [false, true]]),
        );
        for (end, is_cut) in ends.iter_mut().zip([calling, listening]) {
            end.directions[path].outages.extend(is_cut.then_some(outage));
            end.source.interval = ms(30);
            for (at, action) in &mut end.actions {
                if matches!(action, Action::Close(_) | Action::Abort(_) | Action::Vanish) {
                    *at += ms(7000);
                }
            }
        }
    }

    fn option_change(&mut self) -> Option<(Duration, Action)> {
        use SocketOption::*;
        let (option, value) = self.pick(&[
            (MaxBw, 300_000),
            (MaxBw, -1),
            (SndDropDelay, -1),
            (SndDropDelay, 500),
            (LossMaxTtl, 20),
        ]);
        self.one_in(4).then_some((self.millis(0..=2000), Action::SetOption(option, value)))
    }

    fn actions(&mut self, network: Network, ends_it: bool) -> Vec<(Duration, Action)> {
        let mut actions = vec![(self.millis(0..=2000), Action::SendUserData)];
        if self.one_in(5) {
            let at = self.millis(0..=1000);
            actions.extend([
                (at, Action::StopReading),
                (at + self.millis(1..=3000), Action::ResumeReading),
            ]);
        }
        let code = self.pick(&[0, 7, 7, 4103]);
        let ending = match network {
            // By then the other end, too, has finished its handshake.
            Network::Good => (self.millis(1500..=4000), Action::Close(code)),
            _ => {
                let choices =
                    [Action::Close(code), Action::Close(code), Action::Abort(code), Action::Vanish];
                (self.millis(0..=4000), self.pick(&choices))
            }
        };
        actions.extend(ends_it.then_some(ending));
        actions
    }
}

pub(super) fn scenario(seed: u64) -> Scenario {
    use {GroupKind::*, Network::*, Setup::*};
    let mut random = Generator::new(seed);
    let setup = random.pick(&[Call, Call, Call, Rendezvous, Group(Broadcast), Group(Backup)]);
    let network = random.pick(&[Good, Good, Lossy, Lossy, Lossy, Corrupting]);
    let paths = if let Group(_) = setup { random.pick(&[2, 3]) } else { 1 };
    let shared = random.shared_settings(paths > 1);
    let encryption = &shared.encryption;
    let is_authenticated = encryption.cipher == Some(Cipher::Gcm);

    let closer = random.pick(&[0, 1]);
    let mut ends = [0, 1].map(|side| {
        let (is_silent, ends_it) = (random.one_in(3), network > Good && random.one_in(4));
        End {
            config: random.own_settings(shared.clone()),
            clock_rate: random.pick(&[1.0, 1.0, 0.9999, 1.0001]),
            directions: (0..paths).map(|_| random.direction(network, is_authenticated)).collect(),
            bytes: if is_silent { 0 } else { random.pick(&[1, 20_000, 400_000]) },
            source: random.source(shared.mode, is_silent),
            actions: random.actions(network, side == closer || ends_it),
        }
    });
    for path in 1..paths {
        ends[0].actions.push((ms(random.pick(&[0, 0, 500])), Action::AddLink(path)));
        if network > Good && random.one_in(4) {
            let action = Action::CloseLink(random.pick(&[0, path]));
            ends[random.pick(&[0, 1])].actions.push((random.millis(0..=3000), action));
        }
    }
    if network > Good {
        // The end that was to close may not have had its connection by then.
        ends[0].actions.push((ms(5000), Action::Close(4104)));
    }
    if paths > 1 && random.one_in(2) {
        // On a good network the first path stays, so that the group must come through.
        let path = random.pick(&[usize::from(network == Good), paths - 1]);
        random.fail_path(&mut ends, path);
        // Left alone for so long, an idle path would now and then lose five keep-alives in a row.
        for end in ends.iter_mut().filter(|_| network == Good) {
            let path = &mut end.directions[0].path;
            (path.loss, path.burstiness) = (path.loss.min(0.01), 0.0);
        }
    }
    for end in &mut ends {
        end.actions.extend(random.option_change());
    }
    for end in &mut ends {
        end.actions.extend(random.one_in(2).then_some((ms(0), Action::Coalesce)));
    }
    Scenario { seed, setup, network, ends, tampering: Vec::new() }
}
