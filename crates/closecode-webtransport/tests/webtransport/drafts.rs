//! The settings and upgrade tokens of each draft.

use std::{
    collections::BTreeMap,
    sync::{Arc, Barrier},
    thread,
};

use closecode::{CloseCode, Error, Origin};
use closecode_webtransport::{
    Config, Connection, Endpoint, Request,
    quinn::{self, ConnectionError, RecvStream, SendStream},
    transport_config,
};
use tokio::{join, runtime, sync::Notify};
use web_transport_proto::{ConnectError, ConnectResponse, Setting, Settings, VarInt};

use crate::support::{any_port, bare_quic, bounded, listen, plain_quic_server, refusal, trusting};

const DATAGRAMS: (u32, u32) = (0x33, 1);
const DRAFT_02: (u32, u32) = (0x2b60_3742, 1);
const DRAFT_07: (u32, u32) = (0xc671_706a, 1);
const DRAFT_14: (u32, u32) = (0x14e9_cd29, 1);
const DRAFT_16: (u32, u32) = (0x2c7c_f000, 1);

/// `webtransport-h3` as a QPACK string, plain and in Huffman's code.
const H3_TOKENS: [&[u8]; 2] =
    [b"\x0fwebtransport-h3", b"\x8b\xf0\x58\xd3\x60\xea\x45\x67\xb1\x2b\x4e\xcf"];

async fn send_settings(quinn: &quinn::Connection, pairs: &[(u32, u32)]) -> SendStream {
    let mut settings = Settings::default();
    settings.extend(pairs.iter().map(|&(id, value)| (Setting(VarInt::from_u32(id)), value.into())));
    let mut control = quinn.open_uni().await.unwrap();
    settings.write(&mut control).await.unwrap();
    control
}

/// Asks for `https://a/b?c` from the origin `d`, behind a frame of a reserved type.
async fn request(quinn: &quinn::Connection, token: &[u8]) -> (SendStream, RecvStream) {
    let fields = [b"\0\0\xcf\xd7\x50\x01a\x51\x04/b?c\x27\x02:protocol", token, b"\x5f\x4b\x01d"];
    let fields = fields.concat();
    let (mut send, recv) = quinn.open_bi().await.unwrap();
    send.write_all(&[&[0x21, 1, 0, 1, fields.len() as u8], &fields[..]].concat()).await.unwrap();
    (send, recv)
}

async fn status(recv: &mut RecvStream) -> u16 {
    match bounded(ConnectResponse::read(recv)).await {
        Ok(ConnectResponse { status, .. }) | Err(ConnectError::WrongStatus(Some(status))) => {
            status.as_u16()
        }
        Err(error) => panic!("{error}"),
    }
}

/// Dials a server that sends `settings`, and then does `serve`.
async fn dial_bare<T>(
    settings: &[(u32, u32)],
    serve: impl AsyncFnOnce(&quinn::Connection) -> T,
) -> (Result<Connection, Error>, T) {
    let server = plain_quic_server();
    let client = Endpoint::bind(any_port(), Config::default()).unwrap();
    let dial = client.connect(trusting(), server.local_addr().unwrap(), "https://a/webtransport");
    let serve = async {
        let quinn = server.accept().await.unwrap().await.unwrap();
        let control = send_settings(&quinn, settings).await;
        (serve(&quinn).await, control)
    };
    let (dialed, (served, _control)) = bounded(async { join!(dial, serve) }).await;
    (dialed, served)
}

#[tokio::test]
async fn the_settings_offer_one_session_in_every_draft_and_no_flow_control() {
    let server = listen(Config::default());
    let quinn = bare_quic(&server, transport_config()).await;
    let mut control = bounded(quinn.accept_uni()).await.unwrap();
    let settings = bounded(Settings::read(&mut control)).await.unwrap();

    let sent = settings.iter().map(|(id, value)| (id.0.into_inner(), value.into_inner()));
    let others = [(0x6, 16384), (0x8, 1), (0xff_d277, 1), (0x2b60_3743, 1)];
    let expected = [DATAGRAMS, DRAFT_02, DRAFT_07, DRAFT_14, DRAFT_16].into_iter().chain(others);
    let expected = expected.map(|(id, value)| (id.into(), value.into()));
    assert_eq!(sent.collect::<BTreeMap<_, _>>(), expected.collect());
}

#[tokio::test]
async fn a_server_takes_either_token() {
    let server = listen(Config::default());
    for token in H3_TOKENS.into_iter().chain([&b"\x0cwebtransport"[..]]) {
        let quinn = bare_quic(&server, transport_config()).await;
        let (_send, mut recv) = request(&quinn, token).await;
        let _control = send_settings(&quinn, &[DATAGRAMS, DRAFT_16]).await;
        assert_eq!(status(&mut recv).await, 200);

        let session = bounded(server.accept()).await.unwrap();
        let read = session.request();
        assert_eq!((read.path(), read.query(), read.origin()), ("/b", Some("c"), Some("d")));
    }
}

#[tokio::test]
async fn a_server_refuses_another_token_and_the_new_one_without_its_settings() {
    let server = listen(Config::default());
    for (token, settings, expected) in [
        (&b"\x0fwebtransport-h4"[..], &[DATAGRAMS, DRAFT_16][..], 404),
        (H3_TOKENS[0], &[DATAGRAMS], 400),
        (H3_TOKENS[0], &[DRAFT_16], 400),
    ] {
        let quinn = bare_quic(&server, transport_config()).await;
        let (_send, mut recv) = request(&quinn, token).await;
        let _control = send_settings(&quinn, settings).await;
        assert_eq!(status(&mut recv).await, expected, "{settings:x?}");
    }
}

#[tokio::test]
async fn a_client_sends_the_token_that_the_settings_call_for() {
    for (settings, token) in [
        (&[DATAGRAMS, DRAFT_02][..], &b"\x0cwebtransport"[..]),
        (&[DATAGRAMS, DRAFT_07], b"\x0cwebtransport"),
        (&[DATAGRAMS, DRAFT_14], b"\x0cwebtransport"),
        (&[DATAGRAMS, DRAFT_02, (DRAFT_16.0, 0)], b"\x0cwebtransport"),
        (&[DATAGRAMS, DRAFT_16], H3_TOKENS[0]),
        (&[DATAGRAMS, DRAFT_02, DRAFT_14, DRAFT_16], H3_TOKENS[0]),
    ] {
        let (dialed, (fields, _open)) = dial_bare(settings, async |quinn| {
            let (mut send, mut recv) = quinn.accept_bi().await.unwrap();
            assert_eq!(VarInt::read(&mut recv).await.unwrap().into_inner(), 1);
            let mut fields = vec![0; VarInt::read(&mut recv).await.unwrap().into_inner() as usize];
            recv.read_exact(&mut fields).await.unwrap();
            ConnectResponse::OK.write(&mut send).await.unwrap();
            (fields, (send, recv))
        })
        .await;
        dialed.unwrap();
        let line = [b"\x27\x02:protocol", token].concat();
        assert!(fields.windows(line.len()).any(|it| it == line), "{}", fields.escape_ascii());
    }
}

#[tokio::test]
async fn a_client_refuses_settings_that_are_incomplete_or_invalid() {
    for (settings, code, http3_code) in [
        (&[DRAFT_14, DRAFT_16][..], CloseCode::PROTOCOL_NEGOTIATION_FAILED, 0x212c_0d48),
        (&[DATAGRAMS, DRAFT_02, (DRAFT_16.0, 2)], CloseCode::PROTOCOL_VIOLATION, 0x109),
    ] {
        let (dialed, end) = dial_bare(settings, async |quinn| quinn.closed().await).await;
        let info = refusal(dialed);
        assert_eq!((info.by(), info.code()), (Origin::Local, code));
        let ConnectionError::ApplicationClosed(close) = end else { panic!("{end}") };
        assert_eq!(close.error_code.into_inner(), http3_code);
    }
}

#[tokio::test]
async fn a_client_whose_requirements_are_not_met_is_no_common_protocol() {
    let server = listen(Config::default());
    let quinn = bare_quic(&server, transport_config()).await;
    bounded(quinn.accept_uni()).await.unwrap();
    quinn.close(0x212c_0d48_u32.into(), b"");
    let info = bounded(server.refused()).await.info;
    assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::PROTOCOL_NEGOTIATION_FAILED));
    assert_eq!(info.transport_reason(), Some("WT_REQUIREMENTS_NOT_MET"));
}

#[tokio::test]
async fn a_refusal_stands_if_the_client_exits_without_acknowledging_it() {
    let (asked, exited) = (Arc::new(Notify::new()), Arc::new(Barrier::new(2)));
    let admission = {
        let (asked, exited) = (asked.clone(), exited.clone());
        move |_: &Request| {
            asked.notify_one();
            exited.wait();
            Err(CloseCode::GATED)
        }
    };
    let server = Arc::new(listen(Config::default().with_admission(admission)));
    let dialed = server.clone();
    thread::spawn(move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let _silent = runtime.block_on(async {
            let quinn = bare_quic(&dialed, transport_config()).await;
            let streams = request(&quinn, b"\x0cwebtransport").await;
            asked.notified().await;
            (quinn, streams)
        });
        exited.wait();
    });
    let info = bounded(server.refused()).await.info;
    assert_eq!((info.by(), info.code()), (Origin::Local, CloseCode::GATED));
}
