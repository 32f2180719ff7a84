use closecode::{CloseCode, Error};
use srt_socket::{Config, Connection, Endpoint, Listener, RejectCode, Request};

use crate::libsrt::{self, ANY_PORT, bounded};

const IDLE: [&str; 2] = ["receive", "/dev/null"];

#[tokio::test]
async fn stream_ids_of_any_length_cross_both_ways() {
    for id in ["a", "four", "#!::r=live/é,m=publish", &"x".repeat(512)] {
        let (mut peer, address) = libsrt::listen(ANY_PORT, &IDLE).await;
        let _ours =
            Connection::connect(address, Config::stream().stream_id(id).unwrap()).await.unwrap();
        assert_eq!(peer.expect("connected").await, id);

        let listener = Listener::bind(ANY_PORT, Config::stream()).unwrap();
        let _peer =
            libsrt::call(listener.local_addr(), &[IDLE[0], IDLE[1], &format!("streamid={id}")]);
        assert_eq!(bounded(listener.accept()).await.unwrap().stream_id().as_deref(), Some(id));
    }
}

/// What we read when we call a libsrt listener that has this option.
async fn refusal_by_libsrt(option: &str) -> (CloseCode, Option<u64>) {
    let (_peer, address) = libsrt::listen(ANY_PORT, &[IDLE[0], IDLE[1], option]).await;
    match closecode_srt::Connection::connect(address, Config::stream()).await {
        Err(Error::Refused(info)) => (info.code(), info.raw()),
        other => panic!("{option}: {other:?}"),
    }
}

/// What a libsrt caller that has this option reads.
async fn refusal_of_libsrt(listener: &Listener, option: &str) -> u64 {
    libsrt::call(listener.local_addr(), &[IDLE[0], IDLE[1], option])
        .expect("rejected")
        .await
        .parse()
        .unwrap()
}

#[tokio::test]
async fn reject_codes_cross_both_ways() {
    let reject = async |request: Request| {
        Err(RejectCode::new(request.stream_id().unwrap().parse().unwrap()))
    };
    let listener = Endpoint::bind(ANY_PORT).unwrap().listen_with(reject).unwrap();
    let cases = [
        (1403, CloseCode::GATED),
        (1402, CloseCode::REJECTED),
        (2001, CloseCode::NONE),
        (0x10001, CloseCode::new(0x10001)),
    ];
    for (raw, code) in cases {
        assert_eq!(refusal_by_libsrt(&format!("reject={raw}")).await, (code, Some(raw)));
        assert_eq!(refusal_of_libsrt(&listener, &format!("streamid={raw}")).await, raw);
    }
}

#[tokio::test]
async fn a_peer_in_another_mode_or_with_a_passphrase_is_told_why() {
    let listener = Listener::bind(ANY_PORT, Config::stream()).unwrap();
    let cases = [
        ("transtype=0", 12, CloseCode::PROTOCOL_NEGOTIATION_FAILED),
        ("messageapi=1", 12, CloseCode::PROTOCOL_NEGOTIATION_FAILED),
        ("passphrase=0123456789", 11, CloseCode::NONE),
    ];
    for (option, raw, code) in cases {
        assert_eq!(refusal_by_libsrt(option).await, (code, Some(raw)), "{option}");
        assert_eq!(refusal_of_libsrt(&listener, option).await, raw, "{option}");
    }
}
