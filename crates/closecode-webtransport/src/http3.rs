//! The part of HTTP/3 that lies under a session: its error codes and its one-way streams.

use std::{sync::Arc, time::Duration};

use closecode::FirstCause;
use closecode_quinn_shared::{congestion, stats::stats_show};
use futures_util::{StreamExt, stream::FuturesUnordered};
use quinn::{ConnectionError, ReadExactError, RecvStream, SendStream, VarInt};
use tokio::{
    io::{self, AsyncReadExt},
    sync::Mutex,
    task::consume_budget,
    time::timeout,
};
use web_transport_proto::{self as proto, Settings, StreamUni};

use crate::{
    settings::{self, Offer},
    source::{Source, read_exact},
};

pub(crate) const NO_ERROR: VarInt = VarInt::from_u32(0x100);
const STREAM_CREATION_ERROR: VarInt = VarInt::from_u32(0x103);
pub(crate) const SETTINGS_ERROR: VarInt = VarInt::from_u32(0x109);
pub(crate) const REQUEST_REJECTED: VarInt = VarInt::from_u32(0x10b);
pub(crate) const WT_REQUIREMENTS_NOT_MET: VarInt = VarInt::from_u32(0x212c_0d48);
pub(crate) const WT_SESSION_GONE: VarInt = VarInt::from_u32(0x170d_7b68);

/// How long quinn gets to send a last packet.
const SEND_WAIT: Duration = Duration::from_millis(500);

/// An HTTP/3 connection. Dropping it closes the QUIC connection.
pub(crate) struct Http3 {
    pub(crate) quinn: quinn::Connection,
    peers_offer: Arc<FirstCause<Offer>>,
    /// Finishing it would be an error for the peer.
    control: Mutex<Option<SendStream>>,
}

impl Http3 {
    /// Sends our settings, and starts to read the peer's.
    pub(crate) async fn start(quinn: quinn::Connection) -> Result<Self, ConnectionError> {
        let mut this = Self { quinn, peers_offer: Arc::default(), control: Mutex::default() };
        tokio::spawn(attend(this.quinn.clone(), this.peers_offer.clone()));

        let control = this.control.get_mut().insert(this.quinn.open_uni().await?);
        // If this fails, so does the request, and it says why.
        let _ = settings::ours().write(control).await;
        Ok(this)
    }

    /// Waits for the peer's settings. Malformed ones offer nothing.
    pub(crate) async fn peers_offer(&self) -> Result<Offer, ConnectionError> {
        let offered = tokio::select! {
            offered = self.peers_offer.wait() => *offered,
            _ = self.quinn.closed() => Offer::Nothing,
        };
        self.quinn.close_reason().map_or(Ok(offered), Err)
    }

    /// Sends an empty frame of a reserved type, which the peer acknowledges and ignores.
    pub(crate) async fn elicit_ack(&self) {
        if let Some(control) = &mut *self.control.lock().await {
            let _ = control.write_all(&[0x21, 0]).await;
        }
    }

    /// Closes the QUIC connection, unless it has ended: quinn would overwrite its reason.
    pub(crate) fn close(&self, code: VarInt, text: &[u8]) {
        if self.quinn.close_reason().is_none() {
            self.quinn.close(code, text);
            if congestion::open_window(&self.quinn) {
                self.quinn.close(code, text);
            }
        }
    }

    /// Waits until what `queue` gives to quinn has left, so that the program may exit. False if it
    /// has not in time.
    pub(crate) async fn flush(&self, queue: impl FnOnce()) -> bool {
        let quinn = &self.quinn;
        if quinn.close_reason().is_some() {
            return true;
        }
        let sent_before = quinn.stats().udp_tx.datagrams;
        queue();
        let sent = stats_show(quinn, |stats| stats.udp_tx.datagrams > sent_before);
        timeout(SEND_WAIT, sent).await.is_ok()
    }
}

impl Drop for Http3 {
    fn drop(&mut self) {
        self.close(NO_ERROR, b"");
    }
}

/// Reads what the application never sees, until the connection ends. QUIC's limit on one-way
/// streams bounds how many are read at a time.
async fn attend(quinn: quinn::Connection, peers_offer: Arc<FirstCause<Offer>>) {
    let mut reading = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(()) = reading.next() => {}
            Ok(_) = quinn.read_datagram() => {}
            recv = quinn.accept_uni() => match recv {
                Ok(recv) => reading.push(one_way(recv, &peers_offer)),
                Err(_) => return,
            },
        }
        consume_budget().await;
    }
}

async fn one_way(mut recv: RecvStream, peers_offer: &FirstCause<Offer>) {
    let Ok(kind) = read_varint(&mut recv).await else { return };
    match StreamUni(kind) {
        StreamUni::CONTROL => {
            // The parser expects the stream's type, which has been read.
            let settings = Settings::read(&mut [0].as_slice().chain(&mut recv)).await;
            peers_offer.record(settings.as_ref().map_or(Offer::Nothing, Offer::of));
        }
        StreamUni::QPACK_ENCODER | StreamUni::QPACK_DECODER => {}
        _ => return drop(recv.stop(STREAM_CREATION_ERROR)),
    }
    // These must stay open, and nothing on them matters to a single session without a QPACK table.
    let _ = io::copy(&mut recv, &mut io::sink()).await;
}

/// Unlike `proto::VarInt::read`, this keeps the cause of a failure, which may be a reset's code.
pub(crate) async fn read_varint(recv: &mut impl Source) -> Result<proto::VarInt, ReadExactError> {
    let mut bytes = [0; 8];
    read_exact(recv, &mut bytes[..1]).await?;
    let rest = 1..varint_len(bytes[0]);
    read_exact(recv, &mut bytes[rest]).await?;
    Ok(decode_varint(bytes))
}

pub(crate) fn varint_len(first: u8) -> usize {
    1 << (first >> 6)
}

pub(crate) fn decode_varint(padded: [u8; 8]) -> proto::VarInt {
    proto::VarInt::decode(&mut padded.as_slice()).expect("no varint is longer than 8 bytes")
}
