use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use srt_socket::{
    CloseNotice, Config, ConnectError, Connection, Endpoint, Error, Listener, RejectCode,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::JoinSet,
};

use crate::{bounded, content, loopback};

async fn pair(config: Config) -> (Connection, Connection) {
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let caller = Connection::connect(listener.local_addr(), config).await.unwrap();
    (caller, listener.accept().await.unwrap())
}

async fn receive_all(connection: &Connection) -> (Vec<Vec<u8>>, io::Result<()>) {
    let (mut messages, mut message) = (Vec::new(), Vec::new());
    loop {
        match bounded(connection.recv(&mut message)).await {
            Ok(Some(_)) => messages.push(message.clone()),
            end => return (messages, end.map(drop)),
        }
    }
}

#[tokio::test]
async fn a_rendezvous_carries_an_encrypted_live_stream_to_its_end() {
    let config = Config::live().with_passphrase("0123456789").unwrap();
    let (a, b) = (Endpoint::bind(loopback()).unwrap(), Endpoint::bind(loopback()).unwrap());
    let both = tokio::try_join!(
        a.rendezvous(b.local_addr(), config.clone()),
        b.rendezvous(a.local_addr(), config)
    );
    let (sender, receiver) = both.unwrap();

    let (sent, began): (Vec<_>, _) = ((1..=100).map(content).collect(), Instant::now());
    let send = async {
        for message in &sent {
            sender.send(message).await.unwrap();
        }
        sender.close(CloseNotice::plain()).await.unwrap();
    };
    let ((), (received, end)) = tokio::join!(send, receive_all(&receiver));
    assert!(received == sent && end.is_ok() && began.elapsed() >= Duration::from_millis(120));
}

#[tokio::test]
async fn bytes_written_to_a_live_connection_travel_as_messages() {
    let (mut caller, mut accepted) = pair(Config::live()).await;
    caller.write_all(&content(3000)).await.unwrap();
    caller.close(CloseNotice::plain()).await.unwrap();

    assert_eq!(accepted.read_u8().await.unwrap(), content(1)[0]);
    let sizes: Vec<_> = receive_all(&accepted).await.0.iter().map(Vec::len).collect();
    assert_eq!(sizes, [1315, 1316, 368]);
    assert_eq!(caller.send(&[0; 1317]).await.unwrap_err().kind(), io::ErrorKind::ConnectionAborted);
}

#[tokio::test(flavor = "multi_thread")]
async fn several_tasks_can_wait_to_send_at_once() {
    let (caller, accepted) = pair(Config::message().with_flow_window(32).unwrap()).await;
    let (caller, mut senders) = (Arc::new(caller), JoinSet::new());
    for _ in 0..4 {
        let caller = caller.clone();
        senders.spawn(async move {
            for _ in 0..100 {
                caller.send(&content(10_000)).await.unwrap();
            }
        });
    }
    let close = async {
        bounded(senders.join_all()).await;
        caller.close(CloseNotice::plain()).await.unwrap();
    };
    let ((), (received, end)) = tokio::join!(close, receive_all(&accepted));
    assert!(received == vec![content(10_000); 400] && end.is_ok());
}

#[tokio::test(flavor = "multi_thread")]
async fn user_data_of_every_length_crosses_both_ways_while_the_data_path_is_saturated() {
    let (a, b) = pair(Config::stream().with_max_bandwidth(1_000_000).unwrap()).await;
    let saturate = async |mut connection: &Connection| {
        while connection.write_all(&[0; 1 << 16]).await.is_ok() {}
    };
    let exchange = async {
        for len in 1..=a.max_user_data_len() {
            for (from, to) in [(&a, &b), (&b, &a)] {
                from.send_user_data(len as u32, &content(len)).await.unwrap();
                let received = to.recv_user_data().await.unwrap();
                assert_eq!((received.kind as usize, received.data), (len, content(len)));
                assert!(from.stats().send_buffer_bytes > 100_000);
            }
        }
        let too_large = a.send_user_data(0, &[0; 1457]).await.unwrap_err();
        assert_eq!(too_large.to_string(), "the size must be from 1 to 1456 bytes, not 1457");
        a.abort(CloseNotice::plain());
        assert_eq!(b.recv_user_data().await, None);
    };
    bounded(async { tokio::join!(biased; saturate(&a), saturate(&b), exchange) }).await;
}

#[tokio::test]
async fn a_mismatch_is_named_on_both_sides() {
    let secret = |passphrase| Config::live().with_passphrase(passphrase).unwrap();
    let listener = Listener::bind(loopback(), secret("the right one")).unwrap();
    let cases = [
        (secret("the wrong one"), RejectCode::BADSECRET),
        (Config::live(), RejectCode::UNSECURE),
        (Config::stream(), RejectCode::MESSAGEAPI),
        (Config::message(), RejectCode::CONGESTION),
    ];
    for (config, code) in cases {
        let error = Connection::connect(listener.local_addr(), config).await.unwrap_err();
        assert!(
            matches!(error, Error::Connect(ConnectError::Rejected(heard)) if heard == code),
            "{error}"
        );
        assert_eq!(bounded(listener.rejected()).await.unwrap().code, code);
    }
    Connection::connect(listener.local_addr(), secret("the right one")).await.unwrap();
}

#[tokio::test]
async fn the_hook_can_choose_a_passphrase_for_each_caller() {
    let decide = async |request: srt_socket::Request| {
        Config::live()
            .with_passphrase(&format!("phrase of {}", request.stream_id().unwrap()))
            .map_err(|_| RejectCode::ISE)
    };
    let listener = Endpoint::bind(loopback()).unwrap().listen_with(decide).unwrap();
    for (user, is_let_in) in [("camera-1", true), ("camera-2", false)] {
        let config = Config::live()
            .with_stream_id(user)
            .unwrap()
            .with_passphrase("phrase of camera-1")
            .unwrap();
        assert_eq!(Connection::connect(listener.local_addr(), config).await.is_ok(), is_let_in);
    }
}
