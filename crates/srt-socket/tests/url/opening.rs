//! Connections that are made from URLs.

use std::{io, net::UdpSocket};

use srt_socket::{
    Config, ConnectError, Connection, Error, KeyLength, Listener, OptionValue, RejectCode, Request,
    SocketOption,
};
use tokio::join;

use crate::{assert_config, in_time, url};

fn listener(config: Config) -> Listener {
    Listener::bind("127.0.0.1:0".parse().unwrap(), config).unwrap()
}

fn free_ports<const N: usize>() -> [u16; N] {
    let sockets = [(); N].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    sockets.map(|socket| socket.local_addr().unwrap().port())
}

async fn assert_carries(from: &Connection, to: &Connection) {
    from.send(b"frame").await.unwrap();
    let mut message = Vec::new();
    in_time(to.recv(&mut message)).await.unwrap();
    assert_eq!(message, b"frame");
}

#[tokio::test]
async fn a_caller_finds_a_listener_by_name_from_the_local_end_it_was_given() {
    let [port, own] = free_ports();
    let listening = url(&format!("srt://:{port}?adapter=127.0.0.1&ipttl=9"));
    let calling = url(&format!("srt://localhost:{port}?bind=127.0.0.1:{own}&send_buffer_size=1M"));
    let (accepted, caller) = in_time(async { join!(listening.open(), calling.open()) }).await;
    let (accepted, caller) = (accepted.unwrap(), caller.unwrap());
    assert_eq!(accepted.remote_addr().port(), own);
    assert_carries(&caller, &accepted).await;
}

#[tokio::test]
async fn a_dial_names_the_address_that_refused() {
    let listener = listener(Config::stream());
    let calling = url(&format!("srt://localhost:{}", listener.local_addr().port()));
    let failure = in_time(calling.dial()).await.unwrap_err();
    assert!(failure.attempts().map(|(remote, _)| remote).eq([listener.local_addr()]));
    assert!(matches!(failure.into(), Error::Connect(ConnectError::Rejected(_))));
}

#[tokio::test]
async fn a_listeners_url_does_not_dial() {
    let listener = listener(Config::live());
    let listening = url(&format!("srt://{}?mode=listener", listener.local_addr()));
    let failure = in_time(listening.dial()).await.unwrap_err();
    assert_eq!(failure.attempts().count(), 0);
    assert_eq!(io::Error::from(Error::from(failure)).kind(), io::ErrorKind::InvalidInput);
}

#[test]
fn a_default_payload_size_gives_way_to_the_urls_own() {
    for (options, size) in [("", 1400), ("payloadsize=188", 188), ("pkt_size=376", 376)] {
        let url = url(&format!("srt://host:9000?{options}")).with_default_payload_size(1400);
        assert_config(&format!("payloadsize={size}"), url.unwrap().config());
    }
}

#[tokio::test]
async fn two_urls_meet_in_a_rendezvous() {
    let [a, b] = free_ports();
    let first = url(&format!("srt://127.0.0.1:{b}?adapter=127.0.0.1&port={a}"));
    let second =
        url(&format!("srt://127.0.0.1:{a}?mode=rendezvous&localip=127.0.0.1&localport={b}"));
    let (first, second) = in_time(async { join!(first.open(), second.open()) }).await;
    assert_carries(&first.unwrap(), &second.unwrap()).await;
}

#[tokio::test]
async fn a_listener_gives_up_after_listen_timeout() {
    let url = url("srt://127.0.0.1:0?mode=listener&listen_timeout=20000");
    assert!(matches!(in_time(url.open()).await, Err(Error::Connect(ConnectError::TimedOut))));
}

#[tokio::test]
async fn a_passphrase_is_decoded_once_and_keeps_its_plus() {
    let listener = listener(Config::live().with_passphrase("p@ss+word#100%").unwrap());
    let calling = |typed| url(&format!("srt://{}?passphrase={typed}", listener.local_addr()));
    for typed in ["p@ss+word#100%", "p%40ss+word#100%", "p%40ss%2Bword%23100%25"] {
        let caller = in_time(calling(typed).open()).await.unwrap();
        assert_carries(&caller, &listener.accept().await.unwrap()).await;
    }
    for typed in ["p@ss%20word#100%", "p%2540ss+word#100%"] {
        let error = in_time(calling(typed).open()).await.unwrap_err();
        assert!(matches!(error, Error::Connect(ConnectError::Rejected(RejectCode::BADSECRET))));
    }
}

/// The two ECN bits are the part of the field that a receiver can read without `unsafe`.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn iptos_reaches_the_wire() {
    use quinn_udp::{EcnCodepoint, RecvMeta, UdpSocketState};

    let peer = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let state = UdpSocketState::new((&peer).into()).unwrap();
    let url = url(&format!("srt://{}?iptos=0xba&conntimeo=50", peer.local_addr().unwrap()));
    in_time(url.open()).await.unwrap_err();

    let (mut datagram, mut meta) = ([0; 1500], [RecvMeta::default()]);
    in_time(peer.readable()).await.unwrap();
    state.recv((&peer).into(), &mut [std::io::IoSliceMut::new(&mut datagram)], &mut meta).unwrap();
    assert_eq!(meta[0].ecn, Some(EcnCodepoint::Ect0));
}

#[tokio::test]
async fn a_socket_option_that_the_system_refuses_is_named() {
    let url = url("srt://127.0.0.1:0?mode=listener&bindtodevice=no-such-device");
    assert!(url.bind().await.unwrap_err().to_string().starts_with("option bindtodevice: "));
}

#[tokio::test]
async fn a_stream_id_and_a_passphrase_need_not_be_utf_8() {
    let listening = url("srt://127.0.0.1:0?mode=listener&passphrase=s%E9same-ouvre-toi");
    let config = listening.config().clone();
    let decide = move |request: Request| {
        let is_known = request.stream_id_bytes() == Some(b"cam\xe9ra");
        std::future::ready(is_known.then(|| config.clone()).ok_or(RejectCode::UNKNOWN))
    };
    let listener = listening.bind().await.unwrap().listen_with(decide).unwrap();
    let call = async |id, passphrase| {
        let options = format!("streamid={id}&passphrase={passphrase}&conntimeo=30000");
        url(&format!("srt://{}?{options}", listener.local_addr())).open().await
    };

    for (id, passphrase, code) in [
        ("cam%E8ra", "s%E9same-ouvre-toi", RejectCode::FALLBACK),
        ("cam%E9ra", "s%E8same-ouvre-toi", RejectCode::BADSECRET),
    ] {
        let error = call(id, passphrase).await.unwrap_err();
        assert!(matches!(error, Error::Connect(ConnectError::Rejected(it)) if it == code));
        assert_eq!(in_time(listener.rejected()).await.unwrap().code, code);
    }
    let _caller = call("cam%E9ra", "s%E9same-ouvre-toi").await.unwrap();
    let id = in_time(listener.accept()).await.unwrap().option(SocketOption::StreamId);
    assert_eq!(id, Some(OptionValue::Bytes(b"cam\xe9ra".to_vec())));
}

#[tokio::test]
async fn a_listener_with_a_hook_gets_its_key_length_on_every_link() {
    let listening = url("srt://127.0.0.1:0?mode=listener&passphrase=open-sesame&pbkeylen=32");
    let listening = listening.with_link("srt://127.0.0.1:0").unwrap();
    for endpoint in listening.bind_all().await.unwrap() {
        let config = listening.config().clone();
        let listener = endpoint.listen_with(move |_| std::future::ready(Ok(config.clone())));
        let options = "passphrase=open-sesame&conntimeo=30000";
        let caller = url(&format!("srt://{}?{options}", endpoint.local_addr())).open().await;
        assert_eq!(caller.unwrap().stats().key_length, Some(KeyLength::Aes256));
        drop(listener);
    }
}
