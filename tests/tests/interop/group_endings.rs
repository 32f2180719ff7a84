//! How links and groups end, and how they are refused.

use closecode_tests::{
    drop_in,
    peer::Libsrt::{Full, Packaged},
};
use srt_socket::{
    CloseNotice, CloseReason, ConnectError, Connection, GroupKind, LinkState, RejectCode,
};

use crate::{
    bonded::{BOTH_KINDS, Bonded, MAIN, SPARE, as_group},
    cases::{check_all, pairs},
    libsrt::{BOTH_ROLES, plain_close},
    numbered::compose,
    setup::{Setup, connect_error},
    streams::Flow,
};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_link_that_either_end_closes_has_its_own_reason_and_the_group_goes_on() {
    let cases = pairs(pairs(BOTH_KINDS, BOTH_ROLES), ["by us", "by libsrt"]);
    check_all(cases, async |((kind, role), closed)| {
        let mut group = Bonded::open(kind, role).await;
        // With a link, libsrt loses what came over it alone and has not been played.
        let flow = if kind == GroupKind::Backup { Flow::FromLibsrt } else { Flow::Duplex };
        group.streams.start(flow).await;
        group.streams.assert_intact_after(100).await;
        let (agent, peers) = if closed == "by us" {
            let id = group.our_link(MAIN, |_| true).await.id;
            assert!(group.streams.ours.close_link(id, CloseNotice::user(4001)));
            (CloseReason::new(4001), vec![None])
        } else {
            group.streams.peer.tell(&format!("unlink {MAIN}")).await;
            let mut peers = vec![Some(plain_close())];
            // What our library sends instead if the link has a packet in flight at that moment.
            peers.extend(drop_in::is_on().then_some(Some(CloseReason::INTERNAL)));
            (CloseReason::PEER, peers)
        };
        let link = group.our_link(MAIN, |link| link.state == LinkState::Down).await;
        let record = link.close_record.unwrap();
        assert_eq!(record.agent, agent);
        assert!(peers.contains(&record.peer), "{record:?}");
        assert_eq!(group.libsrts_weights(1).await, [SPARE]);
        group.streams.assert_intact_after(100).await;
        assert_eq!(group.streams.ours.close_record(), None);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn libsrts_close_of_a_group_reads_as_fallback_on_it_and_its_links() {
    check_all(pairs(BOTH_KINDS, BOTH_ROLES), async |(kind, role)| {
        let mut group = Bonded::open(kind, role).await;
        group.streams.start(Flow::FromLibsrt).await;
        group.streams.assert_intact_after(50).await;
        group.streams.ask("close", "closed").await;
        assert_eq!(group.streams.ours.closed().await.peer, Some(plain_close()));
        for weight in [MAIN, SPARE] {
            let link = group.our_link(weight, |link| link.state == LinkState::Down).await;
            assert_eq!(link.close_record.unwrap().peer, Some(plain_close()));
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn libsrt_gets_the_end_of_a_stream_whose_group_we_close_at_once() {
    check_all(pairs(BOTH_KINDS, BOTH_ROLES), async |(kind, role)| {
        let mut group = Bonded::open(kind, role).await;
        let ours = group.streams.ours.clone();
        for number in 0..50 {
            ours.send(&compose(number, 1316)).await.unwrap();
        }
        ours.close(CloseNotice::user(4001)).await.unwrap();
        assert_eq!(ours.closed().await.agent, CloseReason::new(4001));
        assert_eq!(group.streams.ask("await 50", "received").await, "");
        group.streams.ask("end", "ended").await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_group_that_loses_every_link_times_out() {
    check_all(pairs(BOTH_KINDS, BOTH_ROLES), async |(kind, role)| {
        let mut group = Bonded::open(kind, role).await;
        group.streams.start(Flow::Duplex).await;
        group.streams.assert_intact_after(50).await;
        [MAIN, SPARE].into_iter().for_each(|weight| group.relay(weight).cut());
        assert_eq!(group.streams.ours.closed().await.agent, CloseReason::PEERIDLE);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_listener_that_takes_no_groups_rejects_one_with_15() {
    check_all(BOTH_KINDS, async |kind| {
        let setup = Setup::new(Full);
        let (_peer, address) = setup.libsrt_listens().await;
        let call = Connection::connect_group(kind, [address, address], setup.config.clone());
        assert_eq!(connect_error(call.await), ConnectError::Rejected(RejectCode::GROUP));
        assert_eq!(as_group(kind, setup).rejection_of_libsrt().await, [15; 2]);
    })
    .await;
}

#[tokio::test]
async fn our_group_refuses_a_libsrt_that_has_no_groups() {
    check_all(BOTH_KINDS, async |kind| {
        let setup = Setup::new(Packaged);
        let (_peer, address) = setup.libsrt_listens().await;
        let call = Connection::connect_group(kind, [address, address], setup.config);
        // Our library knows groups, so it is the one to refuse.
        let refusal =
            if drop_in::is_on() { ConnectError::Rejected } else { ConnectError::Incompatible };
        assert_eq!(connect_error(call.await), refusal(RejectCode::GROUP));
    })
    .await;
}
