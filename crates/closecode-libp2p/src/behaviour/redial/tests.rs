use std::future::poll_fn;

use closecode::CloseCode;
use tokio::time::{advance, timeout};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn told(code: CloseCode) -> CloseInfo {
    CloseInfo::remote(code).with_authenticated(true)
}

fn close(redial: &mut Redial, peer: PeerId, reason: &CloseInfo) -> Option<Event> {
    redial.on_last_close(peer, Some(&"/memory/1".parse().unwrap()), reason)
}

#[track_caller]
fn scheduled(event: Option<Event>) -> (u32, Duration) {
    match event {
        Some(Event::RedialScheduled { attempt, delay, .. }) => (attempt, delay),
        other => panic!("nothing scheduled: {other:?}"),
    }
}

async fn next_dial(redial: &mut Redial) -> Option<DialOpts> {
    timeout(100_000 * SECOND, poll_fn(|cx| redial.poll(cx))).await.ok()
}

#[tokio::test(start_paused = true)]
async fn delays_double_up_to_the_limit_and_attempts_run_out() {
    let policy = RedialPolicy::default().with_backoff(2 * SECOND, 8 * SECOND).with_max_attempts(4);
    let (mut redial, peer) = (Redial::new(policy), PeerId::random());
    let mut event = close(&mut redial, peer, &told(CloseCode::SHUTDOWN));
    for (expected, longest) in (1..).zip([2, 4, 8, 8]) {
        let ((attempt, delay), start) = (scheduled(event), Instant::now());
        assert_eq!(attempt, expected);
        assert!((longest * SECOND / 2..=longest * SECOND).contains(&delay), "{delay:?}");
        assert!(redial.check_dial(peer).is_err());

        let dial = next_dial(&mut redial).await.unwrap();
        assert!((delay..delay + SECOND / 100).contains(&start.elapsed()));
        assert!(redial.check_dial(peer).is_ok());
        assert!(redial.on_dial_failure(peer, ConnectionId::new_unchecked(usize::MAX)).is_none());
        event = redial.on_dial_failure(peer, dial.connection_id());
    }
    assert!(matches!(event, Some(Event::RedialAbandoned { .. })));
    assert!(next_dial(&mut redial).await.is_none());
}

#[tokio::test(start_paused = true)]
async fn peers_that_were_told_together_come_back_apart() {
    let mut redial = Redial::new(RedialPolicy::default());
    let mut due: Vec<_> = (0..8)
        .map(|_| PeerId::random())
        .map(|peer| (scheduled(close(&mut redial, peer, &told(CloseCode::REJECTED))).1, peer))
        .collect();
    due.sort();
    assert_ne!(due[0].0, due[7].0);
    for (_, peer) in due {
        assert_eq!(next_dial(&mut redial).await.unwrap().get_peer_id(), Some(peer));
    }
}

#[tokio::test(start_paused = true)]
async fn a_ban_holds_dials_back_until_it_ends() {
    let (mut redial, peer) = (Redial::new(RedialPolicy::default()), PeerId::random());
    close(&mut redial, peer, &told(CloseCode::GATED));
    advance(3599 * SECOND).await;
    assert_eq!(redial.check_dial(peer).unwrap_err().reason.code(), CloseCode::GATED);
    advance(SECOND).await;
    assert!(redial.check_dial(peer).is_ok());
    assert!(next_dial(&mut redial).await.is_none());
}

#[tokio::test(start_paused = true)]
async fn only_a_peers_authenticated_warning_counts() {
    let (mut redial, peer) = (Redial::new(RedialPolicy::default()), PeerId::random());
    for reason in [
        CloseInfo::remote(CloseCode::GATED),
        CloseInfo::remote(CloseCode::REJECTED),
        CloseInfo::local(CloseCode::GATED).with_authenticated(true),
        CloseInfo::timeout(),
        told(CloseCode::GARBAGE_COLLECTED),
    ] {
        assert!(close(&mut redial, peer, &reason).is_none());
        assert!(redial.check_dial(peer).is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn a_lasting_connection_ends_the_row() {
    let (mut redial, peer) = (Redial::new(RedialPolicy::default()), PeerId::random());
    for (lasted, attempt) in [(SECOND, 1), (SECOND, 2), (STABLE_AFTER, 1)] {
        redial.on_first_connection(peer);
        advance(lasted).await;
        assert_eq!(scheduled(close(&mut redial, peer, &told(CloseCode::REJECTED))).0, attempt);
    }
    redial.on_first_connection(peer);
    assert!(next_dial(&mut redial).await.is_none(), "it is connected already");
}

#[tokio::test(start_paused = true)]
async fn strangers_neither_grow_the_table_nor_push_dialed_peers_out() {
    let (mut redial, peer) =
        (Redial::new(RedialPolicy::default().with_max_peers(4)), PeerId::random());
    close(&mut redial, peer, &told(CloseCode::REJECTED));
    for code in [CloseCode::GATED, CloseCode::SHUTDOWN].repeat(50) {
        assert!(redial.on_last_close(PeerId::random(), None, &told(code)).is_none());
    }
    assert_eq!(redial.peers.len(), 4);
    assert_eq!(next_dial(&mut redial).await.unwrap().get_peer_id(), Some(peer));
    assert!(next_dial(&mut redial).await.is_none(), "only peers that we dialed are redialed");
}

#[tokio::test(start_paused = true)]
async fn extreme_settings_do_not_overflow() {
    let policy = RedialPolicy::default().with_backoff(Duration::MAX, Duration::MAX);
    let mut redial = Redial::new(policy.with_ban(Duration::MAX));
    assert!(redial.policy.delay(u32::MAX) > SECOND);
    for code in [CloseCode::GATED, CloseCode::SHUTDOWN] {
        assert!(close(&mut redial, PeerId::random(), &told(code)).is_some());
    }
}
