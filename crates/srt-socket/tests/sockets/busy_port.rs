//! What a port's other connections must not keep it from doing.

use std::{net::UdpSocket, time::Duration};

use srt_socket::{
    CloseNotice, CloseReason, Config, Connection, Endpoint, EndpointConfig, GroupKind, Listener,
};

use crate::{bounded, loopback};

/// On one thread, so that what is sent between two looks does not depend on the machine's load.
#[tokio::test]
async fn many_senders_do_not_keep_their_port_from_receiving() {
    let config = Config::live().with_peer_idle_timeout(Duration::from_secs(60)).unwrap();
    let config = config.with_latency(Duration::from_secs(60)).unwrap();
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let port = Endpoint::bind(loopback()).unwrap();
    let config = config.with_connect_timeout(Duration::from_secs(60)).unwrap();
    let mut senders = Vec::new();
    for _ in 0..64 {
        senders.push(port.connect(listener.local_addr(), config.clone()).await.unwrap());
    }
    let observer = tokio::spawn(async move {
        for sender in &senders {
            (0..200).for_each(|_| sender.try_send(&[7; 1316]).unwrap());
        }
        let sent = || senders.iter().map(|it| it.stats().packets_sent).sum::<u64>();
        UdpSocket::bind(loopback()).unwrap().send_to(b"?", port.local_addr()).unwrap();
        while port.stats().malformed == 0 {
            tokio::task::yield_now().await;
        }
        sent()
    });
    let sent = bounded(observer).await.unwrap();
    assert!(sent < 1500, "{sent} packets were sent before one was received");
}

#[tokio::test]
async fn a_closing_connection_gives_its_place_on_a_full_port_to_a_caller() {
    // Each close waits a minute for its peer to play the message.
    let config = Config::live().with_latency(Duration::from_secs(60)).unwrap();
    for (is_group, is_dropped) in [(false, true), (false, false), (true, true), (true, false)] {
        let limits = EndpointConfig::default().with_max_connections(2);
        let endpoint = Endpoint::builder().with_limits(limits).bind(loopback()).unwrap();
        let listener = endpoint.listen(config.clone().with_groups(true).unwrap()).unwrap();
        let call = async || {
            let to = listener.local_addr();
            let caller = match is_group {
                true => Connection::connect_group(GroupKind::Backup, [to], config.clone()).await,
                false => Connection::connect(to, config.clone()).await,
            };
            (caller.unwrap(), listener.accept().await.unwrap())
        };
        let (open, mut callers, mut kept) = (call().await, Vec::new(), Vec::new());
        for _ in 0..3 {
            let (caller, accepted) = bounded(call()).await;
            accepted.send(b"last").await.unwrap();
            tokio::select! {
                biased;
                result = accepted.close(CloseNotice::user(4001)) => panic!("{result:?}"),
                _ = accepted.closed() => {}
            }
            kept.extend((!is_dropped).then_some(accepted));
            callers.push(caller);
        }
        for caller in &callers[..2] {
            assert_eq!(bounded(caller.closed()).await.peer, Some(CloseReason::new(4001)));
        }
        for accepted in kept.iter().take(2) {
            bounded(accepted.close(CloseNotice::plain())).await.unwrap_err();
        }
        assert_eq!([open.1.close_record(), callers[2].close_record()], [None, None]);
    }
}
