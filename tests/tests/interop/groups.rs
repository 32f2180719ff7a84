//! Streams over broadcast and backup groups, while links fail, return and join.

use closecode_tests::peer::Libsrt::Full;
use srt_socket::{CloseReason, GroupKind};

use crate::{
    bonded::{BOTH_KINDS, Bonded, MAIN, SPARE},
    cases::{check_all, pairs},
    gcm::with_gcm,
    libsrt::{BOTH_ROLES, Role},
    setup::Setup,
    streams::Flow,
};

fn every_case() -> Vec<((GroupKind, Role), Flow)> {
    pairs(pairs(BOTH_KINDS, BOTH_ROLES), Flow::ALL)
}

/// Shows that the other link carries the stream by itself.
async fn assert_intact_without(group: &mut Bonded, weight: u16) {
    group.relay(weight).cut();
    group.streams.assert_intact_after(100).await;
}

fn restore(group: &Bonded, weight: u16) {
    group.relay(weight).drop_if(|_, _| false);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_group_delivers_each_message_once() {
    check_all(every_case(), async |((kind, role), flow)| {
        let mut group = Bonded::open(kind, role).await;
        group.streams.start(flow).await;
        group.streams.assert_intact_after(300).await;

        let carriers = if kind == GroupKind::Broadcast { &[MAIN, SPARE][..] } else { &[MAIN] };
        for &weight in carriers {
            let stats = group.our_link(weight, |_| true).await.stats;
            assert_eq!(stats.packets_sent >= 150, flow.we_send(), "{stats:?}");
            let arrived = stats.packets_received + stats.packets_duplicate;
            assert_eq!(arrived >= 150, flow.libsrt_sends(), "{stats:?}");
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_lossy_main_link_costs_no_message() {
    check_all(every_case(), async |((kind, role), flow)| {
        let mut group = Bonded::open(kind, role).await;
        // A backup group may stay on a link that still gets acknowledgements through.
        group.relay(MAIN).set_loss(if kind == GroupKind::Broadcast { 0.4 } else { 0.1 });
        group.streams.start(flow).await;
        group.streams.assert_intact_after(600).await;
        let relay = group.relay(MAIN);
        assert!(relay.to_server().dropped + relay.to_client().dropped > 10);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_main_link_that_is_cut_briefly_carries_the_stream_again() {
    check_all(every_case(), async |((kind, role), flow)| {
        let mut group = Bonded::open(kind, role).await;
        group.streams.start(flow).await;
        group.streams.assert_intact_after(100).await;
        group.relay(MAIN).cut();
        group.streams.await_sent(200).await;
        restore(&group, MAIN);
        group.streams.assert_intact_after(100).await;
        assert_intact_without(&mut group, SPARE).await;
        assert_eq!(group.our_link(MAIN, |_| true).await.close_record, None);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_main_link_that_has_timed_out_is_called_again() {
    check_all(every_case(), async |((kind, role), flow)| {
        let mut group = Bonded::open(kind, role).await;
        group.streams.start(flow).await;
        group.streams.assert_intact_after(100).await;
        group.relay(MAIN).cut();
        let record = group.our_link(MAIN, |it| it.close_record.is_some()).await.close_record;
        let reason = record.unwrap().agent;
        assert!([CloseReason::PEERIDLE, CloseReason::UNSTABLE].contains(&reason), "{reason}");
        assert_eq!(group.libsrts_weights(1).await, [SPARE]);

        restore(&group, MAIN);
        group.complete(MAIN).await;
        group.streams.assert_intact_after(100).await;
        assert_intact_without(&mut group, SPARE).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_link_that_joins_late_can_take_over() {
    let cases = pairs(every_case(), [(MAIN, SPARE), (SPARE, MAIN)]);
    check_all(cases, async |(((kind, role), flow), (first, late))| {
        let mut group = Bonded::with_one_link(Setup::new(Full), kind, role, first).await;
        group.streams.start(flow).await;
        group.streams.assert_intact_after(100).await;
        group.add_link(late).await;
        group.streams.assert_intact_after(100).await;
        assert_intact_without(&mut group, first).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn an_encrypted_group_survives_the_loss_of_its_main_link() {
    check_all(pairs(every_case(), ["CTR", "GCM"]), async |(((kind, role), flow), cipher)| {
        let setup = Setup::new(Full);
        let setup = if cipher == "GCM" { with_gcm(setup) } else { setup.encrypted(true) };
        let mut group = Bonded::with_one_link(setup, kind, role, MAIN).await;
        group.add_link(SPARE).await;
        group.streams.start(flow).await;
        group.streams.assert_intact_after(100).await;
        assert_intact_without(&mut group, MAIN).await;
        let agreed = group.our_link(SPARE, |_| true).await.stats.cipher.unwrap();
        assert_eq!(format!("{agreed:?}").to_uppercase(), cipher);
    })
    .await;
}
