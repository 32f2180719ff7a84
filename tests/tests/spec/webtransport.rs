use closecode::{CloseCode, Connection as _};
use closecode_webtransport::{
    Config, Connection, Endpoint,
    quinn::{self, ReadError, RecvStream, SendStream},
    read_refusal, read_reset, refusal_status, tls,
};

use crate::{bounded, bytes, close, table};

/// A HEADERS frame: CONNECT, https, "/", the authority "a", and the protocol.
const REQUEST: &[u8] = b"\x01\x20\0\0\xcf\xd7\xc1\x50\x01a\x27\x02:protocol\x0cwebtransport";

/// Our server's session, and a bare client with its CONNECT stream past the response.
async fn pair() -> (Connection, quinn::Connection, SendStream, RecvStream) {
    let (any_port, identity) = (([127, 0, 0, 1], 0).into(), tls::Identity::generate().unwrap());
    let server =
        Endpoint::listen(any_port, identity.server_config().unwrap(), Config::default()).unwrap();
    let trust = tls::client_config(tls::Trust::Pinned(identity.fingerprint())).unwrap();
    let client = quinn::Endpoint::client(any_port).unwrap();
    let connecting = client.connect_with(trust, server.local_addr().unwrap(), "localhost");
    let peer = bounded(connecting.unwrap()).await.unwrap();

    let (mut send, mut recv) = peer.open_bi().await.unwrap();
    send.write_all(REQUEST).await.unwrap();
    let mut head = [0; 2];
    bounded(recv.read_exact(&mut head)).await.unwrap();
    recv.read_exact(&mut vec![0; head[1].into()]).await.unwrap();
    (bounded(server.accept()).await.unwrap(), peer, send, recv)
}

#[tokio::test]
async fn close_capsules() {
    for [what, expected] in table("WebTransport close") {
        let ((code, message), (ours, _peer, _send, mut recv)) = (close(what), pair().await);
        ours.close(code, message).await.unwrap();
        assert_eq!(bounded(recv.read_to_end(1024)).await.unwrap(), bytes(expected), "{what}");
    }
}

#[tokio::test]
async fn reset_codes() {
    let (ours, peer, _send, _recv) = pair().await;
    for [what, number] in table("WebTransport reset") {
        let (code, number) =
            (what.parse().unwrap(), u64::from_str_radix(&number[2..], 16).unwrap());
        assert_eq!(read_reset(number).code(), code);

        ours.open_stream().await.unwrap().reset(code).unwrap();
        let (send, mut recv) = bounded(peer.accept_bi()).await.unwrap();
        let stopped = bounded(send.stopped()).await.unwrap().unwrap();
        assert_eq!(stopped.into_inner(), number, "{what}");
        assert_eq!(bounded(recv.read_to_end(16)).await, Err(ReadError::Reset(stopped).into()));
    }
}

#[test]
fn refusals() {
    for [name, sent, also] in table("Refused session") {
        let code: CloseCode = name.parse().unwrap();
        assert_eq!(refusal_status(code).to_string(), sent);
        for status in also.split_terminator(", ").chain([sent]) {
            assert_eq!(read_refusal(status.parse().unwrap()).code(), code, "{status}");
        }
    }
}
