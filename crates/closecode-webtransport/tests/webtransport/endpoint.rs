//! Handshakes, refusals and limits.

use std::{
    io,
    net::UdpSocket,
    time::{Duration, SystemTime},
};

use closecode::{CloseCode, Connection as _, Error, Origin};
use closecode_webtransport::{
    Config, Endpoint, quinn,
    tls::{self, Identity, Trust},
    transport_config,
};
use futures::FutureExt;
use tokio::{join, select};
use web_transport_proto::{ConnectError, ConnectResponse, Settings};

use crate::support::{
    URL, any_port, bare_quic, bounded, dial, listen, plain_quic_server, refusal, trusting,
};

#[tokio::test]
async fn a_refusal_travels_as_its_status() {
    let server = listen(Config::default().with_admission(|request| {
        request.query().map_or(Ok(()), |name| Err(name.parse().unwrap()))
    }));
    for (sent, status, read) in [
        (CloseCode::GATED, 403, CloseCode::GATED),
        (CloseCode::REJECTED, 429, CloseCode::REJECTED),
        (CloseCode::SHUTDOWN, 503, CloseCode::SHUTDOWN),
        (CloseCode::new(0x1_0000), 409, CloseCode::NONE),
    ] {
        let info = refusal(dial(&server, &format!("{URL}?{sent}")).await);
        assert_eq!((info.by(), info.code(), info.raw()), (Origin::Remote, read, Some(status)));
        assert!(info.is_authenticated());
    }

    let _dialed = dial(&server, "https://localhost/a b\x1b").await.unwrap();
    let accepted = bounded(server.accept()).await.unwrap();
    assert_eq!((accepted.request().path(), accepted.request().origin()), ("/a%20b", None));
}

#[tokio::test]
async fn other_requests_get_a_status() {
    let server = listen(Config::default());
    // From QPACK's static table: GET, https, "/", and the authority "a".
    let get = [1, 8, 0, 0, 0xd1, 0xd7, 0xc1, 0x50, 1, b'a'];
    for (request, status) in [(&get[..], 404), (&[1, 1, 0xff], 400), (&[1, 0xbf, 0, 0, 0], 400)] {
        let (mut send, mut recv) =
            bare_quic(&server, transport_config()).await.open_bi().await.unwrap();
        send.write_all(request).await.unwrap();
        let answer = bounded(ConnectResponse::read(&mut recv)).await;
        let is_expected = matches!(answer, Err(ConnectError::WrongStatus(Some(s))) if s == status);
        assert!(is_expected, "{answer:?}");
    }
}

#[tokio::test]
async fn a_full_backlog_rejects_and_a_silent_caller_gives_its_place_back() {
    let config = Config::default().with_backlog(1);
    let server = listen(config.clone());
    let _waiting = dial(&server, URL).await.unwrap();
    let info = refusal(dial(&server, URL).await);
    assert_eq!((info.code(), info.is_authenticated()), (CloseCode::REJECTED, false));

    let server = listen(config.with_handshake_timeout(Duration::from_secs(2)));
    bounded(bare_quic(&server, transport_config()).await.closed()).await;
    dial(&server, URL).await.unwrap();
}

// Linux lets a test call from 127.0.0.2.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn silent_callers_from_one_address_keep_no_other_address_out() {
    let never = Duration::from_secs(3600);
    let server = listen(Config::default().with_backlog(2).with_handshake_timeout(never));
    let elsewhere = quinn::Endpoint::client(([127, 0, 0, 2], 0).into()).unwrap();
    let call = async || {
        let to = server.local_addr().unwrap();
        bounded(elsewhere.connect_with(trusting(), to, "localhost").unwrap()).await
    };
    let silent = [call().await.unwrap(), call().await.unwrap()];
    call().await.unwrap_err();

    let _dialed = dial(&server, URL).await.unwrap();
    bounded(server.accept()).await.unwrap();
    let evicted = bounded(silent[0].closed()).await;
    assert_ne!(evicted, quinn::ConnectionError::TimedOut);
}

#[tokio::test]
async fn accepted_sessions_count_towards_the_limit_on_connections() {
    let server = listen(Config::default().with_max_connections(1));
    let _open = (dial(&server, URL).await.unwrap(), bounded(server.accept()).await.unwrap());
    assert_eq!(refusal(dial(&server, URL).await).code(), CloseCode::REJECTED);
}

#[tokio::test]
async fn a_session_that_has_ended_is_still_accepted_after_a_cancelled_wait() {
    let server = listen(Config::default());
    assert!(server.accept().now_or_never().is_none());
    bounded(dial(&server, URL).await.unwrap().close(CloseCode::CLOSE, "")).await.unwrap();
    let accepted = bounded(server.accept()).await.unwrap();
    assert_eq!(bounded(accepted.closed()).await.code(), CloseCode::CLOSE);
}

#[tokio::test]
async fn a_dropped_endpoint_closes_what_it_had_queued() {
    let server = listen(Config::default());
    let dialed = dial(&server, URL).await.unwrap();
    drop(server);
    assert_eq!(bounded(dialed.closed()).await.code(), CloseCode::SHUTDOWN);
}

#[tokio::test]
async fn a_cancelled_dial_lets_go_of_its_connection() {
    let (server, client) = (plain_quic_server(), Endpoint::bind(any_port(), Config::default()));
    let client = client.unwrap();
    let half_way = select! {
        outcome = client.connect(trusting(), server.local_addr().unwrap(), URL) => {
            panic!("{outcome:?}")
        }
        quinn = async { server.accept().await.unwrap().await.unwrap() } => quinn,
    };
    let end = bounded(half_way.closed()).await;
    assert!(matches!(end, quinn::ConnectionError::ApplicationClosed(_)), "{end}");
}

#[tokio::test]
async fn a_server_without_webtransport_is_no_common_protocol() {
    let (server, client) = (plain_quic_server(), Endpoint::bind(any_port(), Config::default()));
    let serve = async {
        let quinn = server.accept().await.unwrap().await.unwrap();
        let mut control = quinn.open_uni().await.unwrap();
        Settings::default().write(&mut control).await.unwrap();
        (quinn, control)
    };
    let client = client.unwrap();
    let dial = client.connect(trusting(), server.local_addr().unwrap(), URL);
    let (outcome, _open) = bounded(async { join!(dial, serve) }).await;
    assert_eq!(refusal(outcome).code(), CloseCode::PROTOCOL_NEGOTIATION_FAILED);
}

#[tokio::test]
async fn an_http3_error_in_place_of_a_response_is_the_servers_reason() {
    let rejected = quinn::VarInt::from_u32(0x10b);
    for whole_connection in [false, true] {
        let server = plain_quic_server();
        let serve = async {
            let quinn = server.accept().await.unwrap().await.unwrap();
            let mut control = quinn.open_uni().await.unwrap();
            let mut settings = Settings::default();
            settings.enable_webtransport(1);
            settings.write(&mut control).await.unwrap();
            let (mut send, recv) = quinn.accept_bi().await.unwrap();
            match whole_connection {
                true => quinn.close(rejected, b""),
                false => send.reset(rejected).unwrap(),
            }
            (quinn, control, recv)
        };
        let client = Endpoint::bind(any_port(), Config::default()).unwrap();
        let dial = client.connect(trusting(), server.local_addr().unwrap(), URL);
        let info = refusal(bounded(async { join!(dial, serve) }).await.0);
        let read = (info.by(), info.code(), info.raw(), info.is_authenticated());
        assert_eq!(read, (Origin::Remote, CloseCode::CODE_OUT_OF_RANGE, Some(0x10b), true));
    }
}

#[tokio::test]
async fn another_certificate_is_not_trusted() {
    let (server, other) = (listen(Config::default()), Identity::generate().unwrap());
    let trust = tls::client_config(Trust::Pinned(other.fingerprint())).unwrap();
    let info = refusal(bounded(server.connect(trust, server.local_addr().unwrap(), URL)).await);
    assert_eq!(info.by(), Origin::Local);
    assert_eq!(info.transport_reason(), Some("TLS alert 48: certificate not trusted"));

    let days_left = other.expires().duration_since(SystemTime::now()).unwrap().as_secs() / 86_400;
    assert_eq!(days_left, 12);
}

#[tokio::test]
async fn bad_urls_silence_and_a_deaf_endpoint_are_io_errors() {
    let kind = |outcome| match outcome {
        Err(Error::Io(error)) => error.kind(),
        other => panic!("{other:?}"),
    };
    let silent = UdpSocket::bind(any_port()).unwrap();
    let config = Config::default().with_handshake_timeout(Duration::from_millis(50));
    let client = Endpoint::bind(any_port(), config).unwrap();
    let dial = async |url| client.connect(trusting(), silent.local_addr().unwrap(), url).await;

    for url in ["localhost", "http://localhost/", "https://", "https://me:secret@localhost/"] {
        assert_eq!(kind(dial(url).await), io::ErrorKind::InvalidInput, "{url}");
    }
    assert_eq!(kind(dial("https://[::1]/").await), io::ErrorKind::TimedOut);
    assert_eq!(kind(client.accept().await), io::ErrorKind::NotConnected);
}
