//! QUIC dials in the listener's role, which punch a hole and wait to be called.

use std::time::Duration;

use closecode_libp2p::{CloseCode, quic};

use crate::{
    node::{Make, Wire, in_time},
    support::{Bare, punch, silent_peer, socket_address},
};

#[tokio::test]
async fn the_awaited_call_becomes_the_dialed_connection() {
    for make in [Make::ours(), Make::Stock] {
        let (mut puncher, mut caller) = (Bare::ours(), Bare::bare(make));
        let here = puncher.listen(Wire::Quic.any_port()).await;
        let there = caller.listen(Wire::Quic.any_port()).await;
        let punched = puncher.dial(punch(there)).await;
        caller.dial(here).await;

        assert_eq!(puncher.connected(caller.id).await.0, punched);
        caller.connected(puncher.id).await;
        puncher.handle().close_connection(punched, CloseCode::GATED, "").unwrap();
        assert_eq!(puncher.ending().await.code(), CloseCode::GATED);
    }
}

#[tokio::test]
async fn a_punch_repeats_from_the_listening_port_and_only_one_runs_per_address() {
    let (mut puncher, (socket, there)) = (Bare::ours(), silent_peer(Wire::Quic).await);
    let here = socket_address(&puncher.listen(Wire::Quic.any_port()).await);
    puncher.dial(punch(there.clone())).await;
    for _ in 0..2 {
        assert_eq!(in_time(socket.recv_from(&mut [0; 1500])).await.unwrap(), (64, here));
    }

    puncher.dial(punch(there)).await;
    assert!(puncher.dial_error().await.contains("already under way"));
}

#[tokio::test]
async fn an_unanswered_punch_times_out_and_can_be_tried_again() {
    let config = quic::Config::default().with_handshake_timeout(Duration::from_millis(50));
    let (mut puncher, (_socket, there)) = (Bare::with_quic(config), silent_peer(Wire::Quic).await);
    puncher.listen(Wire::Quic.any_port()).await;
    for _ in 0..2 {
        puncher.dial(punch(there.clone())).await;
        let error = puncher.dial_error().await;
        assert!(error.contains("timed out"), "{error}");
    }
}

#[tokio::test]
async fn a_punch_needs_a_listener() {
    let (mut puncher, (_socket, there)) = (Bare::ours(), silent_peer(Wire::Quic).await);
    puncher.dial(punch(there)).await;
    assert!(puncher.dial_error().await.contains("needs a QUIC listener"));
}
