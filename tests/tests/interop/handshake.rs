use closecode::{CloseCode, Error};
use closecode_tests::peer::Libsrt::Packaged;
use srt_socket::{
    Config, Connection, Endpoint, Listener, OptionValue, RejectCode, Request, SocketOption, Url,
};

use crate::libsrt::{self, ANY_PORT, Role, Session, bounded};

const IDLE: [&str; 2] = ["receive", "/dev/null"];

#[tokio::test]
async fn stream_ids_of_any_length_cross_both_ways() {
    for id in ["a", "four", "#!::r=live/é,m=publish", &"x".repeat(512)] {
        let (mut peer, address) = libsrt::listen(Packaged, ANY_PORT, &IDLE).await;
        let _ours = Connection::connect(address, Config::stream().with_stream_id(id).unwrap())
            .await
            .unwrap();
        assert_eq!(peer.expect("connected").await, id);

        let listener = Listener::bind(ANY_PORT, Config::stream()).unwrap();
        let _peer = libsrt::call(
            Packaged,
            listener.local_addr(),
            &[IDLE[0], IDLE[1], &format!("streamid={id}")],
        );
        assert_eq!(bounded(listener.accept()).await.unwrap().stream_id().as_deref(), Some(id));
    }
}

#[tokio::test]
async fn a_stream_id_and_a_passphrase_need_not_be_utf_8() {
    let (id, passphrase) = ("streamid=cam%E9ra%FF", "passphrase=s%E9same-ouvre-toi");
    let config = |options| {
        format!("srt://host:1?transtype=file&{options}").parse::<Url>().unwrap().config().clone()
    };
    let arguments = [IDLE[0], IDLE[1], "escapes=1", passphrase, id];

    let (mut peer, address) = libsrt::listen(Packaged, ANY_PORT, &arguments[..4]).await;
    let _ours = Connection::connect(address, config(format!("{id}&{passphrase}"))).await.unwrap();
    assert_eq!(peer.expect("connected").await, "cam%E9ra%FF");

    let listener = Listener::bind(ANY_PORT, config(passphrase.to_owned())).unwrap();
    let _peer = libsrt::call(Packaged, listener.local_addr(), &arguments);
    let id = bounded(listener.accept()).await.unwrap().option(SocketOption::StreamId);
    assert_eq!(id, Some(OptionValue::Bytes(b"cam\xe9ra\xff".to_vec())));
}

/// What we read when we call a libsrt listener that has this option.
async fn refusal_by_libsrt(option: &str) -> (CloseCode, Option<u64>) {
    let (_peer, address) = libsrt::listen(Packaged, ANY_PORT, &[IDLE[0], IDLE[1], option]).await;
    match closecode_srt::Connection::connect(address, Config::stream()).await {
        Err(Error::Refused(info)) => (info.code(), info.raw()),
        other => panic!("{option}: {other:?}"),
    }
}

/// What a libsrt caller that has this option reads.
async fn refusal_of_libsrt(listener: &Listener, option: &str) -> u64 {
    libsrt::call(Packaged, listener.local_addr(), &[IDLE[0], IDLE[1], option])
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
    assert_eq!(refusal_of_libsrt(&listener, "streamid=0").await, 1000);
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

#[tokio::test]
async fn a_wrong_passphrase_is_named_on_both_sides() {
    let config = Config::stream().with_passphrase("the right one").unwrap();
    let listener = Listener::bind(ANY_PORT, config.clone()).unwrap();
    assert_eq!(refusal_of_libsrt(&listener, "passphrase=the wrong one").await, 10);
    assert_eq!(listener.rejected().await.unwrap().code, RejectCode::BADSECRET);

    let (_peer, address) =
        libsrt::listen(Packaged, ANY_PORT, &[IDLE[0], IDLE[1], "passphrase=the wrong one"]).await;
    let error = Connection::connect(address, config).await.unwrap_err();
    assert!(error.to_string().ends_with("BADSECRET: the passphrases differ"), "{error}");
}

#[tokio::test]
async fn without_enforcement_the_key_states_say_what_is_wrong() {
    use srt_socket::KeyState::{BadSecret, NoSecret, Unsecured};

    let lax = Config::stream().with_enforced_encryption(false);
    let secret = lax.clone().with_passphrase("the right one").unwrap();
    let cases = [
        (&secret, "passphrase=the wrong one", (BadSecret, BadSecret)),
        (&secret, "passphrase=", (NoSecret, Unsecured)),
        (&lax, "passphrase=the wrong one", (Unsecured, NoSecret)),
    ];
    for (config, passphrase, expected) in cases {
        for role in [Role::Caller, Role::Listener, Role::Rendezvous] {
            let arguments = [IDLE[0], IDLE[1], "enforcedencryption=0", passphrase];
            let stats = Session::open_with(role, ANY_PORT, config.clone(), None, &arguments)
                .await
                .ours
                .stats();
            assert_eq!(
                (stats.send_key_state, stats.receive_key_state),
                expected,
                "{role:?} {passphrase}"
            );
        }
    }
}
