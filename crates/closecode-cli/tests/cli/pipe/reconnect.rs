//! `--reconnect`

use serde_json::json;
use srt_socket::{CloseNotice, Config};
use tokio::{io::AsyncReadExt, net::UdpSocket};

use super::{LISTEN, Pipe, call, listener, next_message};
use crate::support::{assert_has, in_time};

const CLOSE: CloseNotice = CloseNotice::plain();
const SHUTDOWN: CloseNotice = CloseNotice::user(0x1006);
const GATED: CloseNotice = CloseNotice::user(0x1007);

#[tokio::test]
async fn a_caller_backs_off_redials_or_gives_up_as_it_is_advised() {
    let encoder = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let (listener, url) = listener(Config::live());
    let mut pipe = Pipe::start(&["udp://127.0.0.1:0", &url, "--reconnect"]);
    let inlet = pipe.bound().await;

    for (notice, pause) in [(SHUTDOWN, Some(1000)), (CLOSE, Some(250)), (GATED, None)] {
        let server = in_time(listener.accept()).await.unwrap();
        pipe.until("connected").await;
        encoder.send_to(b"fresh", inlet).await.unwrap();
        assert_eq!(next_message(&server).await, b"fresh");
        in_time(server.close(notice)).await.unwrap();
        if let Some(pause) = pause {
            let expected = json!({"side": "target", "pause_ms": pause});
            assert_has(&pipe.until("reconnecting").await, &expected);
            encoder.send_to(b"stale", inlet).await.unwrap();
        }
    }
    pipe.ends(1, json!({"by": "remote", "name": "GATED", "bytes": 15})).await;
}

#[tokio::test]
async fn a_caller_keeps_trying_until_the_listener_is_there() {
    let endpoint = srt_socket::Endpoint::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("srt://{}?conntimeo=300", endpoint.local_addr());
    let mut pipe = Pipe::start(&[&url, "-", "--reconnect"]);
    assert_has(&pipe.until("reconnecting").await, &json!({"side": "source"}));
    let _listener = endpoint.listen(Config::live()).unwrap();
    pipe.until("connected").await;
}

#[tokio::test]
async fn a_listener_takes_one_caller_after_another_into_one_output() {
    let mut pipe = Pipe::start(&[LISTEN, "-", "--reconnect"]);
    let inlet = pipe.bound().await;
    for (text, notice) in [("one ", GATED), ("two", CLOSE)] {
        let encoder = call(inlet, Config::live()).await;
        encoder.send(text.as_bytes()).await.unwrap();
        in_time(encoder.close(notice)).await.unwrap();
    }
    let mut heard = [0; 7];
    in_time(pipe.child.stdout.as_mut().unwrap().read_exact(&mut heard)).await.unwrap();
    assert_eq!(&heard, b"one two");
}
