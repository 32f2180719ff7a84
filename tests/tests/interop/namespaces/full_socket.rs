//! A port whose send buffer is full, because one of its peers is behind a slow link.

use std::time::Duration;

use closecode_tests::netns::{Host, isolated};
use socket2::SockRef;
use srt_socket::{CloseNotice, CloseReason, Config, Connection, Endpoint, Listener};
use tokio::{
    runtime::Builder,
    time::{Instant, sleep},
};

use super::{run_in, succeed};

struct Port {
    /// Its link has stopped, with the port's send buffer full of its packets.
    stuck: Connection,
    /// On loopback, and its peer.
    other: (Connection, Connection),
    _far: Listener,
}

/// Time is virtual from here on.
async fn fill(near: &Host, far: &Host) -> Port {
    near.join(far, 1);
    let config = Config::live().with_connect_timeout(Duration::from_secs(30)).unwrap();
    let listen =
        |socket| Endpoint::builder().adopt(socket).unwrap().listen(config.clone()).unwrap();
    let (remote, local) = (listen(far.udp("10.0.1.2:9000")), listen(near.udp("127.0.0.1:9000")));
    let socket = near.udp("0.0.0.0:0");
    SockRef::from(&socket).set_send_buffer_size(20_000).unwrap();
    let port = Endpoint::builder().adopt(socket.try_clone().unwrap()).unwrap();
    let shape = "qdisc add dev net1 root tbf rate 8bit burst 5000 limit 10000000";
    succeed(near.command("tc").args(shape.split(' ')));

    let stuck = port.connect(remote.local_addr(), config.clone()).await.unwrap();
    let other = port.connect(local.local_addr(), config).await.unwrap();
    let other = (other, local.accept().await.unwrap());
    tokio::time::pause();
    (0..500).for_each(|_| stuck.try_send(&[7; 1316]).unwrap());
    sleep(Duration::from_millis(50)).await;
    let refusal = socket.send_to(b"?", local.local_addr()).unwrap_err();
    assert_eq!(refusal.kind(), std::io::ErrorKind::WouldBlock);
    Port { stuck, other, _far: remote }
}

#[test]
fn messages_are_read_at_their_play_time() {
    isolated(|| {
        let (near, far) = (Host::new(), Host::new());
        run_in(&near, Builder::new_current_thread(), async || {
            let port = fill(&near, &far).await;
            let (reader, writer) = &port.other;
            for number in 0..3 {
                let (start, mut message) = (Instant::now(), Vec::new());
                writer.send(&[number]).await.unwrap();
                reader.recv(&mut message).await.unwrap();
                assert_eq!(message, [number]);
                assert!(start.elapsed() < Duration::from_millis(300), "{:?}", start.elapsed());
            }
        });
    });
}

#[test]
fn timeouts_come_and_closes_finish() {
    isolated(|| {
        let (near, far) = (Host::new(), Host::new());
        run_in(&near, Builder::new_current_thread(), async || {
            let port = fill(&near, &far).await;
            far.filter("output", "drop");
            let ending = port.stuck.closed().await;
            assert_eq!(ending.agent, CloseReason::PEERIDLE);
            port.other.0.close(CloseNotice::plain()).await.unwrap();
            port.stuck.endpoint().shutdown().await;
        });
    });
}
