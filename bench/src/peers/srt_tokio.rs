//! srt-tokio, which has only a live mode, and a UDP port for each caller.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::StreamExt;
use srt_tokio::{
    SrtListener, SrtSocket,
    options::{ByteCount, SocketOptions},
};
use tokio::net::UdpSocket;

use crate::{
    loopback,
    protocol::{Job, Side, child},
    workloads::live::{self, LiveSocket},
};

pub(super) async fn run(side: Side, job: Job) -> Result<()> {
    let Job::Live(load) = job else { bail!("srt-tokio has only a live mode") };
    let mut sockets = Vec::new();
    let mut keep = |srt| sockets.push(Socket { srt, message: Bytes::new() });
    match side {
        Side::Caller { port } => {
            for _ in 0..load.connections() {
                let builder = SrtSocket::builder().set(tune).socket(udp_socket()?);
                keep(builder.call(loopback::address(port), None).await?);
            }
            child::connected();
            live::send(sockets, load).await
        }
        Side::Listener => {
            let udp = udp_socket()?;
            let address = udp.local_addr()?;
            let (_listener, mut callers) =
                SrtListener::builder().set(tune).socket(udp).bind(address).await?;
            child::listening(address.port());
            for _ in 0..load.connections() {
                let caller = callers.incoming().next().await.context("the listener has stopped")?;
                keep(caller.accept(None).await?);
            }
            live::receive(sockets, load).await
        }
    }
}

/// Its own sockets have buffers of 64 KiB.
fn udp_socket() -> Result<UdpSocket> {
    Ok(UdpSocket::from_std(loopback::udp_socket(loopback::address(0))?)?)
}

/// Its default send buffer holds 32 packets, and the others' 8192.
fn tune(options: &mut SocketOptions) {
    options.sender.buffer_size = ByteCount(8192 * 1456);
}

struct Socket {
    srt: SrtSocket,
    message: Bytes,
}

impl LiveSocket for Socket {
    fn offer(&mut self, message: &[u8]) {
        let _ = self.srt.try_send(Instant::now(), Bytes::copy_from_slice(message));
    }

    async fn next_message(&mut self) -> Option<&[u8]> {
        (_, self.message) = self.srt.next().await?.ok()?;
        Some(&self.message)
    }
}
