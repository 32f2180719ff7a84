//! The floor for fan-out: one `sendmmsg` to all viewers, and no protocol.

use std::{
    io::IoSlice,
    net::{SocketAddr, UdpSocket},
};

use anyhow::Result;
use rustix::net::{MMsgHdr, SendAncillaryBuffer, SendFlags, SocketAddrAny, sendmmsg};

use crate::{
    loopback,
    protocol::{Load, MESSAGE_LEN, Side, child},
    workloads::live::{self, LiveSocket},
};

pub(super) async fn run(side: Side, load: Load) -> Result<()> {
    let Side::Caller { port } = side else { return send(load).await };
    let mut viewers = Vec::new();
    for index in 0..load.busy {
        let socket = tokio::net::UdpSocket::bind(loopback::caller(index)).await?;
        socket.send_to(&[], loopback::address(port)).await?;
        viewers.push(End::Viewer(socket, vec![0; MESSAGE_LEN]));
    }
    child::connected();
    live::receive(viewers, load).await
}

async fn send(load: Load) -> Result<()> {
    let socket = tokio::net::UdpSocket::from_std(loopback::udp_socket(loopback::address(0))?)?;
    child::listening(socket.local_addr()?.port());
    let mut viewers: Vec<SocketAddr> = Vec::new();
    while viewers.len() < load.busy {
        viewers.push(socket.recv_from(&mut []).await?.1);
    }
    let all = End::All(socket.into_std()?, viewers.into_iter().map(Into::into).collect());
    live::send(std::iter::once(all).chain((1..load.busy).map(|_| End::Served)).collect(), load)
        .await
}

enum End {
    /// The first viewer's message goes to all.
    All(UdpSocket, Vec<SocketAddrAny>),
    Served,
    Viewer(tokio::net::UdpSocket, Vec<u8>),
}

impl LiveSocket for End {
    fn offer(&mut self, message: &[u8]) {
        let Self::All(socket, viewers) = self else { return };
        let contents = [IoSlice::new(message)];
        let mut controls: Vec<_> = viewers.iter().map(|_| SendAncillaryBuffer::default()).collect();
        let headers = viewers.iter().zip(&mut controls);
        let mut headers: Vec<_> =
            headers.map(|(to, control)| MMsgHdr::new_with_addr(to, &contents, control)).collect();
        let _ = sendmmsg(socket, &mut headers, SendFlags::empty());
    }

    async fn next_message(&mut self) -> Option<&[u8]> {
        let Self::Viewer(socket, buffer) = self else { return None };
        let len = socket.recv(buffer).await.ok()?;
        Some(&buffer[..len])
    }
}
