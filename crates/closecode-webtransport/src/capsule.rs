//! The capsules on a session's CONNECT stream, of which only the close matters.
//!
//! `web_transport_proto`'s reader fails on text that is not UTF-8, and the code has to outlive that.

use closecode::{CloseCode, CloseInfo, Message};
use closecode_quinn_shared::reason::peers_close;
use quinn::{ReadError, ReadExactError};
use tokio::task::consume_budget;
use web_transport_proto::{Capsule, Frame, VarInt};

use crate::{
    http3, reason,
    source::{Source, read_exact},
};

const CLOSE_SESSION: u64 = 0x2843;

/// The DATA frame that closes a session.
pub(crate) fn encode_close(info: &CloseInfo) -> Vec<u8> {
    let reason = info.message().map_or("", Message::as_str).to_owned();
    let mut capsule = Vec::new();
    Capsule::CloseWebTransportSession { code: info.code().value(), reason }.encode(&mut capsule);

    let mut frame = Vec::new();
    Frame::DATA.encode(&mut frame);
    VarInt::from_u32(capsule.len() as u32).encode(&mut frame);
    frame.extend(capsule);
    frame
}

/// The peer cut a frame or capsule short, or sent a close without a code.
pub(crate) struct Malformed;

/// Waits until the peer or the network ends the session. It buffers one message at most.
pub(crate) async fn read_end(recv: &mut impl Source) -> Result<CloseInfo, Malformed> {
    match (Payload { recv, left_in_frame: 0 }).find_close().await {
        Ok(info) => Ok(info),
        Err(ReadExactError::ReadError(ReadError::Reset(code))) => {
            Ok(reason::http3_error(code, b""))
        }
        Err(ReadExactError::ReadError(ReadError::ConnectionLost(error))) => {
            Ok(reason::connection_lost(&error))
        }
        Err(_) => Err(Malformed),
    }
}

const CUT_SHORT: ReadExactError = ReadExactError::FinishedEarly(0);

/// The bodies of the DATA frames as one run of bytes, since a capsule may span several.
struct Payload<'a, S> {
    recv: &'a mut S,
    left_in_frame: u64,
}

impl<S: Source> Payload<'_, S> {
    async fn find_close(&mut self) -> Result<CloseInfo, ReadExactError> {
        while self.has_more().await? {
            let (kind, len) = (self.varint().await?, self.varint().await?);
            if kind == CLOSE_SESSION {
                return self.close(len).await;
            }
            self.skip(len).await?;
        }
        Ok(CloseInfo::remote(CloseCode::NONE).with_authenticated(true))
    }

    async fn close(&mut self, len: u64) -> Result<CloseInfo, ReadExactError> {
        let mut code = [0; 4];
        let text_len = len.checked_sub(code.len() as u64).ok_or(CUT_SHORT)?;
        self.fill(&mut code).await?;

        // Text that is too long or cut short is left out, and the code stands.
        let fits = text_len <= Message::MAX_LEN as u64;
        let mut text = vec![0; if fits { text_len as usize } else { 0 }];
        if self.fill(&mut text).await.is_err() {
            text.clear();
        }
        Ok(peers_close(u32::from_be_bytes(code).into(), &text))
    }

    async fn varint(&mut self) -> Result<u64, ReadExactError> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..1]).await?;
        let rest = 1..http3::varint_len(bytes[0]);
        self.fill(&mut bytes[rest]).await?;
        Ok(http3::decode_varint(bytes).into())
    }

    async fn fill(&mut self, mut buf: &mut [u8]) -> Result<(), ReadExactError> {
        while !buf.is_empty() {
            let len = self.take(buf.len() as u64).await?;
            let (now, later) = buf.split_at_mut(len as usize);
            read_exact(self.recv, now).await?;
            buf = later;
        }
        Ok(())
    }

    async fn skip(&mut self, mut wanted: u64) -> Result<(), ReadExactError> {
        while wanted > 0 {
            let len = self.take(wanted).await?;
            discard(self.recv, len).await?;
            wanted -= len;
        }
        Ok(())
    }

    /// Claims up to `wanted` bytes of one frame, which the caller then reads.
    async fn take(&mut self, wanted: u64) -> Result<u64, ReadExactError> {
        if !self.has_more().await? {
            return Err(CUT_SHORT);
        }
        let len = wanted.min(self.left_in_frame);
        self.left_in_frame -= len;
        Ok(len)
    }

    /// Moves on to a DATA frame with bytes left. False if the stream ends between frames.
    async fn has_more(&mut self) -> Result<bool, ReadExactError> {
        // quinn's reads never yield while there is data, and the peer may never pause.
        consume_budget().await;
        while self.left_in_frame == 0 {
            let mut kind = [0; 8];
            match read_exact(self.recv, &mut kind[..1]).await {
                Err(ReadExactError::FinishedEarly(_)) => return Ok(false),
                outcome => outcome?,
            }
            let rest = 1..http3::varint_len(kind[0]);
            read_exact(self.recv, &mut kind[rest]).await?;
            let len = http3::read_varint(self.recv).await?.into();
            match Frame(http3::decode_varint(kind)) {
                Frame::DATA => self.left_in_frame = len,
                _ => discard(self.recv, len).await?,
            }
            consume_budget().await;
        }
        Ok(true)
    }
}

pub(crate) async fn discard(recv: &mut impl Source, mut len: u64) -> Result<(), ReadExactError> {
    let mut scratch = [0; 256];
    while len > 0 {
        let part = len.min(scratch.len() as u64);
        read_exact(recv, &mut scratch[..part as usize]).await?;
        len -= part;
        consume_budget().await;
    }
    Ok(())
}
