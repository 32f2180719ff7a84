//! One side's share of the status line.

use std::time::Duration;

use srt_pipe::{ConnectionInfo, Side};
use srt_socket::{LinkInfo, LinkState, Stats};

use super::super::{links::state_name, side_name};

/// How much is said of a side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// `[0 active, RTT 23.4 ms, loss 2.0%]`
    Words,
    /// `[0 active 23ms 2.0%]`
    Figures,
    /// `[0 active]`
    States,
    /// `2/3 up`
    Counts,
}

#[derive(Clone)]
pub(super) struct Health {
    pub(super) side: Side,
    pub(super) connections: usize,
    /// The worst RTT and the worst loss among the connections.
    pub(super) path: Path,
    pub(super) drops: u64,
    /// By FEC, if it is in use.
    pub(super) rebuilt: Option<u64>,
    /// Of the only connection, if it is a group.
    pub(super) links: Vec<(u64, LinkState, Path)>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Path {
    rtt: Option<Duration>,
    loss_percent: f64,
}

impl Health {
    pub(super) fn of(side: Side, connections: &[ConnectionInfo]) -> Self {
        let paths = connections.iter().map(|it| Path::of(side, &it.stats));
        let with_fec = connections.iter().filter(|it| it.stats.parity_packets_received > 0);
        Self {
            side,
            connections: connections.len(),
            path: paths.fold(Path::default(), Path::worst),
            drops: connections.iter().map(|it| it.packets_dropped).sum(),
            rebuilt: with_fec.map(|it| it.stats.packets_rebuilt).reduce(|sum, more| sum + more),
            links: match connections {
                [only] => current_links(side, &only.links),
                _ => Vec::new(),
            },
        }
    }

    /// Whether it has links or several callers, which need the room.
    pub(super) fn is_crowded(&self) -> bool {
        self.connections > 1 || !self.links.is_empty()
    }

    pub(super) fn describe(&self, detail: Detail) -> String {
        let drops =
            if detail == Detail::Words { self.drops.to_string() } else { rounded(self.drops) };
        let path = self.path.describe(detail);
        let text = match (self.connections, path) {
            (0, _) => "waiting".to_owned(),
            (1, _) if !self.links.is_empty() => format!("drops {drops}{}", self.links(detail)),
            (1, Some(path)) => match self.rebuilt {
                Some(rebuilt) => format!("{path}, drops {drops}, rebuilt {rebuilt}"),
                None => format!("{path}, drops {drops}"),
            },
            (1, None) => format!("drops {drops}"),
            (callers, Some(path)) => format!("{callers} callers, worst {path}, drops {drops}"),
            (callers, None) => format!("{callers} callers, drops {drops}"),
        };
        format!("{}: {text}", side_name(self.side))
    }

    fn links(&self, detail: Detail) -> String {
        if detail == Detail::Counts {
            let is_up = |state| matches!(state, LinkState::Active | LinkState::Standby);
            let up = self.links.iter().filter(|&&(_, state, _)| is_up(state)).count();
            return format!(", {up}/{} up", self.links.len());
        }
        let describe = |&(id, state, path): &(u64, LinkState, Path)| {
            let has_path = !matches!(state, LinkState::Connecting | LinkState::Down);
            let (state, gap) =
                (state_name(state), if detail == Detail::Words { ", " } else { " " });
            match path.describe(detail).filter(|_| has_path) {
                Some(path) => format!(" [{id} {state}{gap}{path}]"),
                None => format!(" [{id} {state}]"),
            }
        };
        self.links.iter().map(describe).collect()
    }
}

/// A listener sees a link that comes back as a new one, which then stands for both.
fn current_links(side: Side, links: &[LinkInfo]) -> Vec<(u64, LinkState, Path)> {
    let is_replaced = |link: &LinkInfo| {
        let has_successor =
            |other: &LinkInfo| other.id > link.id && other.remote_addr == link.remote_addr;
        link.state == LinkState::Down && links.iter().any(has_successor)
    };
    let current = links.iter().filter(|link| !is_replaced(link));
    current.map(|link| (link.id.value(), link.state, Path::of(side, &link.stats))).collect()
}

fn rounded(count: u64) -> String {
    let units = [(1_000_000_000, "G"), (1_000_000, "M"), (1000, "k")];
    match units.into_iter().find(|&(unit, _)| count >= 10 * unit) {
        Some((unit, name)) => format!("{}{name}", count / unit),
        None => count.to_string(),
    }
}

impl Path {
    pub(super) fn of(side: Side, stats: &Stats) -> Self {
        let (packets, lost) = match side {
            Side::Source => (stats.packets_received + stats.packets_dropped, stats.packets_lost),
            Side::Sink => (stats.packets_sent, stats.packets_reported_lost),
        };
        Self { rtt: stats.rtt, loss_percent: 100.0 * lost as f64 / packets.max(1) as f64 }
    }

    fn worst(self, other: Self) -> Self {
        Self {
            rtt: self.rtt.max(other.rtt),
            loss_percent: self.loss_percent.max(other.loss_percent),
        }
    }

    fn describe(self, detail: Detail) -> Option<String> {
        let millis = self.rtt.map(|rtt| rtt.as_secs_f64() * 1e3);
        let rtt = |decimals| millis.map_or("-".to_owned(), |rtt| format!("{rtt:.decimals$}"));
        let loss = self.loss_percent;
        match detail {
            Detail::Words => Some(format!("RTT {} ms, loss {loss:.1}%", rtt(1_usize))),
            Detail::Figures => Some(format!("{}ms {loss:.1}%", rtt(0))),
            Detail::States | Detail::Counts => None,
        }
    }
}
