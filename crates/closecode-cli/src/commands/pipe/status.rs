//! The status line.

use std::time::{Duration, Instant};

use srt_pipe::{Monitor, Side};
use srt_socket::{LinkInfo, LinkState, Stats};
use tokio::time::sleep;

use super::{links::state_name, side_name};
use crate::output::{self, Output};

const REFRESH: Duration = Duration::from_millis(500);
const BAR_WIDTH: usize = 16;

/// A side's counters and dropped packets, if it is connected, and its links.
type Reading = (Side, Option<(Stats, u64)>, Vec<LinkInfo>);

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
        let read = |&side: &Side| match monitor.connections(side).pop() {
            Some(it) => (side, Some((it.stats, it.packets_dropped)), it.links),
            None => (side, None, Vec::new()),
        };
        let sides: Vec<Reading> = sides.iter().map(read).collect();
        // The send buffer takes megabytes at once, which is no progress yet.
        let buffered = sides
            .iter()
            .filter_map(|(_, stats, _)| *stats)
            .map(|(stats, _)| stats.send_buffer_bytes);
        let done = progress.bytes.saturating_sub(buffered.sum::<usize>() as u64);
        let rate = done.saturating_sub(earlier) as f64 / earlier_at.elapsed().as_secs_f64();
        (earlier, earlier_at) = (done, Instant::now());

        let line = line(done, progress.total_bytes, rate, &sides);
        match can_redraw {
            true => output.status(&line).await,
            false => output.human_only(&line).await,
        }
    }
}

fn line(done: u64, total: Option<u64>, rate: f64, sides: &[Reading]) -> String {
    let amount = total.map_or_else(|| size(done), |total| progress(done, total, rate));
    let mut line = format!("{amount}  {:.2} Mbit/s", rate * 8.0 / 1e6);
    for (side, stats, links) in sides {
        let health = match stats {
            None => "waiting".to_owned(),
            Some((stats, drops)) if links.is_empty() => health(*side, stats, *drops),
            Some((_, drops)) => format!("drops {drops}{}", link_health(*side, links)),
        };
        line += &format!("  {}: {health}", side_name(*side));
    }
    line
}

fn progress(done: u64, total: u64, bytes_per_second: f64) -> String {
    let share = if done >= total { 1.0 } else { done as f64 / total as f64 };
    let bar = "#".repeat((share * BAR_WIDTH as f64) as usize);
    let left =
        match Duration::try_from_secs_f64(total.saturating_sub(done) as f64 / bytes_per_second) {
            Ok(left) => format!("{}:{:02}", left.as_secs() / 60, left.as_secs() % 60),
            Err(_) => "-:--".to_owned(),
        };
    format!("[{bar:.<BAR_WIDTH$}] {:3}% of {}, {left} left", (share * 100.0) as u8, size(total))
}

fn health(side: Side, stats: &Stats, drops: u64) -> String {
    let health = format!("{}, drops {drops}", path_health(side, stats));
    match stats.parity_packets_received {
        0 => health,
        _ => format!("{health}, rebuilt {}", stats.packets_rebuilt),
    }
}

/// A listener sees a link that comes back as a new one, which then stands for both.
fn link_health(side: Side, links: &[LinkInfo]) -> String {
    let is_replaced = |link: &LinkInfo| {
        let has_successor =
            |other: &LinkInfo| other.id > link.id && other.remote_addr == link.remote_addr;
        link.state == LinkState::Down && links.iter().any(has_successor)
    };
    let describe = |link: &LinkInfo| {
        let (id, state) = (link.id, state_name(link.state));
        match link.state {
            LinkState::Connecting | LinkState::Down => format!(" [{id} {state}]"),
            _ => format!(" [{id} {state}, {}]", path_health(side, &link.stats)),
        }
    };
    links.iter().filter(|link| !is_replaced(link)).map(describe).collect()
}

fn path_health(side: Side, stats: &Stats) -> String {
    let (packets, lost) = match side {
        Side::Source => (stats.packets_received + stats.packets_dropped, stats.packets_lost),
        _ => (stats.packets_sent, stats.packets_reported_lost),
    };
    let rtt = stats.rtt.map_or("-".to_owned(), |rtt| format!("{:.1}", rtt.as_secs_f64() * 1e3));
    let loss = 100.0 * lost as f64 / packets.max(1) as f64;
    format!("RTT {rtt} ms, loss {loss:.1}%")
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
    use super::*;

    #[test]
    fn a_stream_shows_its_rate_and_each_connections_health() {
        let mut stats = Stats::default();
        stats.rtt = Some(Duration::from_micros(23_400));
        (stats.packets_received, stats.packets_lost, stats.packets_dropped) = (997, 20, 3);
        assert_eq!(
            line(
                1_500_000,
                None,
                750e3,
                &[(Side::Source, Some((stats, 3)), vec![]), (Side::Sink, None, vec![])]
            ),
            "1.5 MB  6.00 Mbit/s  source: RTT 23.4 ms, loss 2.0%, drops 3  target: waiting"
        );
    }

    #[test]
    fn a_file_shows_a_bar_even_if_empty_or_stalled() {
        assert_eq!(progress(250, 1000, 10.0), "[####............]  25% of 1.0 kB, 1:15 left");
        assert_eq!(progress(0, 0, 0.0), "[################] 100% of 0 B, -:-- left");
    }
}
