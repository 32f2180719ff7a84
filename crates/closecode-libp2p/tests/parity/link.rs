//! A link with a delay in front of a TCP or UDP address, which can become a black hole.

use std::{future::pending, net::SocketAddr, time::Duration};

use closecode_tests::relay::{self, Relay};
use libp2p::{Multiaddr, multiaddr::Protocol};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, sleep_until},
};

pub(crate) enum Link {
    Udp(Relay),
    Tcp { is_cut: watch::Sender<bool>, _task: JoinSet<()> },
}

impl Link {
    /// Returns the link, for one caller, and the address that goes through it.
    pub(crate) async fn to(address: &Multiaddr, delay: Duration) -> (Self, Multiaddr) {
        let loopback = |port| SocketAddr::from(([127, 0, 0, 1], port));
        let (link, port) = match address.iter().nth(1) {
            Some(Protocol::Udp(port)) => {
                let link = relay::Link { delay, ..Default::default() };
                let relay = Relay::start(loopback(port), link).unwrap();
                let port = Protocol::Udp(relay.addr().port());
                (Self::Udp(relay), port)
            }
            Some(Protocol::Tcp(port)) => {
                let listener = TcpListener::bind(loopback(0)).await.unwrap();
                let front = Protocol::Tcp(listener.local_addr().unwrap().port());
                let ((is_cut, cut), mut task) = (watch::channel(false), JoinSet::new());
                task.spawn(serve(listener, loopback(port), delay, cut));
                (Self::Tcp { is_cut, _task: task }, front)
            }
            _ => panic!("no port in {address}"),
        };
        (link, address.replace(1, |_| Some(port)).unwrap())
    }

    pub(crate) fn cut(&self) {
        match self {
            Self::Udp(relay) => relay.cut(),
            Self::Tcp { is_cut, .. } => is_cut.send(true).unwrap(),
        }
    }
}

async fn serve(
    listener: TcpListener,
    server: SocketAddr,
    delay: Duration,
    mut cut: watch::Receiver<bool>,
) {
    let (mut front, _) = listener.accept().await.unwrap();
    let mut back = TcpStream::connect(server).await.unwrap();
    front.set_nodelay(true).and(back.set_nodelay(true)).unwrap();
    let ((from_client, to_client), (from_server, to_server)) = (front.split(), back.split());
    let up = forward(from_client, to_server, delay);
    let down = forward(from_server, to_client, delay);
    tokio::select! {
        biased;
        _ = cut.wait_for(|is_cut| *is_cut) => {}
        _ = async { tokio::join!(up, down) } => {}
    }
    pending().await
}

async fn forward(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, delay: Duration) {
    let (queue, mut queued) = mpsc::channel(1024);
    let receive = async move {
        let mut buffer = [0; 16 * 1024];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            let _ = queue.send((Instant::now() + delay, buffer[..count].to_vec())).await;
        }
    };
    let send = async {
        while let Some((due, bytes)) = queued.recv().await {
            sleep_until(due).await;
            let _ = to.write_all(&bytes).await;
        }
        let _ = to.shutdown().await;
    };
    tokio::join!(receive, send);
}
