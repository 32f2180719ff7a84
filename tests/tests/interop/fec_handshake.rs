//! Agreeing on a packet filter. A repair in each direction shows that both ends use the same.

use closecode_tests::{
    drop_in,
    peer::Libsrt::{Full, Packaged},
};
use srt_socket::{ConnectError, RejectCode};

use crate::{
    cases::{check_all, pairs},
    fec::{Losses, assert_parity_repairs, run, with_filters},
    libsrt::{BOTH_ROLES, Role},
};

const WHOLE: Option<&str> = Some("fec,cols:5,rows:4,layout:even,arq:never");
const AGREED: &str = "fec,arq:never,cols:5,layout:even,rows:4";

#[tokio::test(flavor = "multi_thread")]
async fn the_fields_of_both_ends_are_merged_and_one_ends_filter_holds_for_both() {
    let filters = [
        (WHOLE, None),
        (None, WHOLE),
        (WHOLE, Some("fec")),
        (Some("fec"), WHOLE),
        (Some("fec,cols:5,layout:even"), Some("fec,rows:4,arq:never")),
        (Some("fec,rows:4,arq:never"), Some("fec,cols:5,layout:even")),
    ];
    check_all(pairs(filters, BOTH_ROLES), async |((ours, theirs), role)| {
        let setup = with_filters(Packaged, ours, theirs);
        assert_eq!(assert_parity_repairs(setup, role, Losses::WholeRows).await, AGREED);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn conflicting_filters_are_rejected_with_14() {
    let conflicts = ["fec,cols:6", "fec,rows:-4", "fec,layout:staircase", "fec,arq:always"];
    check_all(conflicts, async |theirs| {
        let setup = with_filters(Packaged, WHOLE, Some(theirs));
        assert_eq!(setup.clone().rejection_of_libsrt().await, [14; 2]);
        assert_eq!(setup.failure_of_our_call().await, ConnectError::Rejected(RejectCode::FILTER));
    })
    .await;
}

/// The ends draw lots for who answers, so each case runs several times. The fields are in libsrt's
/// order: it sorts its own at our first conclusion, and compares a repeated one as text.
#[tokio::test(flavor = "multi_thread")]
async fn a_rendezvous_agrees_on_a_filter() {
    check_all(pairs([false, true], 0..4), async |(encrypted, _)| {
        let setup = with_filters(Packaged, Some(AGREED), Some(AGREED)).encrypted(encrypted);
        assert_eq!(assert_parity_repairs(setup, Role::Rendezvous, Losses::WholeRows).await, AGREED);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_later_libsrt_agrees_on_a_filter_too() {
    let cases = [
        (WHOLE, WHOLE, Role::Caller),
        (WHOLE, WHOLE, Role::Listener),
        (Some(AGREED), Some(AGREED), Role::Rendezvous),
        (WHOLE, None, Role::Caller),
        (WHOLE, None, Role::Listener),
        (None, WHOLE, Role::Listener),
    ];
    check_all(cases, async |(ours, theirs, role)| {
        let setup = with_filters(Full, ours, theirs).encrypted(true);
        assert_eq!(assert_parity_repairs(setup, role, Losses::WholeRows).await, AGREED);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_later_libsrt_listener_drops_a_filter_that_we_did_not_ask_for() {
    let setup = with_filters(Full, None, WHOLE);
    if drop_in::is_on() {
        // Our library keeps it.
        let agreed = assert_parity_repairs(setup, Role::Caller, Losses::WholeRows).await;
        return assert_eq!(agreed, AGREED);
    }
    let (streams, _, flaws) = run(setup, Role::Caller, Losses::WholeRows).await;
    assert_eq!((streams.ours.packet_filter(), flaws), (None, [""; 2].map(String::from)));
}
