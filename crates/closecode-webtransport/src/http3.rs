//! The part of HTTP/3 that lies under a session: its error codes and its one-way streams.

use std::sync::Arc;

use closecode::FirstCause;
use closecode_quinn_shared::congestion;
use futures_util::{StreamExt, stream::FuturesUnordered};
use quinn::{ConnectionError, ReadExactError, RecvStream, SendStream, VarInt};
use tokio::{
    io::{self, AsyncReadExt},
    sync::Mutex,
    task::consume_budget,
};
use web_transport_proto::{self as proto, Settings, StreamUni};

use crate::source::{Source, read_exact};

pub(crate) const NO_ERROR: VarInt = VarInt::from_u32(0x100);
const STREAM_CREATION_ERROR: VarInt = VarInt::from_u32(0x103);
pub(crate) const REQUEST_REJECTED: VarInt = VarInt::from_u32(0x10b);

/// An HTTP/3 connection. Dropping it closes the QUIC connection.
pub(crate) struct Http3 {
    pub(crate) quinn: quinn::Connection,
    peer_has_webtransport: Arc<FirstCause<bool>>,
    /// Finishing it would be an error for the peer.
    control: Mutex<Option<SendStream>>,
}

impl Http3 {
    /// Sends our settings, and starts to read the peer's.
    pub(crate) async fn start(quinn: quinn::Connection) -> Result<Self, ConnectionError> {
        let mut this =
            Self { quinn, peer_has_webtransport: Arc::default(), control: Mutex::default() };
        tokio::spawn(attend(this.quinn.clone(), this.peer_has_webtransport.clone()));

        let mut settings = Settings::default();
        settings.enable_webtransport(1);
        let control = this.control.get_mut().insert(this.quinn.open_uni().await?);
        // If this fails, so does the request, and it says why.
        let _ = settings.write(control).await;
        Ok(this)
    }

    /// Waits for the peer's settings. Malformed ones offer nothing.
    pub(crate) async fn peer_has_webtransport(&self) -> Result<bool, ConnectionError> {
        let offered = tokio::select! {
            offered = self.peer_has_webtransport.wait() => *offered,
            _ = self.quinn.closed() => false,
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
}

impl Drop for Http3 {
    fn drop(&mut self) {
        self.close(NO_ERROR, b"");
    }
}

/// Reads what the application never sees, until the connection ends. QUIC's limit on one-way
/// streams bounds how many are read at a time.
async fn attend(quinn: quinn::Connection, peer_has_webtransport: Arc<FirstCause<bool>>) {
    let mut reading = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(()) = reading.next() => {}
            Ok(_) = quinn.read_datagram() => {}
            recv = quinn.accept_uni() => match recv {
                Ok(recv) => reading.push(one_way(recv, &peer_has_webtransport)),
                Err(_) => return,
            },
        }
        consume_budget().await;
    }
}

async fn one_way(mut recv: RecvStream, peer_has_webtransport: &FirstCause<bool>) {
    let Ok(kind) = read_varint(&mut recv).await else { return };
    match StreamUni(kind) {
        StreamUni::CONTROL => {
            // The parser expects the stream's type, which has been read.
            let settings = Settings::read(&mut [0].as_slice().chain(&mut recv)).await;
            peer_has_webtransport.record(settings.is_ok_and(|s| s.supports_webtransport() > 0));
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
