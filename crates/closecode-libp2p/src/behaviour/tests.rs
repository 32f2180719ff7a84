use std::{iter, task::Waker};

use closecode::CloseCode;
use libp2p_swarm::{ListenError, ListenFailure};

use super::*;

/// Denies callers 0 to 9 before the swarm takes any event.
fn after_ten_denials(config: Config) -> Behaviour {
    let mut behaviour = Behaviour::new(config);
    let (address, cause) = (Multiaddr::empty(), deny(CloseCode::GATED.into()));
    let error = ListenError::Denied { cause };
    for connection_id in (0..10).map(ConnectionId::new_unchecked) {
        behaviour.on_swarm_event(FromSwarm::ListenFailure(ListenFailure {
            local_addr: &address,
            send_back_addr: &address,
            error: &error,
            connection_id,
            peer_id: None,
        }));
    }
    behaviour
}

fn last(count: usize) -> Vec<ConnectionId> {
    (10 - count..10).map(ConnectionId::new_unchecked).collect()
}

#[test]
fn only_the_newest_events_wait_for_the_swarm() {
    for limit in [0, 3, 10] {
        let mut behaviour = after_ten_denials(Config::default().with_max_events(limit));
        let next = || match behaviour.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(ToSwarm::GenerateEvent(Event::Refused { connection_id, .. })) => {
                Some(connection_id)
            }
            _ => None,
        };
        assert_eq!(Vec::from_iter(iter::from_fn(next)), last(limit));
    }
}

#[test]
fn only_the_newest_endings_are_remembered() {
    for limit in [0, 3, 10] {
        let handle = after_ten_denials(Config::default().with_close_history(limit)).handle();
        let known = last(10).into_iter().filter(|id| handle.reason(id).is_some());
        assert_eq!(Vec::from_iter(known), last(limit));
    }
}
