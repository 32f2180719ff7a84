//! AES-GCM, with a libsrt that has it and with one that does not.

use closecode_tests::{
    drop_in,
    peer::Libsrt::{self, Full, Packaged},
};
use srt_socket::{Cipher, ConnectError, Connection, KeyLength, RejectCode};
use tokio::net::UdpSocket;

use crate::{
    cases::{check_all, pairs},
    fec::{Losses, with_filters},
    libsrt::{ANY_PORT, BOTH_ROLES, Role},
    setup::Setup,
    streams::{Flow, Streams},
    wire::{DataHeader, Wire},
};

fn ours_only(build: Libsrt) -> Setup {
    Setup::new(build).encrypted(true).ours(|config| config.with_cipher(Cipher::Gcm))
}

pub(crate) fn with_gcm(setup: Setup) -> Setup {
    setup.encrypted(true).ours(|config| config.with_cipher(Cipher::Gcm)).theirs("cryptomode=2")
}

async fn assert_all_decrypted(streams: &mut Streams) {
    let stats = streams.ours.stats();
    assert_eq!((stats.cipher, stats.packets_undecryptable), (Some(Cipher::Gcm), 0));
    assert_eq!(streams.libsrts_count("undecrypted").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn streams_cross_in_every_role_direction_and_key_size() {
    let keys = [KeyLength::Aes128, KeyLength::Aes192, KeyLength::Aes256];
    let roles = [Role::Caller, Role::Listener, Role::Rendezvous];
    check_all(pairs(pairs(roles, Flow::ALL), keys), async |((role, flow), key)| {
        let setup = with_gcm(Setup::new(Full))
            .ours(|config| config.with_key_length(key))
            .theirs(&format!("pbkeylen={}", key.bytes()));
        let (mut streams, _relay) = setup.open(role).await;
        streams.start(flow).await;
        streams.assert_intact_after(200).await;
        assert_all_decrypted(&mut streams).await;
        assert_eq!(streams.ours.stats().key_length, Some(key));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn keys_change_on_a_clean_link_and_under_loss() {
    check_all(pairs(pairs(BOTH_ROLES, Flow::ALL), [0.0, 0.05]), async |((role, flow), loss)| {
        let setup = with_gcm(Setup::new(Full))
            .ours(|config| config.with_key_refresh(256, 100).unwrap())
            .theirs("kmrefreshrate=256 kmpreannounce=100");
        let (mut streams, relay) = setup.open(role).await;
        relay.set_loss(loss);
        streams.start(flow).await;
        streams.assert_intact_after(1000).await;
        let stats = streams.ours.stats();
        assert_eq!(stats.send_key_changes >= 3, flow.we_send(), "{stats:?}");
        assert_eq!(stats.receive_key_changes >= 3, flow.libsrt_sends(), "{stats:?}");
        assert_eq!(relay.to_server().dropped + relay.to_client().dropped > 20, loss > 0.0);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_listener_without_a_cipher_follows_the_caller() {
    let setups = [
        (Role::Caller, ours_only(Full)),
        (Role::Listener, Setup::new(Full).encrypted(true).theirs("cryptomode=2")),
    ];
    check_all(setups, async |(role, setup)| {
        let (mut streams, _relay) = setup.open(role).await;
        streams.start(Flow::Duplex).await;
        streams.assert_intact_after(100).await;
        assert_all_decrypted(&mut streams).await;
    })
    .await;
}

/// The bit lies in the flags, the timestamp, the payload or the tag.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn a_packet_with_a_flipped_bit_is_asked_for_again() {
    check_all([7, 11, 16, usize::MAX], async |byte| {
        let setup = with_gcm(Setup::new(Full));
        let (mut peer, libsrt) = setup.libsrt_listens().await;
        let relay = UdpSocket::bind(ANY_PORT).await.unwrap();
        let address = relay.local_addr().unwrap();
        let tamper = async {
            let (mut buffer, mut us, mut packets) = ([0; 1500], None, 0);
            loop {
                let (len, from) = relay.recv_from(&mut buffer).await.unwrap();
                let datagram = &mut buffer[..len];
                let us = *us.get_or_insert(from);
                if DataHeader::parse(datagram).is_some_and(|it| !it.is_retransmitted) {
                    packets += 1;
                    datagram[byte.min(len - 1)] ^= u8::from(packets == 50);
                }
                relay.send_to(datagram, if from == us { libsrt } else { us }).await.unwrap();
            }
        };
        let check = async {
            let ours = Connection::connect(address, setup.config).await.unwrap();
            peer.expect("connected").await;
            let mut streams = Streams::new(ours, peer, setup.largest);
            streams.start(Flow::FromLibsrt).await;
            streams.assert_intact_after(100).await;
            let stats = streams.ours.stats();
            assert_eq!(stats.packets_undecryptable, 1);
            assert!(stats.naks_sent > 0 && stats.packets_received_again > 0, "{stats:?}");
        };
        tokio::select! { () = tamper => {}, () = check => {} }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn ends_that_insist_on_different_ciphers_fail_with_17() {
    check_all([(Cipher::Gcm, 1), (Cipher::Ctr, 2)], async |(ours, theirs)| {
        let setup = (Setup::new(Full).encrypted(true))
            .ours(|config| config.with_cipher(ours))
            .theirs(&format!("cryptomode={theirs}"));
        assert_eq!(setup.clone().rejection_of_libsrt().await, [17; 2]);
        assert_eq!(setup.failure_of_our_call().await, ConnectError::Rejected(RejectCode::CRYPTO));
    })
    .await;
}

/// Only packets towards us are lost, because one that libsrt rebuilds fails its tag there.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs CLOSECODE_LIBSRT"]
async fn with_fec_we_rebuild_libsrts_packets_and_it_takes_ours() {
    let cases = pairs(pairs(BOTH_ROLES, [Flow::ToLibsrt, Flow::FromLibsrt]), [1316, 1436]);
    check_all(cases, async |((role, flow), largest)| {
        let filter = Some("fec,cols:5,rows:4,arq:never");
        let setup = with_gcm(with_filters(Full, filter, filter))
            .ours(|config| config.with_payload_size(largest as usize).unwrap())
            .theirs(&format!("payloadsize={largest}"));
        let (mut streams, relay) = Setup { largest, ..setup }.open(role).await;
        let wire = flow.libsrt_sends().then(|| Wire::losing(&relay, Losses::OneInEachRow.rule()));
        streams.start(flow).await;
        streams.assert_intact_after(200).await;
        assert_all_decrypted(&mut streams).await;
        let stats = streams.ours.stats();
        match wire {
            Some(_) => assert_eq!(stats.packets_rebuilt, Losses::OneInEachRow.count()),
            None => assert!(stats.parity_packets_sent > 0),
        }
    })
    .await;
}

#[tokio::test]
async fn gcm_fails_with_a_libsrt_that_lacks_it() {
    if drop_in::is_on() {
        // The same program gains it from our library.
        let (mut streams, _relay) = ours_only(Packaged).open(Role::Caller).await;
        streams.start(Flow::Duplex).await;
        streams.assert_intact_after(100).await;
        return assert_all_decrypted(&mut streams).await;
    }
    // It has no name for that code, and reports UNKNOWN.
    assert_eq!(ours_only(Packaged).rejection_of_libsrt().await, [17, 0]);
    let error = ours_only(Packaged).failure_of_our_call().await;
    assert_eq!(error, ConnectError::Rejected(RejectCode::UNSECURE));
    assert!(error.to_string().contains("AES-GCM"), "{error}");
}
