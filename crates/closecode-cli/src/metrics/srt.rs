//! SRT's counters, summed over the connections that a side has and has had.

use std::{
    collections::HashMap,
    fmt, mem,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};
use srt_socket::{LinkId, LinkInfo, LinkState, Stats};

use crate::lock;

/// One connection at one moment.
pub(crate) struct Reading {
    pub(crate) stats: Stats,
    pub(crate) packets_dropped: u64,
    pub(crate) links: Vec<LinkInfo>,
}

/// Where a counter comes from.
enum Origin {
    Connection(fn(&Reading) -> u64),
    /// A group's links have it, and any other connection has it itself.
    Path(fn(&Stats) -> u64),
}

/// Named as in the rows of `--stats`, but `packets_dropped` has a sender's `packets_expired` too.
const COUNTERS: [(&str, &str, Origin); 9] = {
    use Origin::{Connection, Path};
    [
        ("bytes_sent", "Payload sent", Connection(|it| it.stats.bytes_sent)),
        ("bytes_received", "Payload received", Connection(|it| it.stats.bytes_received)),
        ("packets_sent", "Data packets sent", Connection(|it| it.stats.packets_sent)),
        ("packets_received", "Data packets received", Connection(|it| it.stats.packets_received)),
        ("packets_dropped", "Packets given up for good", Connection(|it| it.packets_dropped)),
        ("packets_rebuilt", "Packets that FEC rebuilt", Connection(|it| it.stats.packets_rebuilt)),
        ("packets_lost", "Packets found missing here", Path(|it| it.packets_lost)),
        ("packets_reported_lost", "Packets the peer missed", Path(|it| it.packets_reported_lost)),
        ("packets_retransmitted", "Packets sent again", Path(|it| it.packets_retransmitted)),
    ]
};

type Counts = [u64; COUNTERS.len()];
type LinkCounts = HashMap<(LinkId, SocketAddr), Counts>;

/// The connections under one value of the label `side`.
pub(crate) struct SrtSide {
    name: &'static str,
    open: Box<dyn Fn() -> Vec<Reading> + Send + Sync>,
    totals: Mutex<Totals>,
}

impl SrtSide {
    /// A connection must have left `open` before it is given to [`add_ended`](Self::add_ended).
    pub(crate) fn new(
        name: &'static str,
        open: impl Fn() -> Vec<Reading> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { name, open: Box::new(open), totals: Mutex::default() })
    }

    pub(crate) fn register(registry: &mut Registry, sides: Vec<Arc<Self>>) {
        registry
            .sub_registry_with_prefix("closecode_srt")
            .register_collector(Box::new(Sides(sides)));
    }

    pub(crate) fn add_ended(&self, connection: &Reading) {
        let totals = &mut *lock(&self.totals);
        add(&mut totals.settled, own_counts(connection));
        for link in &connection.links {
            totals.settle(link);
        }
    }

    fn scrape(&self) -> Scrape {
        // Locked first, so that no connection counts both as open and as ended.
        let mut totals = lock(&self.totals);
        let open = (self.open)();
        let links =
            open.iter().flat_map(|it| &it.links).filter(|link| link.state != LinkState::Down);
        let paths = open.iter().map(|it| &it.stats).chain(links.map(|link| &link.stats));
        let rtt = paths.filter_map(|stats| stats.rtt).max();
        Scrape { side: self.name, counts: totals.with_open(&open), connections: open.len(), rtt }
    }
}

#[derive(Default)]
struct Totals {
    /// Of the connections that have ended, and of all links as they were last seen.
    settled: Counts,
    shown: Counts,
    /// The links at the last scrape, and those that only the one before it had.
    links: LinkCounts,
    older_links: LinkCounts,
}

impl Totals {
    fn with_open(&mut self, open: &[Reading]) -> Counts {
        let links = open.iter().flat_map(|connection| &connection.links);
        let links = links.map(|link| ((link.id, link.remote_addr), self.settle(link))).collect();
        self.older_links = mem::replace(&mut self.links, links);

        let mut counts = self.settled;
        open.iter().for_each(|connection| add(&mut counts, own_counts(connection)));
        // For a moment a connection is neither open nor ended. Prometheus would take the dip for a
        // restart, and count all that went before it again.
        self.shown = std::array::from_fn(|index| self.shown[index].max(counts[index]));
        self.shown
    }

    /// Adds what the link has counted since it was last seen, and returns its counts.
    fn settle(&mut self, link: &LinkInfo) -> Counts {
        let key = (link.id, link.remote_addr);
        let before = self.links.remove(&key).or_else(|| self.older_links.remove(&key));
        let before = before.unwrap_or_default();
        let now = COUNTERS.map(|(.., origin)| match origin {
            Origin::Path(read) => read(&link.stats),
            Origin::Connection(_) => 0,
        });
        // A link that is called again starts from zero.
        let gain = |index: usize| now[index].checked_sub(before[index]).unwrap_or(now[index]);
        add(&mut self.settled, std::array::from_fn(gain));
        now
    }
}

fn own_counts(connection: &Reading) -> Counts {
    COUNTERS.map(|(.., origin)| match origin {
        Origin::Connection(read) => read(connection),
        Origin::Path(read) if connection.links.is_empty() => read(&connection.stats),
        Origin::Path(_) => 0,
    })
}

fn add(sum: &mut Counts, counts: Counts) {
    sum.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
}

struct Scrape {
    side: &'static str,
    counts: Counts,
    connections: usize,
    rtt: Option<Duration>,
}

struct Sides(Vec<Arc<SrtSide>>);

impl Collector for Sides {
    fn encode(&self, mut page: DescriptorEncoder<'_>) -> fmt::Result {
        let scrapes: Vec<_> = self.0.iter().map(|side| side.scrape()).collect();
        for (index, (name, help, _)) in COUNTERS.iter().enumerate() {
            let count = |it: &Scrape| Some(ConstCounter::new(it.counts[index]));
            family(&mut page, (name, help, MetricType::Counter), &scrapes, count)?;
        }
        let connections = |it: &Scrape| Some(ConstGauge::new(it.connections as i64));
        family(
            &mut page,
            ("connections", "Open connections", MetricType::Gauge),
            &scrapes,
            connections,
        )?;
        let rtt = |it: &Scrape| it.rtt.map(|rtt| ConstGauge::new(rtt.as_secs_f64()));
        family(
            &mut page,
            ("rtt_seconds", "The longest smoothed RTT", MetricType::Gauge),
            &scrapes,
            rtt,
        )
    }
}

fn family<M: EncodeMetric>(
    page: &mut DescriptorEncoder<'_>,
    (name, help, kind): (&str, &str, MetricType),
    scrapes: &[Scrape],
    metric: impl Fn(&Scrape) -> Option<M>,
) -> fmt::Result {
    let mut family = page.encode_descriptor(name, help, None, kind)?;
    for scrape in scrapes {
        if let Some(metric) = metric(scrape) {
            metric.encode(family.encode_family(&[("side", scrape.side)])?)?;
        }
    }
    Ok(())
}

impl fmt::Debug for Sides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|side| side.name)).finish()
    }
}

#[cfg(test)]
mod tests {
    use srt_socket::{Config, Connection, GroupKind, Listener};

    use super::*;

    const LOST: usize = 6;

    fn lost(packets: u64) -> Reading {
        let mut stats = Stats::default();
        stats.packets_lost = packets;
        Reading { stats, packets_dropped: 0, links: Vec::new() }
    }

    #[test]
    fn a_counter_does_not_dip_while_a_connection_is_neither_open_nor_ended() {
        let side = SrtSide::new("source", Vec::new);
        let shown = |open: &[Reading]| lock(&side.totals).with_open(open)[LOST];
        assert_eq!(shown(&[lost(5), lost(2)]), 7);
        assert_eq!(shown(&[lost(2)]), 7);
        side.add_ended(&lost(6));
        assert_eq!(shown(&[lost(2), lost(1)]), 9);
    }

    #[tokio::test]
    async fn a_links_losses_count_once_though_it_starts_again_or_its_group_ends() {
        let config = Config::live().with_groups(true).unwrap();
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), config).unwrap();
        let links = [listener.local_addr()];
        let group = Connection::connect_group(GroupKind::Broadcast, links, Config::live());
        let link = group.await.unwrap().links().remove(0);
        let group = |packets| {
            let mut link = link.clone();
            link.stats.packets_lost = packets;
            Reading { links: vec![link], ..lost(1000) }
        };
        let side = SrtSide::new("source", Vec::new);
        let shown = |open: &[Reading]| lock(&side.totals).with_open(open)[LOST];
        assert_eq!([5, 8, 1].map(|packets| shown(&[group(packets)])), [5, 8, 9]);
        assert_eq!(shown(&[]), 9);
        side.add_ended(&group(3));
        assert_eq!(shown(&[]), 11);
    }
}
