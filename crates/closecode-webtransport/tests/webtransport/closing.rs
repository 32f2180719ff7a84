//! Closes that meet an obstacle, and calls that are cancelled.

use std::time::Duration;

use closecode::{CloseCode, Connection as _, Error, Origin};
use closecode_webtransport::{
    Config,
    quinn::{ConnectionError, VarInt},
    transport_config,
};
use futures::{AsyncWriteExt, FutureExt};
use tokio::runtime::Builder;
use web_transport_proto::Settings;

use crate::support::{Bare, URL, bounded, dial, http3_code, listen};

#[tokio::test]
async fn a_peer_that_grants_no_credit_gets_the_code_in_quics_own_close() {
    let mut stingy = transport_config();
    stingy.receive_window(VarInt::from_u32(4096));
    let (peer, ours) = Bare::pair_with(stingy, Config::default()).await;
    let mut stream = ours.open_stream().await.unwrap();
    assert!(stream.write_all(&[0; 8192]).now_or_never().is_none());

    bounded(ours.close(CloseCode::GATED, "no")).await.unwrap();
    let ConnectionError::ApplicationClosed(close) = bounded(peer.quinn.closed()).await else {
        panic!("not an application close");
    };
    assert_eq!((close.error_code, &close.reason[..]), (http3_code(0x1007), &b"no"[..]));
}

#[tokio::test]
async fn a_close_that_is_held_up_asks_for_acknowledgements() {
    // Room for the response, and not for the capsule.
    let mut stingy = transport_config();
    stingy.stream_receive_window(VarInt::from_u32(128));
    let (peer, ours) = Bare::pair_with(stingy, Config::default()).await;
    let mut control = bounded(peer.quinn.accept_uni()).await.unwrap();
    bounded(Settings::read(&mut control)).await.unwrap();

    ours.abort(CloseCode::GATED, &"x".repeat(256)).unwrap();
    let mut frames = [0; 4];
    bounded(control.read_exact(&mut frames)).await.unwrap();
    assert_eq!(frames, [0x21, 0, 0x21, 0]);
}

#[tokio::test]
async fn a_close_that_runs_out_of_time_says_so_and_still_sends_its_code() {
    let server = listen(Config::default().with_close_timeout(Duration::ZERO));
    let dialed = dial(&server, URL).await.unwrap();
    let accepted = bounded(server.accept()).await.unwrap();
    let mut stream = accepted.open_stream().await.unwrap();
    stream.write_all(&vec![0; 1 << 20]).await.unwrap();

    let outcome = bounded(accepted.close(CloseCode::SHUTDOWN, "")).await;
    assert!(matches!(outcome, Err(Error::Undelivered { .. })), "{outcome:?}");
    assert_eq!(bounded(dialed.closed()).await.code(), CloseCode::SHUTDOWN);
}

#[tokio::test]
async fn cancelled_waits_take_nothing() {
    let mut no_streams = transport_config();
    no_streams.max_concurrent_bidi_streams(VarInt::from_u32(0));
    let (peer, ours) = Bare::pair_with(no_streams, Config::default()).await;
    assert!(ours.open_stream().now_or_never().is_none());
    assert!(ours.closed().now_or_never().is_none());

    peer.quinn.set_max_concurrent_bi_streams(VarInt::from_u32(1));
    let _stream = bounded(ours.open_stream()).await.unwrap();
    peer.quinn.close(http3_code(0x1006), b"");
    assert_eq!(bounded(ours.closed()).await.code(), CloseCode::SHUTDOWN);
}

#[test]
fn a_session_that_outlives_its_runtime_has_ended() {
    // With several threads, our end could still run after another has dropped the peer, and hear its close.
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let (_peer, ours) = runtime.block_on(Bare::pair());
    let mut stream = runtime.block_on(ours.open_stream()).unwrap();
    drop(runtime);

    assert!(ours.close_info().is_some_and(|info| info.by() == Origin::Network));
    assert!(matches!(stream.write(b"x").now_or_never(), Some(Err(_))));
    assert!(matches!(ours.close(CloseCode::NONE, "").now_or_never(), Some(Ok(()))));
}
