use closecode::{CloseCode, Connection as _, Origin};
use closecode_tests::drop_in;
use srt_socket::CloseReason;

use crate::{
    files::Files,
    libsrt::{BOTH_ROLES, Role, Session, bounded, plain_close, send_file, text},
};

#[tokio::test]
async fn libsrts_close_reads_as_fallback() {
    for role in BOTH_ROLES {
        let session = Session::open(role, None, &["send", "/dev/null"]).await;
        let record = bounded(session.ours.closed()).await;
        assert_eq!((record.agent, record.peer), (CloseReason::PEER, Some(plain_close())));

        let (code, raw, name) = if drop_in::is_on() {
            (CloseCode::CLOSE, 7, "API")
        } else {
            (CloseCode::NONE, 0, "FALLBACK")
        };
        let info = closecode_srt::Connection::new(session.ours).closed().await;
        assert_eq!((info.by(), info.code(), info.raw()), (Origin::Remote, code, Some(raw)));
        assert_eq!(info.transport_reason(), Some(name));
    }
}

#[tokio::test]
async fn libsrt_takes_a_coded_close_as_an_ordinary_one() {
    let codes = CloseCode::NAMED.iter().copied().chain([CloseCode::new(u32::MAX)]);
    for (code, role) in
        codes.filter(|code| code.check_sendable().is_ok()).zip(BOTH_ROLES.into_iter().cycle())
    {
        let files = Files::of_size(10_000);
        let mut session = Session::open(role, None, &["receive", text(&files.copy)]).await;
        send_file(&session.ours, &files.original).await;
        let ours = closecode_srt::Connection::new(session.ours);
        bounded(ours.close(code, &"a long message ".repeat(20))).await.unwrap();

        session.peer.expect("closed").await;
        files.assert_same_hash();
    }
}

#[tokio::test]
async fn a_killed_libsrt_is_a_timeout_with_no_code() {
    let session = Session::open(Role::Caller, None, &["receive", "/dev/null"]).await;
    drop(session.peer);
    let info = bounded(closecode_srt::Connection::new(session.ours).closed()).await;
    assert!(info.is_timeout(), "{info}");
}

/// Each side would give up after about 5 s without the other's keepalives.
#[tokio::test]
async fn an_idle_connection_stays_up() {
    let files = Files::of_size(1000);
    let mut session = Session::open(Role::Caller, None, &["receive", text(&files.copy)]).await;
    let ended =
        tokio::time::timeout(std::time::Duration::from_secs(8), session.ours.closed()).await;
    assert!(ended.is_err(), "{ended:?}");

    send_file(&session.ours, &files.original).await;
    session.ours.close(srt_socket::CloseNotice::plain()).await.unwrap();
    session.peer.expect("closed").await;
    files.assert_same_hash();
}
