//! Bonding: moving packets between a group's buffers and its links.
//!
//! The handshake is in draft-sharabayko-srt, section 3.2.1.4, "Group Membership Extension"; the rest
//! follows libsrt's behaviour on the wire. Unlike libsrt, a group has one send buffer and one TSBPD
//! buffer, and its links do only loss recovery.

use std::{
    borrow::BorrowMut,
    time::{Duration, Instant},
};

use super::{
    backup_failover::LinkSelection,
    dedup::Deduplicator,
    role::{Aggregate, Member, Membership, Role},
    stability::LinkStability,
};
use crate::{
    Accepting, CloseNotice, CloseReason, CloseRecord, Config, ConfigError, ConnectError,
    Connection, GroupKind, Incoming, LinkState, RejectCode, Route, SocketId,
    connection::Transfer,
    crypto::{Entropy, Keys},
    endpoint::{GROUP_ID_BIT, initial_seq},
    handshake::{HandshakeState, Negotiated},
    packet::handshake::GroupMembership,
    receive::bonding as receive,
    send::bonding as send,
    seq::{SeqNo, SeqSpace},
    timing::{KEEPALIVE_INTERVAL, earliest, timestamp},
};

/// A link empties its queue of user data as soon as it is polled.
const QUEUE_RETRY: Duration = Duration::from_millis(1);

pub(super) fn each<L: BorrowMut<Connection>>(
    links: &mut [L],
) -> impl Iterator<Item = &mut Connection> {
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

/// What a new link begins with.
pub(crate) struct LinkParams {
    pub(crate) config: Config,
    /// For its handshake.
    pub(crate) initial_seq: SeqNo,
    pub(crate) member: Box<Member>,
}

/// In its methods, `group` is the application's side of the group, which has the buffers.
#[derive(Debug)]
pub(crate) struct Bonding {
    pub(crate) kind: GroupKind,
    /// Of both directions, on every link.
    initial_seq: SeqNo,
    /// The peer's group, known from the first link on.
    peer_id: Option<SocketId>,
    /// Packets before this one are acknowledged or too old.
    oldest_unacknowledged: u64,
    user_data: Deduplicator,
    /// Of the ended links, the one that was heard from last, and when that was.
    last_close: Option<(Instant, CloseRecord)>,
    /// What the group fails with if no link connects.
    connect_error: Option<ConnectError>,
}

impl Bonding {
    pub(crate) fn for_caller(
        now: Instant,
        kind: GroupKind,
        config: Config,
        entropy: &mut Entropy,
    ) -> Result<(Self, Connection), ConfigError> {
        config.check_for_group()?;
        Ok(Self::with_connection(
            now,
            group_id(entropy),
            kind,
            initial_seq(&config, entropy),
            config,
        ))
    }

    pub(crate) fn for_listener(
        now: Instant,
        incoming: &Incoming,
        mut config: Config,
    ) -> Result<(Self, Connection), RejectCode> {
        let request = &incoming.request.handshake;
        let is_allowed = config.live.accepts_groups
            && config
                .check_for_group()
                .inspect_err(|error| tracing::warn!(%error, "group refused"))
                .is_ok();
        let kind = request.extensions.group.and_then(|peer| peer.kind);
        let kind = kind.filter(|_| is_allowed).ok_or(RejectCode::GROUP)?;
        config.stream_id.clone_from(&request.extensions.stream_id);
        let id = incoming.own_group_id.ok_or(RejectCode::GROUP)?;
        Ok(Self::with_connection(now, id, kind, request.initial_seq, config))
    }

    fn with_connection(
        now: Instant,
        id: SocketId,
        kind: GroupKind,
        initial_seq: SeqNo,
        config: Config,
    ) -> (Self, Connection) {
        let route = Route::new(([0, 0, 0, 0], 0).into());
        let mut group = Connection::new(now, id, route, config, HandshakeState::for_group());
        group.role =
            Role::Aggregate(Box::new(Aggregate { kind: Some(kind), ..Aggregate::default() }));
        let (peer_id, oldest_unacknowledged, user_data, last_close, connect_error) =
            Default::default();
        (
            Self {
                kind,
                initial_seq,
                peer_id,
                oldest_unacknowledged,
                user_data,
                last_close,
                connect_error,
            },
            group,
        )
    }

    /// Makes the bare connection that `Endpoint::new_group` and `accept_group` return.
    pub(crate) fn embed((bonding, mut group): (Self, Connection)) -> Connection {
        if let Role::Aggregate(aggregate) = &mut group.role {
            aggregate.bonding = Some(Box::new(bonding));
        }
        group
    }

    pub(crate) fn exchange_embedded<L: BorrowMut<Connection>>(
        now: Instant,
        group: &mut Connection,
        links: &mut [L],
    ) {
        let Role::Aggregate(aggregate) = &mut group.role else { return };
        let Some(mut bonding) = aggregate.bonding.take() else { return };
        bonding.exchange(now, group, links, false);
        if let Role::Aggregate(aggregate) = &mut group.role {
            aggregate.bonding = Some(bonding);
        }
    }

    /// `None` once the group has ended.
    pub(crate) fn link_params(&self, group: &Connection, weight: u16) -> Option<LinkParams> {
        let transfer = group.transfer.as_ref();
        let next = transfer.map_or(0, |transfer| send::next_index(&transfer.sender));
        // libsrt refuses the highest number, and goes by the group's in any case.
        let seq = SeqSpace::new(self.initial_seq).seq(next).value() % SeqNo::MAX.value();
        let link = Some(GroupMembership { id: group.id(), kind: Some(self.kind), weight });
        group.close_state.is_transferring().then(|| LinkParams {
            config: Config { link, ..group.config.clone() },
            initial_seq: SeqNo::wrapping(seq),
            member: Box::new(Member {
                id: None,
                options_version: group.role.aggregate().map_or(0, |it| it.options_version),
                weight,
                epoch: group.epoch,
                initial_seq: self.initial_seq,
                floor: transfer.map_or(0, |transfer| receive::floor(&transfer.receiver)),
                limit: transfer.map_or(0, |transfer| receive::limit(&transfer.receiver)),
                negotiated: None,
                membership: Membership::Pending,
                stability: LinkStability::new(),
                received_at: None,
                state: LinkState::Connecting,
                is_abandoned: false,
            }),
        })
    }

    pub(crate) fn prepare_link(&self, group: &Connection, incoming: Incoming) -> Accepting {
        let weight = incoming.request.handshake.extensions.group.map_or(0, |peer| peer.weight);
        let is_same = group.config.stream_id == incoming.request.handshake.extensions.stream_id;
        let params = self.link_params(group, weight).filter(|_| is_same);
        incoming.prepare_as(params.map(|it| (it.config, Some(it.member))).ok_or(RejectCode::GROUP))
    }

    /// Keeps the error that tells most: a rejection, else a failure at this end, else a timeout, else
    /// that a link was never dialed.
    pub(super) fn on_connect_error(&mut self, error: ConnectError) {
        let rank = |error| match error {
            ConnectError::Unreachable => 0,
            ConnectError::TimedOut => 1,
            ConnectError::Closed | ConnectError::TooManyConnections => 2,
            ConnectError::Rejected(_) | ConnectError::Incompatible(_) => 3,
        };
        if self.connect_error.is_none_or(|known| rank(known) < rank(error)) {
            self.connect_error = Some(error);
        }
    }

    /// `is_dialing` says that a link which is not among `links` yet may still connect the group.
    pub(super) fn exchange<L: BorrowMut<Connection>>(
        &mut self,
        now: Instant,
        group: &mut Connection,
        links: &mut [L],
        is_dialing: bool,
    ) {
        let was_transferring = group.close_state.is_transferring();
        if was_transferring {
            each(links).for_each(|link| pass_on_options(now, group, link));
            each(links).for_each(|link| self.admit(now, group, link));
            self.receive_from(now, group, links);
        }
        exchange_peer_errors(now, group, links);
        self.send_user_data_over(now, group, links);
        if was_transferring {
            self.retire_ended(now, group, links, is_dialing);
            self.send_over(now, group, links);
            group.advance_close(now, was_transferring);
        }
        if !group.close_state.is_transferring() {
            Self::close_links(now, group, links);
        }
    }

    /// Takes in a link that has just connected, or turns it down.
    pub(super) fn admit(&mut self, now: Instant, group: &mut Connection, link: &mut Connection) {
        let (id, is_sealed) = (group.id(), link.is_sealed());
        let (Role::Aggregate(aggregate), Role::Link(member), Some(link_transfer)) =
            (&mut group.role, &mut link.role, &link.transfer)
        else {
            return;
        };
        let Some(negotiated) = member.negotiated.take().map(|negotiated| *negotiated) else {
            return;
        };
        let peer_id = negotiated.peer_group.map(|peer| peer.id);
        let transfer = group.transfer.get_or_insert_with(|| {
            (self.peer_id, aggregate.is_sealed, group.route) = (peer_id, is_sealed, link.route);
            group.handshake.on_first_link();
            let concluded = (Negotiated { sealed_as: None, ..negotiated }, Keys::default());
            let mut transfer =
                Transfer::new(now, group.epoch, id, &group.config, concluded, false, None);
            send::limit_to(&mut transfer.sender, &link_transfer.sender);
            transfer
        });
        let mismatch = if peer_id != self.peer_id {
            "the link leads to another group"
        } else if aggregate.is_sealed && !is_sealed {
            "the link is not sealed, and the group is"
        } else if link_transfer.sender.max_message() < transfer.sender.max_message() {
            "the link's MSS is too small for the group's messages"
        } else {
            transfer.max_user_data = transfer.max_user_data.min(link_transfer.max_user_data);
            return member.membership = Membership::Joined;
        };
        member.membership = Membership::Left;
        link.abort(now, CloseNotice::engine(CloseReason::LATE).with_message(mismatch));
    }

    /// Takes what the links have received: data, user data and ACKs.
    fn receive_from<L: BorrowMut<Connection>>(
        &mut self,
        now: Instant,
        group: &mut Connection,
        links: &mut [L],
    ) {
        let (Role::Aggregate(aggregate), Some(transfer)) = (&mut group.role, &mut group.transfer)
        else {
            return;
        };
        let mut has_drift_sample = false;
        for (member, link) in joined(links) {
            if receive::collect(&mut transfer.receiver, now, &mut link.receiver, &mut group.stats) {
                member.received_at = Some(now);
            }
            // Paths differ in delay, so the clock is read over one at a time.
            if !has_drift_sample && now < link.last_heard() + 2 * KEEPALIVE_INTERVAL {
                has_drift_sample = true;
                receive::sample_drift(&mut transfer.receiver, &mut link.receiver);
                link.report(&mut aggregate.link_stats);
            }
            while let Some(data) = link.user_data.receive() {
                if self.user_data.admit(now, data.timestamp) {
                    transfer.user_data.deliver(data, &mut group.stats);
                }
            }
            send::on_acknowledged_by_link(
                &mut transfer.sender,
                now,
                send::acknowledged(&link.sender),
            );
        }
        transfer.receiver.advance(now, &mut group.stats);
        joined(links)
            .for_each(|(_, link)| receive::update_link(&transfer.receiver, &mut link.receiver));
    }

    fn send_user_data_over<L: BorrowMut<Connection>>(
        &mut self,
        now: Instant,
        group: &mut Connection,
        links: &mut [L],
    ) {
        let Some(transfer) = &mut group.transfer else { return };
        while joined(links).all(|(_, link)| link.user_data.has_room())
            && let Some((kind, data)) = transfer.user_data.take_outgoing()
        {
            let stamp = self.user_data.stamp(timestamp(group.epoch, now));
            for (_, link) in joined(links) {
                link.user_data.send_copy(kind, stamp, &data);
            }
        }
    }

    /// The group ends with its last link, for the reason of the link that was heard from last.
    fn retire_ended<L: BorrowMut<Connection>>(
        &mut self,
        now: Instant,
        group: &mut Connection,
        links: &mut [L],
        mut is_connecting: bool,
    ) {
        for link in each(links) {
            match link.handshake_result() {
                None => is_connecting = true,
                Some(Err(error)) => self.on_connect_error(error),
                Some(Ok(())) => {}
            }
            if let (Role::Link(member), Some(transfer), Some(record)) =
                (&mut link.role, &link.transfer, link.close_state.record())
                && member.membership == Membership::Joined
            {
                member.membership = Membership::Left;
                let heard = match record.agent {
                    CloseReason::PEERIDLE if transfer.is_unconfirmed() => link.epoch,
                    CloseReason::PEERIDLE | CloseReason::UNSTABLE => transfer.last_heard(),
                    // What was under way on a slower link does not outrank a close.
                    _ => record.time + KEEPALIVE_INTERVAL,
                };
                if self.last_close.as_ref().is_none_or(|&(other, _)| other < heard) {
                    self.last_close = Some((heard, record.clone()));
                }
            }
        }
        match (&self.last_close, self.connect_error) {
            (Some((_, record)), _) if joined(links).next().is_none() => {
                group.close_state.end_with(record.clone())
            }
            (None, Some(error)) if !is_connecting => {
                let outcome = group.handshake.abort(now, error);
                group.on_outcome(now, outcome);
            }
            _ => {}
        }
    }

    /// Judges each link, queues packets on the active ones, and closes one that has stayed unstable.
    fn send_over<L: BorrowMut<Connection>>(
        &mut self,
        now: Instant,
        group: &mut Connection,
        links: &mut [L],
    ) {
        let (Role::Aggregate(aggregate), Some(Transfer { sender, user_data, .. })) =
            (&mut group.role, &mut group.transfer)
        else {
            return;
        };
        send::number_messages(sender, now, &mut group.stats);
        self.oldest_unacknowledged =
            send::oldest_unacknowledged(sender, now, self.oldest_unacknowledged, &mut group.stats);

        let mut selection = LinkSelection::default();
        for (position, (member, link)) in joined(links).enumerate() {
            let acknowledged = send::acknowledged(&link.sender);
            member.stability.observe(now, acknowledged, link.sender.rtt(), sender.latency());
            selection.add(position, member);
        }
        aggregate.deadline = user_data.has_outgoing().then(|| now + QUEUE_RETRY);
        for (position, (member, link)) in joined(links).enumerate() {
            if !selection.has_stable_link() {
                member.stability.restart_unstable_timer(now);
            }
            link.sender.expired_unsent = sender.expired_unsent;
            match self.kind {
                GroupKind::Broadcast => member.stability.activate(now),
                GroupKind::Backup => selection.fail_over(now, position, member),
            }
            let stability = &mut member.stability;
            if stability.is_active && self.oldest_unacknowledged < send::next_index(sender) {
                send::sync_sequence(&mut link.sender, now, self.oldest_unacknowledged);
                send::copy_from(&mut link.sender, now, sender);
                stability.on_queued(now, send::queued_end(&link.sender));
            } else {
                // It keeps its last packet, whose retransmissions find out whether it works.
                let last = send::queued_end(&link.sender).saturating_sub(1);
                send::sync_sequence(&mut link.sender, now, self.oldest_unacknowledged.min(last));
            }

            let receives_until = member.received_at.map(|at| at + KEEPALIVE_INTERVAL);
            let sends = stability.is_active && send::next_index(sender) > 0;
            member.state = if stability.is_unstable() {
                LinkState::Unstable
            } else if sends || self.kind == GroupKind::Broadcast || receives_until > Some(now) {
                LinkState::Active
            } else {
                LinkState::Standby
            };
            let unstable_deadline = stability.unstable_deadline(group.config.peer_idle_timeout);
            let ahead =
                unstable_deadline.filter(|&at| at > now).map(|at| at.min(now + KEEPALIVE_INTERVAL));
            aggregate.deadline = earliest([aggregate.deadline, stability.deadline(), ahead]);
        }

        for link in each(links).filter(|_| selection.has_stable_link()) {
            let (member, limit) = (link.role.member(), group.config.peer_idle_timeout);
            let deadline = member.and_then(|it| it.stability.unstable_deadline(limit));
            if deadline.is_some_and(|at| at <= now) {
                link.abort(now, CloseNotice::engine(CloseReason::UNSTABLE));
            }
        }
    }

    /// The group has ended, so each link tells the peer why.
    fn close_links<L: BorrowMut<Connection>>(
        now: Instant,
        group: &mut Connection,
        links: &mut [L],
    ) {
        let notice = group.close_state.take_notice().unwrap_or_else(|| {
            CloseNotice::engine(CloseReason::LATE).with_message("the group has ended")
        });
        for link in each(links) {
            // Whether all was delivered is for the group to say, and its notice does.
            if let Some(Transfer { sender, .. }) = &mut link.transfer {
                send::skip_to(sender, now, send::queued_end(sender));
            }
            link.abort(now, notice.clone());
        }
    }
}

/// A Peer Error goes over every link, and counts from any.
fn exchange_peer_errors<L: BorrowMut<Connection>>(
    now: Instant,
    group: &mut Connection,
    links: &mut [L],
) {
    let is_due = std::mem::take(&mut group.peer_errors.is_due);
    for link in each(links) {
        if is_due {
            link.send_peer_error();
        }
        let is_joined = link.role.member().is_some_and(|it| it.membership == Membership::Joined);
        if let Some(code) = link.peer_errors.received().filter(|_| is_joined) {
            group.on_peer_error(now, code);
        }
    }
}

fn pass_on_options(now: Instant, group: &Connection, link: &mut Connection) {
    if let (Role::Aggregate(aggregate), Role::Link(member)) = (&group.role, &mut link.role)
        && member.options_version != aggregate.options_version
    {
        member.options_version = aggregate.options_version;
        link.config = Config { link: link.config.link, ..group.config.clone() };
        link.apply_options(now);
    }
}

pub(crate) fn group_id(entropy: &mut Entropy) -> SocketId {
    SocketId(GROUP_ID_BIT + u32::from_be_bytes(entropy.bytes()) % GROUP_ID_BIT)
}
