//! libsrt knows nothing of sealed control, so the offer must not disturb it.

use closecode_tests::peer::Libsrt;
use srt_socket::{ConnectError, RejectCode, Sealing};

use crate::{cases::check_all, libsrt::Role, setup::Setup, streams::Flow};

async fn check_offer_and_demand(build: Libsrt) {
    let setup =
        |sealing| Setup::new(build).encrypted(true).ours(|config| config.with_sealing(sealing));
    let cases = [Role::Caller, Role::Listener, Role::Rendezvous];
    check_all(cases, |role| {
        let setup = setup(Sealing::Preferred);
        async move {
            let (mut streams, _relay) = setup.open(role).await;
            assert!(!streams.ours.is_sealed());
            streams.start(Flow::Duplex).await;
            streams.assert_intact_after(100).await;
        }
    })
    .await;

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
