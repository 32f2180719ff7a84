//! Without `Config::with_strict_streams`, a dropped stream ends as it does in the `yamux` crate.

use closecode::{CloseCode, ResetCode};
use closecode_yamux::Config;
use futures::AsyncWriteExt;

use crate::support::*;

fn lenient() -> Config {
    Config::default().with_strict_streams(false)
}

#[tokio::test(start_paused = true)]
async fn a_drop_sends_what_the_yamux_crate_would() {
    for (we_finish, peer_finishes, final_frame) in [
        (false, false, vec![data(1, RST, b"")]),
        (false, true, vec![bare(WINDOW_UPDATE, FIN, 1, 0)]),
        (true, false, vec![]),
    ] {
        let (ours, mut peer) = RawPeer::with_client(ROOMY, lenient());
        let mut stream = open_with(&ours, b"hello").await;
        if we_finish {
            stream.close().await.unwrap();
        }
        if peer_finishes {
            peer.send(&[data(1, ACK | FIN, b"")]).await;
        }
        peer.receive().await;
        drop(stream);
        assert_eq!(peer.receive().await, final_frame);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_stream_reads_as_end_of_file_and_takes_no_more() {
    let (client, server) = pair(ROOMY, lenient());
    drop(open_with(&client, b"all of it").await);
    let mut stream = accept(&server).await;
    let (data, end) = read_all(&mut stream).await;
    assert!(data == b"all of it" && end.is_ok());
    assert_eq!(reset_in(stream.write(b"x").await).code(), ResetCode::NONE);
    stream.close().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn resets_and_the_end_of_the_connection_stay_errors() {
    let (client, server) = pair(ROOMY, lenient());
    open_with(&client, b"cut").await.reset(ResetCode::NONE).unwrap();
    assert_eq!(reset_in(read_all(&mut accept(&server).await).await.1).code(), ResetCode::NONE);

    let _unfinished = open_with(&client, b"cut").await;
    now(closecode::Connection::close(&client, CloseCode::CLOSE, "")).await.unwrap();
    assert_eq!(close_in(read_all(&mut accept(&server).await).await.1).code(), CloseCode::CLOSE);
}
