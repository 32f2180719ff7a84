//! What we aim for, and whether a run got there.

use super::table::print_aligned;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    AtLeast(f64),
    Above(f64),
    AtMost(f64),
    Below(f64),
}

#[derive(Debug)]
pub(crate) struct Target {
    what: String,
    goal: Goal,
    /// `None` if a peer that it needs did not run.
    reached: Option<f64>,
}

impl Target {
    pub(crate) fn new(what: impl Into<String>, goal: Goal, reached: Option<f64>) -> Self {
        Self { what: what.into(), goal, reached }
    }

    pub(crate) fn print_all(targets: &[Self]) {
        println!();
        print_aligned(["Target", "Goal", "Reached", "Verdict"], targets.iter().map(Self::row));
    }

    fn row(&self) -> Vec<String> {
        let (relation, bound, holds): (_, _, fn(&f64, &f64) -> bool) = match self.goal {
            Goal::AtLeast(bound) => ("at least", bound, f64::ge),
            Goal::Above(bound) => ("above", bound, f64::gt),
            Goal::AtMost(bound) => ("at most", bound, f64::le),
            Goal::Below(bound) => ("below", bound, f64::lt),
        };
        let (reached, verdict) = match self.reached {
            Some(reached) if holds(&reached, &bound) => (short(reached), "met"),
            Some(reached) => (short(reached), "MISSED"),
            None => ("-".to_owned(), "not measured"),
        };
        vec![self.what.clone(), format!("{relation} {}", short(bound)), reached, verdict.to_owned()]
    }
}

fn short(figure: f64) -> String {
    ((figure * 1000.0).round() / 1000.0).to_string()
}
