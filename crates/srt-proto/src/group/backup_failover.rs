//! Failover in a main/backup group: which links are active, and which are on standby.
//!
//! draft-sharabayko-srt, section 3.2.1.4, "Group Membership Extension", names this group type and
//! the links' weights, but gives no rules. Ours are modelled on libsrt's:
//!
//! - The standby link of the highest weight is activated when no active link is
//!   [stable](super::stability), or when it outweighs those that are. It begins with the first packet
//!   that no link has had acknowledged.
//! - An active link goes back to standby once another of at least its weight has passed its probation.
//! - While no link is stable, all are active.
//!
//! [`Bonding`](super::Bonding) applies the choice in `send_over`, which copies the unacknowledged packets to
//! each active link, in a broadcast group too.

use std::time::Instant;

use super::Member;

/// A link's position in the group, and its weight.
type Candidate = Option<(usize, u16)>;

/// The stable link of the highest weight, of each sort. Among equals the earlier one wins.
#[derive(Debug, Default)]
pub(super) struct LinkSelection {
    active: Candidate,
    /// Active, and past its probation.
    established: Candidate,
    standby: Candidate,
}

impl LinkSelection {
    pub(super) fn add(&mut self, position: usize, Member { weight, stability, .. }: &Member) {
        let enter = |best: &mut Candidate| {
            if best.is_none_or(|(_, heaviest)| heaviest < *weight) {
                *best = Some((position, *weight));
            }
        };
        match (stability.is_active, stability.is_unstable()) {
            (_, true) => {}
            (false, false) => enter(&mut self.standby),
            (true, false) => {
                enter(&mut self.active);
                if !stability.is_on_probation() {
                    enter(&mut self.established);
                }
            }
        }
    }

    pub(super) fn has_stable_link(&self) -> bool {
        self.active.or(self.standby).is_some()
    }

    /// Activates a link of a backup group, or puts it on standby. An unstable link that outweighs the
    /// stable ones goes on sending, so that it can show when it has recovered.
    pub(super) fn fail_over(&self, now: Instant, position: usize, link: &mut Member) {
        let outweighs_active = self.active.is_none_or(|(_, weight)| weight < link.weight);
        let is_first_standby = self.standby.is_some_and(|(first, _)| first == position);
        if (is_first_standby && outweighs_active) || !self.has_stable_link() {
            link.stability.activate(now);
        } else if self
            .established
            .is_some_and(|(at, weight)| at != position && weight >= link.weight)
        {
            link.stability.is_active = false;
        }
    }
}
