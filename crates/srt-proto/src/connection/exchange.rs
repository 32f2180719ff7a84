//! Moving data and news between a group and its links.

use std::{
    borrow::BorrowMut,
    time::{Duration, Instant},
};

use super::{Connection, Role, Transfer};
use crate::{
    CloseNotice, CloseReason, ConnectError, GroupKind, LinkState,
    crypto::Keys,
    group::{Member, Membership, Survey},
    handshake::Negotiated,
    timing::{KEEPALIVE_INTERVAL, earliest, timestamp},
};

/// A link empties its queue of user data as soon as it is polled.
const QUEUE_RETRY: Duration = Duration::from_millis(1);

fn each<L: BorrowMut<Connection>>(links: &mut [L]) -> impl Iterator<Item = &mut Connection> {
    links.iter_mut().map(BorrowMut::borrow_mut)
}

fn joined<L: BorrowMut<Connection>>(
    links: &mut [L],
) -> impl Iterator<Item = (&mut Member, &mut Transfer)> {
    each(links).filter_map(|link| match (&mut link.role, &mut link.transfer) {
        (Role::Link(member), Some(transfer)) if member.membership == Membership::Joined => {
            Some((&mut **member, transfer))
        }
        _ => None,
    })
}

impl Connection {
    /// Lets a group and its links act on one another. On other connections it does nothing.
    ///
    /// The driver calls it with all of the group's links after any call that takes `&mut self` on
    /// the group, and after a link has handled datagrams or a timeout. It then polls each link as
    /// usual, and sets the group's timer. A link may be left out once it was passed as ended.
    pub fn exchange<L: BorrowMut<Self>>(&mut self, now: Instant, links: &mut [L]) {
        if self.group().is_none() {
            return;
        }
        let was_transferring = self.closer.is_transferring();
        if was_transferring {
            each(links).for_each(|link| self.consider(now, link));
            self.receive_from(now, links);
        }
        self.send_user_data_over(now, links);
        if was_transferring {
            self.retire_ended(now, links);
            self.send_over(now, links);
            self.advance_close(now, was_transferring);
        }
        if !self.closer.is_transferring() {
            self.close_links(now, links);
        }
    }

    /// Takes in a link that has just connected, or turns it down.
    fn consider(&mut self, now: Instant, link: &mut Self) {
        let is_sealed = link.is_sealed();
        let (Role::Group(group), Role::Link(member), Some(carrier)) =
            (&mut self.role, &mut link.role, &link.transfer)
        else {
            return;
        };
        let Some(negotiated) = member.negotiated.take().map(|negotiated| *negotiated) else {
            return;
        };
        let peer_id = negotiated.peer_group.map(|block| block.id);
        let transfer = self.transfer.get_or_insert_with(|| {
            (group.peer_id, group.is_sealed, self.route) = (peer_id, is_sealed, link.route);
            self.handshake.on_first_link();
            let concluded = (Negotiated { sealed_as: None, ..negotiated }, Keys::default());
            let mut transfer =
                Transfer::new(now, self.epoch, self.id, &self.config, concluded, false, None);
            transfer.sender.limit_to(&carrier.sender);
            transfer
        });
        let objection = if peer_id != group.peer_id {
            "the link leads to another group"
        } else if group.is_sealed && !is_sealed {
            "the link is not sealed, and the group is"
        } else if carrier.sender.max_message() < transfer.sender.max_message() {
            "the link's MSS is too small for the group's messages"
        } else {
            transfer.max_user_data = transfer.max_user_data.min(carrier.max_user_data);
            return member.membership = Membership::Joined;
        };
        member.membership = Membership::Gone;
        link.abort(now, CloseNotice::engine(CloseReason::LATE).with_message(objection));
    }

    fn receive_from<L: BorrowMut<Self>>(&mut self, now: Instant, links: &mut [L]) {
        let (Role::Group(group), Some(transfer)) = (&mut self.role, &mut self.transfer) else {
            return;
        };
        let mut has_clock = false;
        for (member, link) in joined(links) {
            if transfer.receiver.collect(now, &mut link.receiver, &mut self.stats) {
                member.received_at = Some(now);
            }
            // Paths differ in delay, so the clock is read over one at a time.
            if !has_clock && now < link.last_heard() + 2 * KEEPALIVE_INTERVAL {
                has_clock = true;
                transfer.receiver.sample_clock(&mut link.receiver);
                link.report(&mut group.link_stats);
            }
            while let Some(data) = link.user_data.receive() {
                if group.user_data.admit(now, data.timestamp) {
                    transfer.user_data.deliver(data, &mut self.stats);
                }
            }
            transfer.sender.on_acknowledged_by_link(now, link.sender.acknowledged_on_link());
        }
        transfer.receiver.advance(now, &mut self.stats);
        joined(links).for_each(|(_, link)| transfer.receiver.lead(&mut link.receiver));
    }

    fn send_user_data_over<L: BorrowMut<Self>>(&mut self, now: Instant, links: &mut [L]) {
        let (Role::Group(group), Some(transfer)) = (&mut self.role, &mut self.transfer) else {
            return;
        };
        while joined(links).all(|(_, link)| link.user_data.has_room())
            && let Some((kind, data)) = transfer.user_data.take_outgoing()
        {
            let stamp = group.user_data.stamp(timestamp(self.epoch, now));
            for (_, link) in joined(links) {
                link.user_data.send_copy(kind, stamp, &data);
            }
        }
    }

    /// The group ends with its last link, for the reason of the link that was heard from last.
    fn retire_ended<L: BorrowMut<Self>>(&mut self, now: Instant, links: &mut [L]) {
        let Role::Group(group) = &mut self.role else { return };
        let (mut failure, mut is_trying) = (None, false);
        for link in each(links) {
            match link.handshake_result() {
                None => is_trying = true,
                // A refusal tells more than a timeout.
                Some(Err(error)) if failure.is_none_or(|it| it == ConnectError::TimedOut) => {
                    failure = Some(error)
                }
                Some(_) => {}
            }
            if let (Role::Link(member), Some(transfer), Some(record)) =
                (&mut link.role, &link.transfer, link.closer.record())
                && member.membership == Membership::Joined
            {
                member.membership = Membership::Gone;
                let heard = match record.agent {
                    CloseReason::PEERIDLE if transfer.is_unconfirmed() => link.epoch,
                    CloseReason::PEERIDLE | CloseReason::UNSTABLE => transfer.last_heard(),
                    // What was under way on a slower link does not outrank a close.
                    _ => record.time + KEEPALIVE_INTERVAL,
                };
                if group.last_ending.as_ref().is_none_or(|&(other, _)| other < heard) {
                    group.last_ending = Some((heard, record.clone()));
                }
            }
        }
        match (&group.last_ending, failure) {
            (Some((_, record)), _) if joined(links).next().is_none() => {
                self.closer.end_with(record.clone())
            }
            (None, Some(error)) if !is_trying => {
                let outcome = self.handshake.abort(now, error);
                self.on_outcome(now, outcome);
            }
            _ => {}
        }
    }

    fn send_over<L: BorrowMut<Self>>(&mut self, now: Instant, links: &mut [L]) {
        let (Role::Group(group), Some(Transfer { sender, user_data, .. })) =
            (&mut self.role, &mut self.transfer)
        else {
            return;
        };
        sender.number_messages(now, &mut self.stats);
        group.first_wanted = sender.first_wanted(now, group.first_wanted, &mut self.stats);

        let mut survey = Survey::default();
        for (position, (member, link)) in joined(links).enumerate() {
            let acknowledged = link.sender.acknowledged_on_link();
            member.duty.observe(now, acknowledged, link.sender.rtt(), sender.latency());
            survey.add(position, &member.duty);
        }
        group.deadline = user_data.has_outgoing().then(|| now + QUEUE_RETRY);
        for (position, (member, link)) in joined(links).enumerate() {
            let duty = &mut member.duty;
            if !survey.has_stable_link() {
                duty.excuse(now);
            }
            match group.kind {
                GroupKind::Broadcast => duty.activate(now),
                GroupKind::Backup => survey.assign(now, position, duty),
            }
            if duty.is_active && group.first_wanted < sender.next_index() {
                link.sender.keep_up_with(now, group.first_wanted);
                link.sender.copy_from(now, sender);
                duty.on_given(now, link.sender.given_end());
            } else {
                // It keeps its last packet, whose repeats find out whether it works.
                let last = link.sender.given_end().saturating_sub(1);
                link.sender.keep_up_with(now, group.first_wanted.min(last));
            }

            let receives_until = member.received_at.map(|at| at + KEEPALIVE_INTERVAL);
            let sends = duty.is_active && sender.next_index() > 0;
            member.state = if duty.is_unstable() {
                LinkState::Unstable
            } else if sends || group.kind == GroupKind::Broadcast || receives_until > Some(now) {
                LinkState::Active
            } else {
                LinkState::Standby
            };
            let hopeless_at = duty.hopeless_at(self.config.peer_idle_timeout);
            let ahead =
                hopeless_at.filter(|&at| at > now).map(|at| at.min(now + KEEPALIVE_INTERVAL));
            group.deadline = earliest([group.deadline, duty.deadline(), ahead]);
        }

        for link in each(links).filter(|_| survey.has_stable_link()) {
            let limit = self.config.peer_idle_timeout;
            if link.member().and_then(|it| it.duty.hopeless_at(limit)).is_some_and(|at| at <= now) {
                link.abort(now, CloseNotice::engine(CloseReason::UNSTABLE));
            }
        }
    }

    fn close_links<L: BorrowMut<Self>>(&mut self, now: Instant, links: &mut [L]) {
        let notice = self.closer.hand_over_notice().unwrap_or_else(|| {
            CloseNotice::engine(CloseReason::LATE).with_message("the group has ended")
        });
        for link in each(links) {
            // Whether all was delivered is for the group to say, and its notice does.
            if let Some(Transfer { sender, .. }) = &mut link.transfer {
                sender.pass_over(now, sender.given_end());
            }
            link.abort(now, notice.clone());
        }
    }
}
