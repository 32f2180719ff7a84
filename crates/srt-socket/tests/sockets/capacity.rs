//! The link capacity that a receiver reports, which only Linux's receive timestamps can make exact.
#![cfg(target_os = "linux")]

use std::time::{Duration, Instant};

use srt_socket::{Config, EndpointConfig, Listener};
use tokio::{net::UdpSocket, time::timeout};

use crate::loopback;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const PACKETS: u32 = 160;
const SEQ_MASK: u32 = u32::MAX >> 1;

fn word(datagram: &[u8], index: usize) -> Option<u32> {
    datagram.as_chunks().0.get(index).copied().map(u32::from_be_bytes)
}

async fn receive(socket: &UdpSocket) -> Vec<u8> {
    let mut datagram = vec![0; 1500];
    let len = timeout(TIME_LIMIT, socket.recv(&mut datagram)).await.unwrap().unwrap();
    datagram.truncate(len);
    datagram
}

#[tokio::test]
async fn packets_that_wait_to_be_read_together_keep_their_spacing() {
    let config = Config::message().with_peer_idle_timeout(TIME_LIMIT).unwrap();
    let listener = Listener::bind(loopback(), config.clone()).unwrap();
    let socket = UdpSocket::bind(loopback()).await.unwrap();
    socket.connect(listener.local_addr()).await.unwrap();
    let (now, mut datagram) = (Instant::now(), Vec::new());
    let mut endpoint = srt_proto::Endpoint::new(EndpointConfig::default(), [0; 32]);
    let mut caller = endpoint.connect(now, listener.local_addr(), config).unwrap();
    while caller.handshake_result().is_none() {
        caller.poll_transmit(now, 1, &mut datagram).unwrap();
        socket.send(&datagram).await.unwrap();
        datagram = receive(&socket).await;
        caller.handle_datagram(now, &datagram);
    }
    let (first, receiver) = (word(&datagram, 6).unwrap(), listener.accept().await.unwrap());

    // A link of at most 1000 packets a second. The sleep also keeps the listener's task from reading.
    for number in 0..PACKETS {
        let solo_message = 0xE000_0001 + number;
        let words = [(first + number) & SEQ_MASK, solo_message, 0, receiver.id().value(), 0];
        socket.try_send(words.map(u32::to_be_bytes).as_flattened()).unwrap();
        std::thread::sleep(Duration::from_millis(1));
    }
    let last_ack = [Some(0x8002_0000), Some((first + PACKETS) & SEQ_MASK)];
    let capacity = loop {
        let ack = receive(&socket).await;
        if let Some(capacity) = word(&ack, 9).filter(|_| [word(&ack, 0), word(&ack, 4)] == last_ack)
        {
            break capacity;
        }
    };
    assert!((1..2000).contains(&capacity), "{capacity}");
}
