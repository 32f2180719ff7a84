//! The ceiling for bulk transfer: datagrams of SRT's size by GSO and GRO, and no protocol.
//!
//! A datagram names the offset of its own content, so a lost one harms no other. The receiver
//! confirms what it has read, only so that the sender does not overrun it.

use std::{io::IoSliceMut, time::Duration};

use anyhow::{Result, ensure};
use quinn_udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSocketState};
use tokio::{io::Interest, net::UdpSocket, select, time::timeout};

use crate::{
    clock,
    content::{self, Corrupt, PERIOD},
    loopback,
    protocol::{Report, Side, child},
};

const DATAGRAM_LEN: usize = 1472;
const HEADER_LEN: usize = 16;
const PAYLOAD_LEN: usize = DATAGRAM_LEN - HEADER_LEN;
/// As many as fit the largest UDP payload.
const MAX_SEGMENTS: usize = 44;
const RECEIVE_SLOT: usize = 1 << 16;
/// After this long without a confirmation, what is in flight counts as lost.
const TIME_LIMIT: Duration = Duration::from_millis(50);

struct Udp {
    socket: UdpSocket,
    state: UdpSocketState,
}

pub(super) async fn run(side: Side) -> Result<()> {
    let socket = UdpSocket::from_std(loopback::udp_socket(loopback::local(side))?)?;
    let udp = Udp { state: UdpSocketState::new((&socket).into())?, socket };
    match side {
        Side::Caller { port } => {
            child::connected();
            child::window().await?;
            select! {
                result = udp.send(port) => result,
                result = child::conclude(Report::default()) => result,
            }
        }
        Side::Listener => {
            child::listening(udp.socket.local_addr()?.port());
            child::conclude(udp.receive().await?).await
        }
    }
}

impl Udp {
    /// In datagrams. The rest of the buffer is for the kernel's own overhead.
    fn flight_limit(&self) -> Result<u64> {
        Ok((self.state.recv_buffer_size((&self.socket).into())? / 4 / DATAGRAM_LEN) as u64)
    }

    async fn send(&self, port: u16) -> Result<()> {
        let mut datagrams = Vec::new();
        for offset in (0..PERIOD as u128).step_by(PAYLOAD_LEN) {
            datagrams.extend(offset.to_ne_bytes());
            datagrams.extend(content::at(offset as u64, PAYLOAD_LEN));
        }
        let segments = self.state.max_gso_segments().min(MAX_SEGMENTS);
        let (limit, mut in_flight, mut confirmed) = (self.flight_limit()?, 0, [0; 8]);

        for contents in datagrams.chunks_exact(segments * DATAGRAM_LEN).cycle() {
            while in_flight > limit {
                in_flight = match timeout(TIME_LIMIT, self.socket.recv(&mut confirmed)).await {
                    Ok(Ok(_)) => in_flight.saturating_sub(u64::from_ne_bytes(confirmed)),
                    Ok(Err(error)) => return Err(error.into()),
                    Err(_) => 0,
                };
            }
            let transmit = Transmit {
                destination: loopback::address(port),
                ecn: None,
                contents,
                segment_size: Some(DATAGRAM_LEN),
                src_ip: None,
            };
            let send = || self.state.try_send((&self.socket).into(), &transmit);
            self.socket.async_io(Interest::WRITABLE, send).await?;
            in_flight += segments as u64;
        }
        Ok(())
    }

    async fn receive(&self) -> Result<Report> {
        let window = child::window().await?;
        let (mut report, mut unconfirmed) = (Report::default(), 0_u64);
        let confirm_after = self.flight_limit()? / 4;
        let mut buffer = vec![0; BATCH_SIZE * RECEIVE_SLOT];
        let mut slots: Vec<_> = buffer.chunks_mut(RECEIVE_SLOT).map(IoSliceMut::new).collect();
        let mut metas = [RecvMeta::default(); BATCH_SIZE];

        while report.verified == 0 || clock::now() < window.end {
            let receive = || self.state.recv((&self.socket).into(), &mut slots, &mut metas);
            let count = self.socket.async_io(Interest::READABLE, receive).await?;
            let is_in_window = window.contains(clock::now());
            for (meta, slot) in metas[..count].iter().zip(&slots) {
                for datagram in slot[..meta.len].chunks(meta.stride) {
                    let (offset, payload) = datagram.split_first_chunk().ok_or(Corrupt)?;
                    ensure!(payload.len() == PAYLOAD_LEN, Corrupt);
                    content::verify(u128::from_ne_bytes(*offset) as u64, payload)?;
                    report.add_verified(PAYLOAD_LEN as u64, is_in_window);
                    unconfirmed += 1;
                }
            }
            if unconfirmed >= confirm_after {
                self.socket.send_to(&unconfirmed.to_ne_bytes(), metas[0].addr).await?;
                unconfirmed = 0;
            }
        }
        Ok(report)
    }
}
