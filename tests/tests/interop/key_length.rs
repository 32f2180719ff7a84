//! The key length that two ends agree on, with libsrt at both ends as the control.

use closecode_tests::{
    drop_in,
    peer::{Libsrt::Packaged, Peer},
};
use srt_socket::{Config, Connection, KeyLength, Listener};

use crate::{
    cases::{check_all, pairs},
    libsrt::{self, ANY_PORT, Role, Session},
    setup::{PASSPHRASE, Setup},
};

/// Values of `pbkeylen`, where 0 leaves it open.
const LENGTHS: [usize; 4] = [0, 16, 24, 32];

fn config(length: usize) -> Config {
    let config = Setup::new(Packaged).encrypted(true).config;
    KeyLength::from_bytes(length).into_iter().fold(config, Config::with_key_length)
}

fn arguments(length: usize) -> String {
    format!("obey 1316 transtype=0 passphrase={PASSPHRASE} pbkeylen={length}")
}

fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

fn our_length(connection: &Connection) -> usize {
    connection.stats().key_length.unwrap().bytes()
}

async fn libsrts_length(peer: &mut Peer) -> usize {
    peer.tell("stats").await;
    peer.expect("stats").await.split_once("pbkeylen=").unwrap().1.parse().unwrap()
}

async fn between_libsrts(caller: usize, listener: usize) -> usize {
    let (_listening, address) =
        libsrt::listen(Packaged, ANY_PORT, &words(&arguments(listener))).await;
    let mut calling = libsrt::call(Packaged, address, &words(&arguments(caller)));
    calling.expect("connected").await;
    libsrts_length(&mut calling).await
}

async fn with_libsrt(role: Role, ours: usize, theirs: usize) -> usize {
    let arguments = arguments(theirs);
    let mut session =
        Session::open_with(role, ANY_PORT, config(ours), None, &words(&arguments)).await;
    let length = our_length(&session.ours);
    assert_eq!(libsrts_length(&mut session.peer).await, length, "{role:?}");
    length
}

#[tokio::test(flavor = "multi_thread")]
async fn the_key_is_what_two_libsrts_agree_on_or_the_longer_one_that_our_caller_asked_for() {
    check_all(pairs(LENGTHS, LENGTHS), async |(caller, listener)| {
        let control = between_libsrts(caller, listener).await;
        let usual = [listener, caller, 16].into_iter().find(|&length| length > 0).unwrap();
        assert_eq!(control, if drop_in::is_on() { usual.max(caller) } else { usual });
        assert_eq!(with_libsrt(Role::Caller, caller, listener).await, control.max(caller));
        assert_eq!(with_libsrt(Role::Listener, listener, caller).await, control);

        let listening = Listener::bind(ANY_PORT, config(listener)).unwrap();
        let calling = Connection::connect(listening.local_addr(), config(caller)).await.unwrap();
        assert_eq!(our_length(&calling), control.max(caller));
    })
    .await;
}

/// Which end responds is a matter of chance, in libsrt too.
#[tokio::test(flavor = "multi_thread")]
async fn a_rendezvous_agrees_on_a_length_that_one_end_asked_for() {
    check_all(pairs(LENGTHS, LENGTHS), async |(ours, theirs)| {
        let asked = if (ours, theirs) == (0, 0) { [16; 2] } else { [ours, theirs] };
        let length = with_libsrt(Role::Rendezvous, ours, theirs).await;
        assert!(asked.contains(&length), "{length}");
    })
    .await;
}
