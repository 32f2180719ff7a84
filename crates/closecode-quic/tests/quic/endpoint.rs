//! Dialing, accepting and refusing.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    time::Duration,
};

use closecode::{CloseCode, Connection as _, Error, Origin};
use closecode_quic::{Config, Endpoint};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt, future::select, join};
use tokio::{net::UdpSocket, task::yield_now};

use crate::support::{ANY_PORT, bounded, client_config, dial, listen, refusal, server_config};

#[track_caller]
fn io_kind<T: std::fmt::Debug>(result: Result<T, Error>) -> io::ErrorKind {
    io::Error::from(result.unwrap_err()).kind()
}

/// Starts a handshake that never goes on: the server's answers end at the returned socket.
async fn stall_a_handshake(server: &Endpoint) -> UdpSocket {
    let dead_end = UdpSocket::bind(ANY_PORT).await.unwrap();
    let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
    let dial = client.connect(client_config(), dead_end.local_addr().unwrap(), "localhost");
    let pass_on_the_first_packet = async {
        let mut packet = [0; 2048];
        let len = dead_end.recv(&mut packet).await.unwrap();
        dead_end.send_to(&packet[..len], server.local_addr().unwrap()).await.unwrap();
        while dead_end.recv_from(&mut packet).await.unwrap().1 != server.local_addr().unwrap() {}
    };
    select(pin!(dial), pin!(pass_on_the_first_packet)).await;
    dead_end
}

#[tokio::test]
async fn connects_over_ipv4_and_ipv6() {
    bounded(async {
        let mapped = Ipv4Addr::LOCALHOST.to_ipv6_mapped();
        for any_port in [ANY_PORT, (Ipv6Addr::LOCALHOST, 0).into(), (mapped, 0).into()] {
            let server = Endpoint::listen(any_port, server_config(), Config::default()).unwrap();
            let ip = any_port.ip().to_canonical();
            let addr = SocketAddr::new(ip, server.local_addr().unwrap().port());

            let client = Endpoint::bind((ip, 0).into(), Config::default()).unwrap();
            let dialed = client.connect(client_config(), addr, "localhost").await.unwrap();
            assert_eq!(dialed.remote_addr(), addr);
            let accepted = server.accept().await.unwrap();
            assert_eq!(accepted.remote_addr(), client.local_addr().unwrap());
        }
    })
    .await;
}

#[tokio::test]
async fn a_caller_that_is_not_admitted_reads_rejected() {
    bounded(async {
        let welcome = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
        let welcome_addr = welcome.local_addr().unwrap();
        let server = listen(Config::default().with_admission(move |caller| caller == welcome_addr));

        let info = refusal(dial(&server).await);
        assert_eq!((info.by(), info.code()), (Origin::Remote, CloseCode::REJECTED));
        assert_eq!((info.raw(), info.transport_reason()), (Some(2), Some("CONNECTION_REFUSED")));
        assert!(!info.is_authenticated());

        let addr = server.local_addr().unwrap();
        let _dialed = welcome.connect(client_config(), addr, "localhost").await.unwrap();
        assert_eq!(server.accept().await.unwrap().remote_addr(), welcome_addr);
    })
    .await;
}

#[tokio::test]
async fn a_full_backlog_refuses_until_a_connection_is_accepted() {
    bounded(async {
        let server = listen(Config::default().with_backlog(2));
        let _waiting = [dial(&server).await.unwrap(), dial(&server).await.unwrap()];
        assert_eq!(refusal(dial(&server).await).code(), CloseCode::REJECTED);

        server.accept().await.unwrap();
        dial(&server).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_backlog_may_have_any_size() {
    bounded(async {
        let closed = listen(Config::default().with_backlog(0));
        assert_eq!(refusal(dial(&closed).await).code(), CloseCode::REJECTED);
        dial(&listen(Config::default().with_backlog(usize::MAX))).await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn stalled_handshakes_hold_up_nobody() {
    bounded(async {
        let never = Duration::from_secs(3600);
        let server = listen(Config::default().with_backlog(4).with_handshake_timeout(never));
        // More than the backlog holds.
        let mut stalled = Vec::new();
        for _ in 0..6 {
            stalled.push(stall_a_handshake(&server).await);
        }
        assert_eq!(server.quinn().open_connections(), 2);

        dial(&server).await.unwrap().close(CloseCode::CLOSE, "").await.unwrap();
        assert_eq!(server.accept().await.unwrap().closed().await.code(), CloseCode::CLOSE);
    })
    .await;
}

#[tokio::test]
async fn a_connection_that_has_ended_is_accepted_with_its_data_and_reason() {
    bounded(async {
        let server = listen(Config::default());
        assert!(server.accept().now_or_never().is_none());

        let dialed = dial(&server).await.unwrap();
        let mut stream = dialed.open_stream().await.unwrap();
        stream.write_all(b"last words").await.unwrap();
        stream.close().await.unwrap();
        dialed.close(CloseCode::SHUTDOWN, "").await.unwrap();
        server.quinn().wait_idle().await;

        let (accepted, mut data) = (server.accept().await.unwrap(), Vec::new());
        assert_eq!(accepted.close_info().unwrap().code(), CloseCode::SHUTDOWN);
        accepted.accept_stream().await.unwrap().read_to_end(&mut data).await.unwrap();
        assert_eq!(data, b"last words");
    })
    .await;
}

#[tokio::test]
async fn a_handshake_that_outlives_the_endpoint_does_not_wait_for_a_stalled_one() {
    bounded(async {
        let server = listen(Config::default().with_handshake_timeout(Duration::from_secs(3600)));
        let _stalled = stall_a_handshake(&server).await;
        // The client is done half a round trip before the server.
        let dialed = dial(&server).await.unwrap();
        drop(server);
        // The stalled one ends at its idle timeout, after 10 s.
        let closed = tokio::time::timeout(Duration::from_secs(8), dialed.closed()).await;
        assert_eq!(closed.unwrap().code(), CloseCode::SHUTDOWN);
    })
    .await;
}

#[tokio::test]
async fn dropping_the_endpoint_ends_only_what_was_not_accepted() {
    bounded(async {
        let server = listen(Config::default());
        let first = dial(&server).await.unwrap();
        let accepted = server.accept().await.unwrap();
        let second = dial(&server).await.unwrap();
        drop(server);

        assert_eq!(second.closed().await.code(), CloseCode::SHUTDOWN);
        accepted.close(CloseCode::CLOSE, "").await.unwrap();
        assert_eq!(first.closed().await.code(), CloseCode::CLOSE);
    })
    .await;
}

#[tokio::test]
async fn a_dead_peer_times_out_and_is_named() {
    bounded(async {
        let silent = UdpSocket::bind(ANY_PORT).await.unwrap();
        let addr = silent.local_addr().unwrap();
        let config = Config::default().with_handshake_timeout(Duration::from_millis(100));
        let client = Endpoint::bind(ANY_PORT, config).unwrap();

        let error = client.connect(client_config(), addr, "localhost").await.unwrap_err();
        assert_eq!(error.to_string(), format!("the handshake with {addr} timed out"));
        assert_eq!(io::Error::from(error).kind(), io::ErrorKind::TimedOut);
    })
    .await;
}

#[tokio::test]
async fn misuse_is_an_error() {
    bounded(async {
        let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
        let addr = client.local_addr().unwrap();
        assert_eq!(io_kind(client.accept().await), io::ErrorKind::NotConnected);

        let bad_name = client.connect(client_config(), addr, "not a name").await;
        assert_eq!(io_kind(bad_name), io::ErrorKind::InvalidInput);

        let busy = Endpoint::bind(addr, Config::default());
        assert_eq!(busy.unwrap_err().kind(), io::ErrorKind::AddrInUse);
    })
    .await;
}

#[test]
fn binding_outside_a_runtime_is_an_error() {
    assert!(Endpoint::bind(ANY_PORT, Config::default()).is_err());
}

#[tokio::test]
async fn at_the_limit_on_connections_callers_are_refused_until_one_has_closed() {
    bounded(async {
        let server = listen(Config::default().with_max_connections(1));
        let dialed = dial(&server).await.unwrap();
        let accepted = server.accept().await.unwrap();
        assert_eq!(refusal(dial(&server).await).code(), CloseCode::REJECTED);

        // The handle is kept: what counts is the connection.
        accepted.close(CloseCode::CLOSE, "").await.unwrap();
        assert_eq!(dialed.closed().await.code(), CloseCode::CLOSE);
        while let refused @ Err(_) = dial(&server).await {
            assert_eq!(refusal(refused).code(), CloseCode::REJECTED);
        }
    })
    .await;
}

#[tokio::test]
async fn a_cancelled_dial_ends_the_attempt_and_spares_the_endpoint() {
    bounded(async {
        let client = Endpoint::bind(ANY_PORT, Config::default()).unwrap();
        let server = listen(Config::default());
        let connect = || client.connect(client_config(), server.local_addr().unwrap(), "localhost");
        assert!(connect().now_or_never().is_none());
        assert_eq!(client.quinn().open_connections(), 1);
        client.quinn().wait_idle().await;

        connect().await.unwrap().close(CloseCode::CLOSE, "").await.unwrap();
        assert_eq!(server.accept().await.unwrap().closed().await.code(), CloseCode::CLOSE);
    })
    .await;
}

#[tokio::test]
async fn accepts_that_are_cancelled_at_every_poll_lose_no_connection() {
    bounded(async {
        let server = listen(Config::default());
        let codes = || (0..10).map(|index| CloseCode::new(0x1_0000 + index));
        let dial_all = async {
            for code in codes() {
                dial(&server).await.unwrap().close(code, "").await.unwrap();
            }
        };
        let accept_all = async {
            for code in codes() {
                let accepted = loop {
                    match server.accept().now_or_never() {
                        Some(accepted) => break accepted.unwrap(),
                        None => yield_now().await,
                    }
                };
                assert_eq!(accepted.closed().await.code(), code);
            }
        };
        join!(dial_all, accept_all);
    })
    .await;
}
