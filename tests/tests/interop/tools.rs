//! libsrt's own command-line programs.

use closecode_tests::peer::Peer;
use srt_socket::{CloseNotice, Config, Listener};

use crate::{
    files::Files,
    libsrt::{ANY_PORT, bounded, receive_file, send_file, text},
};

#[tokio::test(flavor = "multi_thread")]
async fn srt_file_transmit_uploads_a_file() {
    let files = Files::of_size(10_000_000);
    let listener = Listener::bind(ANY_PORT, Config::stream()).unwrap();
    // The tool sets the file's name as the stream id only after it has begun to call, which a quick
    // listener outruns.
    let to = format!("srt://{}?streamid=original", listener.local_addr());
    let from = format!("file://{}", text(&files.original));
    let mut tool = Peer::spawn("srt-file-transmit", &["-q", &from, &to]);

    let ours = bounded(listener.accept()).await.unwrap();
    assert_eq!(ours.stream_id().as_deref(), Some("original"));
    receive_file(&ours, &files.copy).await;
    assert!(tool.succeeds().await);
    files.assert_same_hash();
}

#[tokio::test(flavor = "multi_thread")]
async fn srt_file_transmit_downloads_a_file() {
    let files = Files::of_size(10_000_000);
    let listener = Listener::bind(ANY_PORT, Config::stream()).unwrap();
    let (from, to) =
        (format!("srt://{}", listener.local_addr()), format!("file://{}", text(&files.copy)));
    let mut tool = Peer::spawn("srt-file-transmit", &["-q", &from, &to]);

    let ours = bounded(listener.accept()).await.unwrap();
    send_file(&ours, &files.original).await;
    bounded(ours.close(CloseNotice::plain())).await.unwrap();
    assert!(tool.succeeds().await);
    files.assert_same_hash();
}
