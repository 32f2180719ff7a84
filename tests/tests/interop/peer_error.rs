//! A receiver that cannot write its file.

use srt_socket::{CloseNotice, Error};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    files::Files,
    libsrt::{BOTH_ROLES, Session, bounded, text},
};

const SRT_EWRPERM: &str = "4004";
const SRT_EPEERERR: &str = "7000";

#[tokio::test]
async fn libsrts_full_disk_fails_our_writer() {
    for role in BOTH_ROLES {
        let mut session = Session::open(role, None, &["recvfile", "/dev/full", "stay=1"]).await;
        // More than both ends' buffers hold.
        let error = bounded(session.ours.write_all(&vec![0; 50_000_000])).await.unwrap_err();
        assert_eq!(session.peer.expect("result").await, SRT_EWRPERM);
        let text = "the peer reported that it cannot write its file (Peer Error 4000)";
        assert_eq!((error.to_string().as_str(), session.ours.close_record()), (text, None));

        let outcome = bounded(session.ours.acknowledged()).await;
        assert!(matches!(outcome, Err(Error::PeerError(_))), "{outcome:?}");
        let outcome = bounded(session.ours.close(CloseNotice::plain())).await;
        assert!(matches!(outcome, Err(Error::PeerError(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn our_peer_error_fails_libsrts_writer() {
    for role in BOTH_ROLES {
        let files = Files::of_size(50_000_000);
        let job = ["sendfile", text(&files.original), "stay=1"];
        let mut session = Session::open(role, None, &job).await;
        bounded(session.ours.read_exact(&mut [0; 1000])).await.unwrap();
        session.ours.send_peer_error();
        // Only an ACK wakes libsrt's blocked writer to look.
        let mut sink = tokio::io::sink();
        tokio::select! {
            result = session.peer.expect("result") => assert_eq!(result, SRT_EPEERERR),
            end = tokio::io::copy(&mut session.ours, &mut sink) => panic!("it ended: {end:?}"),
        }
    }
}
