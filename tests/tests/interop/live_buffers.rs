//! Live buffers that are smaller than latency times rate.

use std::time::Duration;

use closecode_tests::{peer::Libsrt, relay::Link};
use srt_socket::{CloseNotice, Config, SendOptions};

use crate::{
    files::Files,
    libsrt::{ANY_PORT, Role, Session, bounded, text},
    messages,
};

const TICK: Duration = Duration::from_millis(20);

#[tokio::test]
async fn our_default_buffer_grows_for_libsrts_latency() {
    let job = ["obey", "1316", "transtype=0", "latency=60000"];
    let mut session =
        Session::open_with(Role::Listener, ANY_PORT, Config::live(), None, &job).await;
    session.peer.tell("send 100 1000000").await;
    // Twice what it holds at first. The counters have no event to wait for.
    bounded(async {
        while session.ours.stats().packets_received < 16_384 {
            tokio::time::sleep(TICK).await;
        }
    })
    .await;
    let stats = session.ours.stats();
    assert!(session.ours.try_recv(&mut Vec::new()).is_err(), "none was due yet");
    assert_eq!((stats.packets_dropped, stats.receive_buffer_full), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_libsrts_small_buffer_holds_up_is_delivered_or_counted() {
    overrun_a_small_buffer(Libsrt::Packaged).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_libsrt_that_is_sent_our_count_of_expired_messages_ignores_it() {
    overrun_a_small_buffer(Libsrt::Full).await;
}

async fn overrun_a_small_buffer(build: Libsrt) {
    let files = Files::of_size(2_000_000);
    let job = ["receive", text(&files.copy), "transtype=0", "messages=1316", "rcvbuf=94000"];
    let link = Some(Link { delay: Duration::from_millis(50), ..Link::default() });
    let mut session =
        Session::open_on(build, Role::Caller, ANY_PORT, Config::live(), link, &job).await;
    let sent = messages::split(&files.original, 1316);
    messages::send(&session.ours, &sent, SendOptions::default()).await;
    bounded(session.ours.close(CloseNotice::plain())).await.unwrap();
    session.peer.expect("closed").await;

    let (received, stats) = (messages::written_by_libsrt(&files.copy), session.ours.stats());
    let mut rest = sent.iter();
    assert!(received.iter().all(|message| rest.any(|it| it == message)));
    assert!(stats.packets_expired > 0 && stats.peer_window_full > 0, "{stats:?}");
    // libsrt discards what is unread when the SHUTDOWN comes, which is one buffer at most.
    let counted = received.len() + stats.packets_expired as usize;
    assert!(counted + 64 >= sent.len(), "{counted} of {}", sent.len());
}
