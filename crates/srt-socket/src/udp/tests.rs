//! What the kernel makes of our sends, on loopback.

use std::{future::poll_fn, time::Duration};

use super::*;

fn bound(address: &str) -> (Udp, Route) {
    let socket = bind(address.parse().unwrap()).unwrap();
    let route = Route::new(socket.local_addr().unwrap());
    (Udp::new(socket, true).unwrap(), route)
}

/// The lengths of the next `count` datagrams, in the runs that they came in.
async fn receive(udp: &Udp, count: usize) -> Vec<Vec<usize>> {
    let mut runs: Vec<Vec<usize>> = Vec::new();
    let all = poll_fn(|cx| {
        while udp
            .poll_receive(cx, |_, _, _, run| runs.push(run.map(<[u8]>::len).collect()))
            .is_ready()
        {}
        if runs.concat().len() < count { Poll::Pending } else { Poll::Ready(()) }
    });
    tokio::time::timeout(Duration::from_secs(60), all).await.unwrap();
    runs
}

/// With its headers it exceeds the loopback's MTU of 65,536.
#[tokio::test]
async fn an_ipv6_datagram_larger_than_the_mtu_arrives() {
    let ((sender, _), (receiver, route)) = (bound("[::]:0"), bound("[::1]:0"));
    sender.try_send(route, &mut &vec![0; 65_500][..], 65_500).unwrap();
    assert_eq!(receive(&receiver, 1).await, [[65_500]]);
}

/// The kernel refuses this many segments with `EINVAL`, as some do a segment above the MTU.
#[tokio::test]
async fn a_refused_batch_goes_singly_and_the_next_is_a_batch_again() {
    let ((sender, _), (receiver, route)) = (bound("127.0.0.1:0"), bound("127.0.0.1:0"));
    let max_segments = sender.max_segments();
    sender.try_send(route, &mut &[0; 1500][..], 10).unwrap();
    assert_eq!(receive(&receiver, 150).await, [[10]; 150]);

    assert_eq!(sender.max_segments(), max_segments);
    sender.try_send(route, &mut &vec![0; 10 * max_segments][..], 10).unwrap();
    assert_eq!(receive(&receiver, max_segments).await, [vec![10; max_segments]]);
}
