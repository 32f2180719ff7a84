//! Handshakes that the system will not send. It refuses the loopback's broadcast address with `EACCES`
//! until the socket has `SO_BROADCAST`.

use std::{
    io::ErrorKind,
    net::{SocketAddr, UdpSocket},
    time::{Duration, Instant},
};

use srt_socket::{Config, Connection, Endpoint, Error, GroupKind, LinkConfig};

use crate::{bounded, loopback};

async fn open(role: &str, from: Endpoint, to: SocketAddr, timeout: Duration) -> Error {
    let config = Config::live().with_connect_timeout(timeout).unwrap();
    let opened = match role {
        "caller" => from.connect(to, config).await,
        "rendezvous" => from.rendezvous(to, config).await,
        _ => {
            let links = [LinkConfig::new(to).with_endpoint(from)];
            Connection::connect_group(GroupKind::Backup, links, config).await
        }
    };
    opened.unwrap_err()
}

const ROLES: [&str; 3] = ["caller", "rendezvous", "group"];

#[tokio::test]
async fn a_handshake_goes_on_after_a_failed_send() {
    for role in ROLES {
        let peer = tokio::net::UdpSocket::bind("127.255.255.255:0").await.unwrap();
        let socket = UdpSocket::bind(loopback()).unwrap();
        let endpoint = Endpoint::builder().adopt(socket.try_clone().unwrap()).unwrap();
        let opening =
            open(role, endpoint.clone(), peer.local_addr().unwrap(), Duration::from_secs(600));
        let mend = async {
            // The port serves its sockets in turn, so by this one's end the other has tried to send.
            open(role, endpoint, peer.local_addr().unwrap(), Duration::from_millis(50)).await;
            socket.set_broadcast(true).unwrap();
            peer.recv(&mut [0; 1500]).await.unwrap();
        };
        tokio::select! {
            biased;
            error = opening => panic!("{role}: {error}"),
            () = bounded(mend) => {}
        }
    }
}

#[tokio::test]
async fn the_connect_timeout_names_the_send_that_failed() {
    for role in ROLES {
        let (start, timeout) = (Instant::now(), Duration::from_millis(300));
        let (from, to) =
            (Endpoint::bind(loopback()).unwrap(), "127.255.255.255:9".parse().unwrap());
        let Error::Io(error) = bounded(open(role, from, to, timeout)).await else {
            panic!("{role}")
        };
        assert!(start.elapsed() >= timeout, "{role}");
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(error.to_string().contains("last send failed: Permission denied"), "{error}");
    }
}
