//! What a listener's socket options do to its packets.

use std::{
    io::IoSliceMut,
    net::{IpAddr, SocketAddr},
    os::fd::AsRawFd,
};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use srt_socket::{Config, Connection};
use tokio::{io::Interest, net::UdpSocket};

use crate::{in_time, url};

#[tokio::test]
async fn a_wildcard_listener_answers_from_the_address_that_was_called() {
    for option in
        ["iptos=184", "ipttl=9", "bindtodevice=lo", "send_buffer_size=1M&recv_buffer_size=1M"]
    {
        for host in ["0.0.0.0", "[::]"] {
            let url = url(&format!("srt://{host}:0?mode=listener&{option}"));
            let listener = url.bind().await.unwrap().listen(Config::live()).unwrap();
            let remote = ([127, 0, 0, 2], listener.local_addr().port()).into();
            let config = Config::live().with_connect_timeout(std::time::Duration::from_secs(20));
            let connected = Connection::connect(remote, config.unwrap()).await;
            assert!(connected.is_ok(), "{host} {option}: {connected:?}");
        }
    }
}

#[tokio::test]
async fn a_listeners_answer_has_its_traffic_class() {
    for (host, from, to) in [
        ("0.0.0.0", "127.0.0.1", "127.0.0.2"),
        ("[::]", "127.0.0.1", "127.0.0.2"),
        ("[::]", "::1", "::1"),
    ] {
        let url = url(&format!("srt://{host}:0?mode=listener&iptos=184"));
        let listener = url.bind().await.unwrap().listen(Config::live()).unwrap();
        let to = SocketAddr::new(to.parse::<IpAddr>().unwrap(), listener.local_addr().port());
        let caller = UdpSocket::bind((from, 0)).await.unwrap();
        caller.connect(to).await.unwrap();
        match to {
            SocketAddr::V4(_) => setsockopt(&caller, sockopt::IpRecvTos, &true).unwrap(),
            SocketAddr::V6(_) => setsockopt(&caller, sockopt::Ipv6RecvTClass, &true).unwrap(),
        }
        let induction = [0x8000_0000, 0, 0, 0, 4, 2, 1, 1500, 8192, 1, 77, 0, 0, 0, 0, 0];
        caller.send(&induction.map(u32::to_be_bytes).concat()).await.unwrap();

        let class = caller.async_io(Interest::READABLE, || {
            let (mut datagram, mut control) = ([0; 1500], nix::cmsg_space!(i32));
            let mut slices = [IoSliceMut::new(&mut datagram)];
            let answer = recvmsg::<()>(
                caller.as_raw_fd(),
                &mut slices,
                Some(&mut control),
                MsgFlags::empty(),
            )?;
            Ok(match answer.cmsgs()?.next() {
                Some(ControlMessageOwned::Ipv4Tos(class)) => class.into(),
                Some(ControlMessageOwned::Ipv6TClass(class)) => class,
                other => panic!("{other:?}"),
            })
        });
        assert_eq!(in_time(class).await.unwrap(), 184, "{host} {to}");
    }
}
