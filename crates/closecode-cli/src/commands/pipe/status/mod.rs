//! The status line.

mod health;

use std::time::{Duration, Instant};

use srt_pipe::{Monitor, Side};
use tokio::time::sleep;

use self::health::{Detail, Health};
use crate::output::{self, Output};

const REFRESH: Duration = Duration::from_millis(500);
const BAR_WIDTH: usize = 16;
const COLUMNS: usize = 80;

/// How much is said of the bytes carried.
#[derive(Clone, Copy)]
enum Amount {
    /// With a bar and the time left, if the total is known.
    Whole,
    /// The percentage, or else the bytes.
    Short,
    None,
}

/// From the widest to the narrowest.
const LAYOUTS: [(Amount, Detail); 8] = [
    (Amount::Whole, Detail::Words),
    (Amount::Short, Detail::Words),
    (Amount::Short, Detail::Figures),
    (Amount::None, Detail::Figures),
    (Amount::Short, Detail::States),
    (Amount::None, Detail::States),
    (Amount::Short, Detail::Counts),
    (Amount::None, Detail::Counts),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum When {
    Auto,
    Always,
    Never,
}

/// Keeps the status up to date for ever, or returns at once if none is wanted.
pub(super) async fn show(monitor: &Monitor, sides: &[Side], when: When, output: &Output) {
    let can_redraw = output::can_redraw();
    if output.is_json() || when == When::Never || (when == When::Auto && !can_redraw) {
        return;
    }
    let (mut earlier, mut earlier_at) = (0, Instant::now());
    loop {
        sleep(REFRESH).await;
        let Some(progress) = monitor.progress() else { continue };
        let connections: Vec<_> = sides.iter().map(|&side| monitor.connections(side)).collect();
        // The send buffer takes megabytes at once, which is no progress yet. With many callers, the
        // stream has come as far as the fastest.
        let buffered = connections
            .iter()
            .filter_map(|of_side| of_side.iter().map(|it| it.stats.send_buffer_bytes).min());
        let done = progress.bytes.saturating_sub(buffered.sum::<usize>() as u64);
        let sides: Vec<_> =
            sides.iter().zip(&connections).map(|(&side, it)| Health::of(side, it)).collect();
        let rate = done.saturating_sub(earlier) as f64 / earlier_at.elapsed().as_secs_f64();
        (earlier, earlier_at) = (done, Instant::now());

        let line = line(done, progress.total_bytes, rate, &sides);
        match can_redraw {
            true => output.status(&line).await,
            false => output.human_only(&line).await,
        }
    }
}

/// With links or many callers, it says as much as fits.
fn line(done: u64, total: Option<u64>, rate: f64, sides: &[Health]) -> String {
    let in_layout = |(amount, detail)| {
        let amount = match (amount, total) {
            (Amount::None, _) => None,
            (_, None) => Some(size(done)),
            (Amount::Short, Some(total)) => {
                Some(format!("{}%", (share(done, total) * 100.0) as u8))
            }
            (Amount::Whole, Some(total)) => Some(progress(done, total, rate)),
        };
        let start = amount.into_iter().chain([format!("{:.2} Mbit/s", rate * 8.0 / 1e6)]);
        Vec::from_iter(start.chain(sides.iter().map(|side| side.describe(detail)))).join("  ")
    };
    let is_crowded = sides.iter().any(Health::is_crowded);
    let mut line = String::new();
    for layout in LAYOUTS {
        line = in_layout(layout);
        if !is_crowded || line.len() <= COLUMNS {
            return line;
        }
    }
    line.chars().take(COLUMNS).collect()
}

fn share(done: u64, total: u64) -> f64 {
    if done >= total { 1.0 } else { done as f64 / total as f64 }
}

fn progress(done: u64, total: u64, bytes_per_second: f64) -> String {
    let share = share(done, total);
    let bar = "#".repeat((share * BAR_WIDTH as f64) as usize);
    let left =
        match Duration::try_from_secs_f64(total.saturating_sub(done) as f64 / bytes_per_second) {
            Ok(left) => format!("{}:{:02}", left.as_secs() / 60, left.as_secs() % 60),
            Err(_) => "-:--".to_owned(),
        };
    format!("[{bar:.<BAR_WIDTH$}] {:3}% of {}, {left} left", (share * 100.0) as u8, size(total))
}

pub(super) fn size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|&(unit, _)| bytes as f64 >= unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit),
        None => format!("{bytes} B"),
    }
}

#[cfg(test)]
mod tests {
    use srt_socket::{LinkState, Stats};

    use super::{health::Path, *};

    fn side(side: Side, connections: usize, links: u64) -> Health {
        let mut stats = Stats::default();
        stats.rtt = Some(Duration::from_micros(23_400));
        (stats.packets_received, stats.packets_lost, stats.packets_dropped) = (997, 20, 3);
        let path = Path::of(Side::Source, &stats);
        let state = |id| if id == 2 { LinkState::Down } else { LinkState::Active };
        let links = (0..links).map(|id| (id, state(id), path)).collect();
        Health { side, connections, path, drops: 3, rebuilt: None, links }
    }

    fn stream(sides: &[Health]) -> String {
        line(1_500_000, None, 750e3, sides)
    }

    #[test]
    fn a_stream_shows_its_rate_and_each_connections_health() {
        assert_eq!(
            stream(&[side(Side::Source, 1, 0), side(Side::Sink, 0, 0)]),
            "1.5 MB  6.00 Mbit/s  source: RTT 23.4 ms, loss 2.0%, drops 3  target: waiting"
        );
    }

    #[test]
    fn more_links_or_callers_get_fewer_words() {
        for (connections, links, expected) in [
            (1, 1, "drops 3 [0 active, RTT 23.4 ms, loss 2.0%]"),
            (1, 2, "drops 3 [0 active 23ms 2.0%] [1 active 23ms 2.0%]"),
            (1, 4, "drops 3 [0 active] [1 active] [2 down] [3 active]"),
            (1, 9, "drops 3, 8/9 up"),
            (300, 0, "300 callers, worst RTT 23.4 ms, loss 2.0%, drops 3"),
        ] {
            let line = stream(&[side(Side::Sink, connections, links)]);
            assert_eq!(line, format!("1.5 MB  6.00 Mbit/s  target: {expected}"));
        }
    }

    #[test]
    fn any_number_of_them_fits_with_nothing_cut_off() {
        for (links, drops, total) in
            (1..70).flat_map(|it| [(it, 0, None), (it, 9_999_999, Some(1 << 50))])
        {
            for sink in
                [side(Side::Sink, 1, links), side(Side::Sink, 1, 0), side(Side::Sink, 999, 0)]
            {
                let sides = [side(Side::Source, 1, links), sink].map(|it| Health { drops, ..it });
                let line = line(1 << 49, total, 125e6, &sides);
                let endings = LAYOUTS.map(|(_, detail)| sides[1].describe(detail));
                assert!(line.len() <= 80 && endings.iter().any(|it| line.ends_with(it)), "{line}");
            }
        }
    }

    #[test]
    fn a_file_shows_a_bar_even_if_empty_or_stalled() {
        assert_eq!(progress(250, 1000, 10.0), "[####............]  25% of 1.0 kB, 1:15 left");
        assert_eq!(progress(0, 0, 0.0), "[################] 100% of 0 B, -:-- left");
    }
}
