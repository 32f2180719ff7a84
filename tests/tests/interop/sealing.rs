//! libsrt knows nothing of sealed control, so the offer must not disturb it. Our library seals.

use closecode_tests::{drop_in, peer::Libsrt};
use srt_socket::{ConnectError, RejectCode, Sealing};

use crate::{
    cases::{check_all, pairs},
    libsrt::Role,
    setup::Setup,
    streams::Flow,
};

async fn check_offer_and_demand(build: Libsrt) {
    let setup =
        |sealing| Setup::new(build).encrypted(true).ours(|config| config.with_sealing(sealing));
    let seals = drop_in::is_on();
    let accepted = [Sealing::Preferred].into_iter().chain(seals.then_some(Sealing::Required));
    let cases = pairs(accepted, [Role::Caller, Role::Listener, Role::Rendezvous]);
    check_all(cases, |(sealing, role)| {
        let setup = setup(sealing);
        async move {
            let (mut streams, _relay) = setup.open(role).await;
            assert_eq!(streams.ours.is_sealed(), seals);
            streams.start(Flow::Duplex).await;
            streams.assert_intact_after(100).await;
        }
    })
    .await;
    if seals {
        return;
    }

    assert_eq!(setup(Sealing::Required).rejection_of_libsrt().await, [11; 2]);
    let error = setup(Sealing::Required).failure_of_our_call().await;
    assert_eq!(error, ConnectError::Incompatible(RejectCode::UNSECURE));
}

#[tokio::test(flavor = "multi_thread")]
async fn libsrt_streams_unsealed_unless_we_require_a_seal() {
    check_offer_and_demand(Libsrt::Packaged).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_later_libsrt_streams_unsealed_unless_we_require_a_seal() {
    check_offer_and_demand(Libsrt::Full).await;
}
