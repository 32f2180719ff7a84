//! Timing, endings, expiry and user data.

use std::time::{Duration, Instant};

use closecode_tests::relay::Link;
use srt_socket::{CloseNotice, Config, SendOptions};

use crate::{
    files::Files,
    libsrt::{ANY_PORT, BOTH_ROLES, Role, SPARED, Session, bounded, plain_close, text},
    messages,
};

const LIVE: [&str; 3] = ["transtype=0", "messages=1316", "latency=2000"];
const LATENCY: Duration = Duration::from_secs(2);

async fn open(role: Role, job: &[&str]) -> Session {
    Session::open_with(role, ANY_PORT, Config::live(), None, &[job, &LIVE].concat()).await
}

#[tokio::test]
async fn libsrt_gets_the_end_of_a_stream_that_we_close_at_once() {
    for role in BOTH_ROLES {
        let files = Files::of_size(66_000);
        let mut session = open(role, &["receive", text(&files.copy)]).await;
        assert_eq!(session.ours.stats().send_latency, Some(LATENCY));
        let sent = messages::split(&files.original, 1316);
        messages::send(&session.ours, &sent, SendOptions::default()).await;
        bounded(session.ours.close(CloseNotice::plain())).await.unwrap();
        session.peer.expect("closed").await;
        assert!(messages::written_by_libsrt(&files.copy) == sent);
    }
}

#[tokio::test]
async fn we_play_out_a_stream_that_libsrt_closes_early() {
    for role in BOTH_ROLES {
        let files = Files::of_size(66_000);
        let mut session = open(role, &["send", text(&files.original), "hold=1", "stay=1"]).await;
        let began = Instant::now();
        session.peer.nudge().await;
        // The counters have no event to wait for.
        bounded(async {
            while session.ours.stats().bytes_received < 66_000 {
                tokio::task::yield_now().await;
            }
        })
        .await;
        session.peer.nudge().await;
        assert_eq!(bounded(session.ours.closed()).await.peer, Some(plain_close()));

        let mut first = Vec::new();
        let due = bounded(session.ours.recv(&mut first)).await.unwrap().unwrap().time;
        assert!(due >= began + LATENCY - Duration::from_millis(5) && due <= Instant::now());
        let received = [vec![first], messages::receive(&session.ours, usize::MAX).await].concat();
        assert!(received == messages::split(&files.original, 1316));
    }
}

#[tokio::test]
async fn user_data_of_every_length_leaves_libsrt_unaffected() {
    let files = Files::of_size(1_000_000);
    let mut session = open(Role::Caller, &["receive", text(&files.copy)]).await;
    let sent = messages::split(&files.original, 1316);
    for (number, message) in sent.iter().enumerate() {
        let len = 1 + number % session.ours.max_user_data_len();
        session.ours.send_user_data(number as u32, &vec![b'x'; len]).await.unwrap();
        messages::send(&session.ours, std::slice::from_ref(message), SendOptions::default()).await;
    }
    assert!(sent.len() > session.ours.max_user_data_len());
    bounded(session.ours.close(CloseNotice::plain())).await.unwrap();
    session.peer.expect("closed").await;
    assert!(messages::written_by_libsrt(&files.copy) == sent);
}

/// A repair takes longer than the messages of these two tests live.
async fn on_a_slow_lossy_link(job: &[&str]) -> Session {
    let link = Link {
        loss: 0.03,
        delay: Duration::from_millis(15),
        seed: 3,
        spared: SPARED,
        ..Link::default()
    };
    let arguments = [job, &["messageapi=1", "messages=5000"]].concat();
    Session::open_with(Role::Caller, ANY_PORT, Config::message(), Some(link), &arguments).await
}

#[track_caller]
fn assert_whole_and_in_order(received: &[Vec<u8>], sent: &[Vec<u8>]) {
    let mut rest = sent.iter();
    assert!(received.iter().all(|message| rest.any(|it| it == message)));
    assert!(received.len() >= 5, "{} of {}", received.len(), sent.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn our_expiring_messages_do_not_stall_libsrt() {
    let files = Files::of_size(500_000);
    let sent = messages::split(&files.original, 5000);
    let (last, others) = sent.split_last().unwrap();
    let mut session = on_a_slow_lossy_link(&["receive", text(&files.copy)]).await;
    messages::send(
        &session.ours,
        others,
        SendOptions::default().with_ttl(Duration::from_millis(25)),
    )
    .await;
    session.ours.send(last).await.unwrap();
    bounded(session.ours.close(CloseNotice::plain())).await.unwrap();
    session.peer.expect("closed").await;

    let received = messages::written_by_libsrt(&files.copy);
    assert!(received.last() == Some(last) && session.ours.stats().packets_reported_lost > 0);
    assert_whole_and_in_order(&received, &sent);
}

#[tokio::test(flavor = "multi_thread")]
async fn libsrts_expired_messages_are_dropped_whole() {
    let files = Files::of_size(500_000);
    let session =
        on_a_slow_lossy_link(&["send", text(&files.original), "ttl=25", "pace=5000", "filler=1"])
            .await;
    let (mut received, mut message) = (Vec::new(), Vec::new());
    while bounded(session.ours.recv(&mut message)).await.unwrap().is_some() && message != b"-" {
        received.push(message.clone());
    }
    assert!(session.ours.stats().packets_dropped > 0);
    assert_whole_and_in_order(&received, &messages::split(&files.original, 5000));
}
