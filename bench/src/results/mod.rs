//! Medians, ranges and ratios, and how they are printed.

mod hardware;
mod table;
mod target;

pub(crate) use self::{
    hardware::describe_hardware,
    table::Column,
    target::{Goal, Target},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spread {
    pub(crate) least: f64,
    pub(crate) median: f64,
    pub(crate) greatest: f64,
}

impl Spread {
    /// Leaves undefined figures out.
    fn of(figures: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut figures: Vec<f64> = figures.into_iter().filter(|it| !it.is_nan()).collect();
        figures.sort_by(f64::total_cmp);
        let last = figures.len().checked_sub(1)?;
        let median = figures[last / 2].midpoint(figures[last.div_ceil(2)]);
        Some(Self { least: figures[0], median, greatest: figures[last] })
    }
}

/// What each peer measured in each run of one case.
pub(crate) struct Results<T> {
    pub(crate) case: &'static str,
    pub(crate) rows: Vec<(&'static str, Vec<T>)>,
}

impl<T> Results<T> {
    /// Empty for a peer that did not run.
    pub(crate) fn runs(&self, peer: &str) -> &[T] {
        self.rows.iter().find(|(name, _)| *name == peer).map_or(&[], |(_, runs)| runs)
    }

    pub(crate) fn spread(&self, peer: &str, figure: impl Fn(&T) -> f64) -> Option<Spread> {
        Spread::of(self.runs(peer).iter().map(figure))
    }

    pub(crate) fn median(&self, peer: &str, figure: impl Fn(&T) -> f64) -> Option<f64> {
        Some(self.spread(peer, figure)?.median)
    }

    /// Of the medians.
    pub(crate) fn ratio(&self, peer: &str, to: &str, figure: impl Fn(&T) -> f64) -> Option<f64> {
        let ratio = self.median(peer, &figure)? / self.median(to, &figure)?;
        (!ratio.is_nan()).then_some(ratio)
    }

    /// The median of each run's own ratio. Where two peers are close, a host that changes pace
    /// between runs disturbs this far less than the ratio of medians.
    pub(crate) fn paired_ratio(
        &self,
        peer: &str,
        to: &str,
        figure: impl Fn(&T) -> f64,
    ) -> Option<f64> {
        let pairs = self.runs(peer).iter().zip(self.runs(to));
        Some(Spread::of(pairs.map(|(run, other)| figure(run) / figure(other)))?.median)
    }

    /// The one of these peers with the highest median merit, or the first if none has any.
    pub(crate) fn best(&self, peers: &[&'static str], merit: impl Fn(&T) -> f64) -> &'static str {
        let rated = peers.iter().filter_map(|&peer| Some((peer, self.median(peer, &merit)?)));
        rated.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(peers[0], |(peer, _)| peer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_of_medians_and_only_of_what_was_measured() {
        let rows = vec![("a", vec![9.0, 1.0, f64::NAN, 2.0]), ("b", vec![3.0, 100.0, 5.0, 1.0])];
        let results = Results { case: "test", rows };
        let figure = |run: &f64| *run;
        let spread = Spread { least: 1.0, median: 2.0, greatest: 9.0 };
        assert_eq!(results.spread("a", figure), Some(spread));
        assert_eq!(results.ratio("a", "b", figure), Some(0.5));
        assert_eq!(results.ratio("a", "absent", figure), None);
        assert_eq!(results.paired_ratio("a", "b", figure), Some(2.0));
        assert_eq!(results.paired_ratio("a", "absent", figure), None);
        assert_eq!(results.best(&["absent", "b", "a"], figure), "b");
    }
}
